// Picks from a command's output what the demo shows. No line is reworded.

/** What the components said, without Pulumi's progress. The output of any other program is given whole. */
export function messagesIn(output: string): string {
  const diagnostics = /^Diagnostics:\n((?: .*\n|\n)*)/m.exec(`${output}\n`)?.[1];
  if (diagnostics === undefined) return output.trimEnd();
  // Each resource has a heading, and its messages are indented by four.
  return diagnostics.match(/(?<=^ {4}).+/gm)?.join("\n") ?? "";
}

/**
 * The lines that match, each with the lines that are indented under it. They come in the order of the patterns,
 * since Pulumi lists the messages of different processes in no fixed order.
 */
export function linesMatching(text: string, patterns: RegExp[]): string {
  const entries = text.split(/\n(?! )/);
  return patterns
    .flatMap((pattern) => entries.filter((entry) => pattern.test(entry.split("\n", 1)[0] ?? "")))
    .join("\n");
}
