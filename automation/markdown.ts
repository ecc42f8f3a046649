// Markdown in which outside text stays text: it is never markup or a link, and mentions nobody.
import { count } from "../components/platform/text.ts";

/** GitHub refuses a comment of more than 65,536 characters. This leaves room for a line of your own. */
export const MARKDOWN_BYTES = 64_000;
/** Room for a line that says what was cut. */
export const NOTE_BYTES = 100;
const MAX_LINE = 1000;

/** For names in headings. */
export function escaped(text: string): string {
  return text.replace(/[^\p{L}\p{N} ./-]/gu, (character) => `&#${character.codePointAt(0)};`);
}

/** Text within a line or a table's cell. Anything but plain words is set as code. */
export function inline(text: string): string {
  const line = shortened(printable(text)).trim();
  if (/^(?:[\p{L}\p{N}](?:[\p{L}\p{N} '/()-]|[,:;] )*)?$/u.test(line)) return line;
  return /[`|\\]/.test(line) ? `<code>${escaped(line)}</code>` : `\`${line}\``;
}

/** Empty if not even the head fits. The cells are Markdown already. */
export function table(head: string[], rows: string[][], limit = Infinity): string {
  const line = (cells: string[]) => `| ${cells.join(" | ")} |`;
  return framed(`\n${line(head)}\n${line(head.map(() => "---"))}\n`, rows.map(line), "\n", limit);
}

/** Lines as code, and collapsed under `summary` if there is one. Empty if none of them fits. */
export function code(lines: string[], limit: number, summary?: string): string {
  const short = lines.map((line) => shortened(printable(line)));
  const longestRun = (short.join("\n").match(/`+/g) ?? []).reduce(
    (most, run) => Math.max(most, run.length),
    2,
  );
  const fence = "`".repeat(longestRun + 1);
  const [before, after] = summary
    ? [`\n<details><summary>${escaped(summary)}</summary>\n`, "\n</details>\n"]
    : ["", ""];
  return framed(`${before}\n${fence}text\n`, short, `\n${fence}\n${after}`, limit);
}

export function bytes(text: string): number {
  return Buffer.byteLength(text);
}

/** Names and messages come from clusters, and must not carry control codes to a terminal. */
export function printable(line: string): string {
  return line.replace(/[\p{Cc}\p{Cf}]/gu, " ");
}

function shortened(line: string): string {
  return line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}...` : line;
}

/** The first lines that fit between `open` and `close`, and one that says how many do not. */
function framed(open: string, lines: string[], close: string, limit: number): string {
  const room = limit - bytes(open + close);
  const whole = lines.join("\n");
  if (lines.length === 0 || room < Math.min(bytes(whole), NOTE_BYTES)) return "";
  if (bytes(whole) <= room) return open + whole + close;
  let used = NOTE_BYTES;
  const kept = lines.filter((line) => (used += bytes(line) + 1) <= room);
  const note = `... and ${count(lines.length - kept.length, "more line")}; see --format text`;
  return open + [...kept, note].join("\n") + close;
}
