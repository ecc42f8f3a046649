// The plan as preview prints it: a summary of the fleet, and then the Templates about which there is more to say.
import { count, someOf } from "../../../platform/text.ts";
import type { PropagationReport, TemplatePlan } from "../../plan/types.ts";
import { isMetadata } from "../../vm/change.ts";
import { type FleetSummary, summarize } from "./fleet-summary.ts";
import { aligner, countSources, SEE_ALL, warningsOf } from "./rows.ts";
import { restartLines } from "./template-text.ts";

const MAX_TEMPLATES = 10;
/** The text of one Template with no more groups than this is as short as a summary of it. */
const FEW_GROUPS = 3;

/** Empty if every VM is current, and there is nothing to do or to wait for. */
export function fleetText(report: Pick<PropagationReport, "templates" | "leftAlone">): string {
  const notable = notableTemplates(report.templates);
  if (notable.length < 2 && notable.every(({ groups }) => groups.length <= FEW_GROUPS))
    return notable[0]?.text ?? "";
  const detailed = notable.filter(goesBeyondMetadata);
  const rest = detailed.slice(MAX_TEMPLATES);
  return [
    summaryText(summarize(report)),
    ...detailed.slice(0, MAX_TEMPLATES).map(({ text }) => text),
    ...(rest.length > 0
      ? [
          `The summary covers ${countSources(rest, "more ")} (${someOf(rest.map(({ template }) => template))}); ${SEE_ALL}`,
        ]
      : []),
  ].join("\n\n");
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

/** The summary says all that there is to say of a Template whose VMs only take new labels and annotations. */
function goesBeyondMetadata({ groups, counts, waiting }: TemplatePlan): boolean {
  return (
    counts.awaitingRestart + counts.held + counts.conflict > 0 ||
    waiting !== undefined ||
    groups.some(
      (group) =>
        warningsOf(group).length > 0 ||
        group.changes.some((change) => change.outcome === "apply" && !isMetadata(change)),
    )
  );
}

function summaryText({ headline, restarts, rows, omitted }: FleetSummary): string {
  const line = aligner(rows.flatMap(({ content }) => (typeof content === "string" ? [] : [content])));
  const width = rows.reduce((most, { vms }) => Math.max(most, count(vms.length, "VM").length), 0);
  return [
    headline,
    ...restarts.flatMap(({ heading, vms }) => [
      `  ${heading}`,
      ...restartLines(vms).map((names) => `    ${names}`),
    ]),
    ...rows.map(
      ({ vms, content }) =>
        `  ${count(vms.length, "VM").padEnd(width)}  ${typeof content === "string" ? content : line(content)}`,
    ),
    ...(omitted > 0 ? [`  and ${count(omitted, "more line")} about what is not applied; ${SEE_ALL}`] : []),
  ].join("\n");
}
