// One TemplatePropagation's plan in Markdown: a table of the distinct changes, and the rest collapsed.
import { count, someOf } from "../../components/platform/text.ts";
import {
  countSources,
  coverageSentence,
  leftAloneText,
  notableTemplates,
  type PropagationReport,
  restartLines,
  summarize,
  type SummaryRow,
} from "../../components/template-propagation/contract.ts";
import { bytes, code, inline, NOTE_BYTES, table } from "../markdown.ts";

const HEAD = ["VMs", "Field", "Values", "What happens", "For example"];

export function propagationMarkdown(report: PropagationReport, limit: number): string {
  const { headline, restarts, rows, earlier, omitted } = summarize(report);
  const { leftAlone, notes } = report;
  const notable = notableTemplates(report.templates);
  let room = limit;
  const take = (block: string) => {
    if (bytes(block) > room) return "";
    room -= bytes(block);
    return block;
  };
  const lines = (texts: string[]) => texts.flatMap((text) => text.split("\n"));
  const more =
    omitted > 0 ? [["", "", "", `and ${count(omitted, "more line")} about what is not applied`, ""]] : [];
  const [aloneTitle, ...alone] = lines([leftAloneText(leftAlone)]);

  // Room is given in the order of importance, which is not quite that of the page.
  const title = take(
    `\n${coverageSentence(report)}\n${report.templates.length > 0 ? `\n**${headline}**\n` : ""}`,
  );
  const changes = take(
    table(HEAD, [...rows.map(cellsOf), ...more, ...earlier.map(cellsOf)], room - 5 * NOTE_BYTES),
  );
  const toRestart = restarts.flatMap(({ heading, vms }) => [heading, ...restartLines(vms)]);
  const restarted = take(code(toRestart, room / 2));
  const noted = take(code(lines(notes), room / 2));
  const leftOut = take(code(alone, room / 2, aloneTitle));
  const details = take(
    code(lines(notable.map(({ text }) => text)), room, `Details of ${countSources(notable)}`),
  );
  return [title, restarted, changes, details, leftOut, noted].join("");
}

function cellsOf({ vms, content }: SummaryRow): string[] {
  const columns = typeof content === "string" ? ["", "", content] : content;
  return [String(vms.length), ...columns.map(inline), inline(someOf(vms, 2))];
}
