// The plan as preview prints it: how much is followed, and then one source's own plan or a summary of several.
import { count, someOf } from "../../../platform/text.ts";
import type { PropagationReport, TemplatePlan } from "../../plan/types.ts";
import { coverageOf, coverageSentence } from "./coverage.ts";
import { type FleetSummary, summarize, type SummaryRow } from "./fleet-summary.ts";
import { fold, WIDTH } from "./fold.ts";
import { leftAloneText } from "./left-alone.ts";
import { aligner, SEE_ALL } from "./rows.ts";
import { restartLines } from "./template-text.ts";

/** A single source's own plan names its VMs, and is shown in place of a summary unless it is longer than this. */
const MAX_OWN_LINES = 30;

type Fleet = Pick<PropagationReport, "stack" | "vms" | "isNarrowed" | "templates" | "leftAlone">;

/** Empty if every VM is followed and current, and there is nothing to do or to wait for. */
export function fleetText(report: Fleet): string {
  const [first, second] = notableTemplates(report.templates);
  if (!first && coverageOf(report).followed === report.vms) return "";
  const opening = coverageSentence(report);
  const leftAlone = report.leftAlone.length > 0 ? [leftAloneText(report.leftAlone)] : [];
  if (!first || (!second && first.text.split("\n").length <= MAX_OWN_LINES))
    return [opening, ...(first ? [first.text] : []), ...leftAlone].join("\n");
  const summary = summarize(report);
  return [opening, ...changeLines(summary), ...leftAlone, ...earlierLines(summary)].join("\n");
}

/** Those with something to do, to wait for or to decide, with the most VMs to update first. */
export function notableTemplates(templates: readonly TemplatePlan[]): TemplatePlan[] {
  return templates
    .filter(
      ({ pending, deferred, waiting, counts }) =>
        pending ||
        (deferred ?? waiting) !== undefined ||
        counts.current < counts.vms ||
        counts.awaitingRestart > 0,
    )
    .sort((a, b) => b.counts.toUpdate - a.counts.toUpdate);
}

function changeLines({ headline, restarts, rows, omitted }: FleetSummary): string[] {
  return [
    ...fold(headline),
    ...restarts.flatMap(({ heading, vms }) => [
      `  ${heading}`,
      ...restartLines(vms).flatMap((names) => fold(`    ${names}`, 4)),
    ]),
    ...rowLines(rows),
    ...(omitted > 0
      ? fold(`  and ${count(omitted, "more line")} about what is not applied; ${SEE_ALL}`)
      : []),
  ];
}

function earlierLines({ earlier }: FleetSummary): string[] {
  return earlier.length > 0 ? ["Held or in conflict from before", ...rowLines(earlier)] : [];
}

/** A comment that does not fit beside its change goes below it. */
function rowLines(rows: SummaryRow[]): string[] {
  const line = aligner(rows.flatMap(({ content }) => (typeof content === "string" ? [] : [content])));
  const width = rows.reduce((most, { vms }) => Math.max(most, count(vms.length, "VM").length), 0);
  const indent = width + 8;
  return rows.flatMap(({ vms, content, namesVms }) => {
    const start = `  ${count(vms.length, "VM").padEnd(width)}  `;
    if (typeof content === "string")
      return fold(`${start}${content}${namesVms ? ` (${someOf(vms)})` : ""}`, indent);
    const whole = start + line(content);
    if (whole.length <= WIDTH) return [whole];
    const [field, values, comment] = content;
    return [start + line([field, values, ""]), " ".repeat(indent) + comment].flatMap((each) =>
      fold(each, indent),
    );
  });
}
