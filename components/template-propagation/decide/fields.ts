// What becomes of the changes to a VM's own fields: made, kept for the owner, held, or left for new VMs.
import type { ProposedChange } from "../sources/source.ts";
import type { Change } from "../vm/change.ts";
import { pathLabel, shapeOf } from "../vm/model/model.ts";
import { SIZE_FIELDS } from "../vm/model/sizes.ts";
import { hazardsOf, outcomeOf, OUTCOMES, type Reason } from "../vm/reasons/reasons.ts";
import { type Circumstances, type Decision, having, unitOf, whyHeld, whyWithheld } from "./decision.ts";

export function decideFields(changes: readonly ProposedChange[], circumstances: Circumstances): Decision[] {
  // Half of a switch to or from an instancetype would leave the VM with no size.
  const isSwitch = ({ path }: Change) => shapeOf(path) === "spec.instancetype";
  const isMeant = ({ hold }: ProposedChange) => outcomeOf(hold) !== "reported";
  const switches = changes
    .filter(isMeant)
    .some((change) => isSwitch(change) && !circumstances.guest.wasExpanded(change));
  const decisions = changes.map((change): Decision => {
    if (circumstances.guest.wasExpanded(change)) return { change, reason: { kind: "expandedByKubeVirt" } };
    const isPart =
      switches && isMeant(change) && (isSwitch(change) || SIZE_FIELDS.test(shapeOf(change.path)));
    return isPart && circumstances.exemptions.of(change.path)?.kind !== "ignoredByPolicy"
      ? { change, reason: { kind: "sizingSwitch" } }
      : { change, reason: whyWithheld(change, circumstances) };
  });
  return hold(byUnit(decisions), circumstances);
}

/** The other changes may be unsafe without the held ones, so this repeats. */
function hold(decisions: Decision[], circumstances: Circumstances): Decision[] {
  const made = having("apply", decisions);
  const merged = circumstances.guest.merged(made);
  const whyAlone = ({ requires = [] }: ProposedChange): Reason | undefined =>
    requires.every((other) => made.includes(other))
      ? undefined
      : { kind: "dependsOnWithheld", ignored: false };
  const next = decisions.map(({ change, reason }) => ({
    change,
    reason: reason ?? whyAlone(change) ?? whyHeld(change, merged, circumstances),
  }));
  return next.every(({ reason }, index) => reason === decisions[index]?.reason)
    ? decisions
    : hold(byUnit(next), circumstances);
}

/** Gives each change the strictest reason in its unit. */
function byUnit(decisions: Decision[]): Decision[] {
  const units = Map.groupBy(decisions, ({ change }) => unitOf(change));
  // Among holds, one that `allow` cannot lift goes first, and then the one that needs most.
  const rank = ({ reason }: Decision) =>
    10 * OUTCOMES.indexOf(outcomeOf(reason)) + (hazardsOf(reason).length || 9);
  return decisions.map((own) => {
    const unit = units.get(unitOf(own.change)) ?? [];
    const strictest = unit.reduce((a, b) => (rank(b) > rank(a) ? b : a), own);
    if (own.change.movedFrom || strictest === own || !strictest.reason) return own;
    const cause = { path: pathLabel(strictest.change.path), is: "partner" as const };
    const isHold = outcomeOf(strictest.reason) === "held" || strictest.change.veto;
    return { ...own, reason: isHold ? strictest.reason : { cause, ...strictest.reason } };
  });
}
