import { count } from "../../components/platform/text.ts";
import { explanationText } from "../fleet/explanation-text.ts";
import { renderStatus } from "../fleet/render-status.ts";
import { bytes, code, escaped, inline, MARKDOWN_BYTES, NOTE_BYTES, table } from "../markdown.ts";
import type { ExplainReport, Report, StatusReport } from "../report.ts";
import { propagationMarkdown } from "./propagation-markdown.ts";
import { propagationLines, type Section, sectionsOf } from "./report-sections.ts";

export const FORMATS = ["text", "markdown", "json"] as const;
export type Format = (typeof FORMATS)[number];

const TABLE_BYTES = 16_000;

export function render(report: Report, format: Format): string;
export function render(report: StatusReport, format: Format | "csv"): string;
export function render(report: ExplainReport, format: "text" | "json"): string;
export function render(report: Report | StatusReport | ExplainReport, format: Format | "csv"): string {
  if (format === "json") return `${JSON.stringify(report, null, 2)}\n`;
  if (report.command === "status") return renderStatus(report, format);
  if (report.command === "explain") return explanationText(report);
  return format === "markdown" ? markdown(report) : text(report);
}

function text(report: Report): string {
  const { removals, stacks, summary } = sectionsOf(report);
  const width = Math.max(...summary.map(({ stack }) => stack.length));
  const results = summary.map(({ stack, result }) => `${stack.padEnd(width)}  ${result}`);
  return [...removals, ...stacks, { title: "Summary", lines: results, propagation: [] }]
    .map(({ title, lines, propagation }) => {
      const body = [...lines, ...propagation.flatMap(propagationLines)];
      return `${title}\n${body.map((line) => `  ${line}`.trimEnd()).join("\n")}\n`;
    })
    .join("\n");
}

function markdown(report: Report): string {
  const { removals, stacks, summary } = sectionsOf(report);
  const rows = summary.map(({ stack, result }) => [escaped(stack), inline(result)]);
  const results = table(["Stack", "Result"], rows, TABLE_BYTES);
  const heading = `## Shiftyard ${report.command}\n`;

  // Removals take what they need. The stacks share the rest, and the short ones leave more to the long.
  let room = MARKDOWN_BYTES - bytes(heading) - bytes(results) - NOTE_BYTES;
  const place = (section: Section, share: number) => {
    const placed = sectionMarkdown(section, share);
    room -= bytes(placed);
    return placed;
  };
  const first = removals.map((section) => place(section, room));
  const placed = new Map(
    stacks
      .map((section) => ({ section, size: bytes(sectionMarkdown(section, Infinity)) }))
      .sort((a, b) => a.size - b.size)
      .map(({ section }, index) => [section, place(section, room / (stacks.length - index))]),
  );
  const rest = stacks.map((section) => placed.get(section) ?? "");
  const omitted = rest.filter((each) => !each).length;
  const note =
    omitted > 0 ? `\nThere is no room for ${count(omitted, "stack")}; see \`--format text\`.\n` : "";
  return [heading, ...first, results, ...rest, note].join("");
}

/** Empty if nothing of it fits. */
function sectionMarkdown({ title, lines, propagation }: Section, limit: number): string {
  const heading = `\n### ${escaped(title)}\n`;
  const room = limit - bytes(heading);
  // Long messages must leave room for the changes to VMs.
  let body = code(lines, propagation.length > 0 ? room / 2 : room);
  propagation.forEach((each, index) => {
    body += propagationMarkdown(each, (room - bytes(body)) / (propagation.length - index));
  });
  return body && heading + body;
}
