import { count } from "../../components/platform/text.ts";
import type { Report } from "../report.ts";
import { type Section, sectionsOf } from "./report-sections.ts";

export const FORMATS = ["text", "markdown", "json"] as const;
export type Format = (typeof FORMATS)[number];

/** GitHub refuses a comment of more than 65,536 characters. This leaves room for a line of your own. */
const MARKDOWN_BYTES = 64_000;
const TABLE_BYTES = 16_000;
const NOTE_BYTES = 100;
const MAX_LINE = 1000;

export function render(report: Report, format: Format): string {
  if (format === "json") return `${JSON.stringify(report, null, 2)}\n`;
  return format === "markdown" ? markdown(report) : text(report);
}

function text(report: Report): string {
  const { removals, stacks, summary } = sectionsOf(report);
  const width = Math.max(...summary.map(({ stack }) => stack.length));
  const results = summary.map(({ stack, result }) => `${stack.padEnd(width)}  ${result}`);
  return [...removals, ...stacks, { title: "Summary", lines: results }]
    .map(({ title, lines }) => `${title}\n${lines.map((line) => `  ${line}`.trimEnd()).join("\n")}\n`)
    .join("\n");
}

function markdown(report: Report): string {
  const { removals, stacks, summary } = sectionsOf(report);
  const rows = summary.map(({ stack, result }) => `| ${escaped(stack)} | ${result} |`);
  const table = ["| Stack | Result |", "| --- | --- |", ...fit(rows, TABLE_BYTES)].join("\n");
  const heading = `## Shiftyard ${report.command}\n`;

  // Removals take what they need. The stacks share the rest, and the short ones leave more to the long.
  let room = MARKDOWN_BYTES - bytes(heading) - bytes(table) - NOTE_BYTES;
  const place = (section: Section, share: number) => {
    const code = fenced(section, share);
    room -= bytes(code);
    return code;
  };
  const first = removals.map((section) => place(section, room));
  const placed = new Map(
    stacks
      .toSorted((a, b) => bytes(a.lines.join()) - bytes(b.lines.join()))
      .map((section, index) => [section, place(section, room / (stacks.length - index))]),
  );
  const rest = stacks.map((section) => placed.get(section) ?? "");
  const omitted = rest.filter((code) => !code).length;
  const note =
    omitted > 0 ? `\nThere is no room for ${count(omitted, "stack")}; see \`--format text\`.\n` : "";
  return [heading, ...first, `\n${table}\n`, ...rest, note].join("");
}

/** A section as code, so that nothing in it is Markdown or mentions anyone. Empty if not even its title fits. */
function fenced({ title, lines }: Section, limit: number): string {
  const short = lines.map((line) => (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}...` : line));
  const longestRun = (short.join("\n").match(/`+/g) ?? []).reduce(
    (most, run) => Math.max(most, run.length),
    2,
  );
  const fence = "`".repeat(longestRun + 1);
  const [open, close] = [`\n### ${escaped(title)}\n\n${fence}text\n`, `\n${fence}\n`];
  const [frame, whole] = [bytes(open + close), bytes(short.join("\n"))];
  if (limit - frame < Math.min(whole, NOTE_BYTES)) return "";
  return open + fit(short, limit - frame).join("\n") + close;
}

/** The first lines that fit, and one that says how many do not. */
function fit(lines: string[], limit: number): string[] {
  if (bytes(lines.join("\n")) <= limit) return lines;
  let used = NOTE_BYTES;
  const kept = lines.filter((line) => (used += bytes(line) + 1) <= limit);
  return [...kept, `... and ${count(lines.length - kept.length, "more line")}; see --format text`];
}

function escaped(text: string): string {
  return text.replace(/[^\p{L}\p{N} ./-]/gu, (character) => `&#${character.codePointAt(0)};`);
}

function bytes(text: string): number {
  return Buffer.byteLength(text);
}
