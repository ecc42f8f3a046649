// What becomes of a move to a new revision. It meets the holds of any other change, but as a whole.
import type { Json, JsonObject } from "../../platform/json.ts";
import { expand, matcherAt, MATCHERS } from "../kubevirt/instancetypes/expand.ts";
import type { ProposedChange } from "../sources/source.ts";
import { applyTo, type Change, type PlannedChange } from "../vm/change.ts";
import { changesBetween } from "../vm/model/changed-paths.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { fromModel, pathLabel } from "../vm/model/model.ts";
import type { Path } from "../vm/model/tree.ts";
import type { HoldKind } from "../vm/reasons/hazards.ts";
import { type Cause, hazardsOf, type Reason } from "../vm/reasons/reasons.ts";
import { type Circumstances, type Decision, having, planned, whyHeld } from "./decision.ts";
import { holdsOnExpanded } from "./holds.ts";
import { type Effect, NEXT_START } from "./impact.ts";

export interface RevisionDecision extends Decision {
  /** The fields that the guest would see, with what holds each, and those whose effect is not known. */
  visible?: (Change & { hazards: HoldKind[] })[];
  unknown?: Change[];
}

/** `made` are the changes to the VM's own fields, which go in the same write. */
export function decideRevisions(
  changes: readonly ProposedChange[],
  made: readonly Change[],
  circumstances: Circumstances,
): RevisionDecision[] {
  const start = applyTo(circumstances.view.live, made);
  const decisions: RevisionDecision[] = [];
  // Where the VM comes to name another object, KubeVirt takes the newest of that.
  const renamed = made.map(({ path }) => matcherAt(path));
  for (const change of changes.filter(({ path }) => !renamed.includes(matcherAt(path))))
    decisions.push(decideOne(change, applyTo(start, having("apply", decisions)), circumstances));
  return holdRefused(decisions, start, circumstances);
}

function decideOne(
  change: ProposedChange,
  model: JsonObject,
  circumstances: Circumstances,
): RevisionDecision {
  const { guest, exemptions } = circumstances;
  const matcher = matcherAt(change.path);
  if (change.veto || !matcher) return { change, reason: change.veto };
  const moved = applyTo(model, [change]);
  const before = guest.expand(model);
  const after = guest.expand(moved);
  const visible = changesBetween(before, after)
    .filter(({ path, live, desired }) => !sameEffect(path, live, desired))
    .map((field) => ({ ...field, hazards: holdsOnExpanded(field, before, after) }));
  const unknown = guest.unknownChanges(matcher, moved);
  const [exempt] = [change, ...visible, ...unknown].flatMap(({ path }) => {
    const cause: Cause["cause"] =
      path === change.path
        ? { path: `spec.${matcher}`, is: "matcher" }
        : { path: pathLabel(path), is: "inRevision" };
    const reason = exemptions.of(path);
    return reason ? [{ ...reason, cause }] : [];
  });
  return { change, visible, unknown, reason: exempt ?? whyHeld(change, moved, circumstances) };
}

/** The two may be valid only together, so they are tried together first. */
function holdRefused(
  decisions: RevisionDecision[],
  start: JsonObject,
  circumstances: Circumstances,
): RevisionDecision[] {
  const moves = decisions.filter(({ reason }) => !reason);
  if (moves.length === 0) return decisions;
  const fresh = (some: Decision[]) =>
    circumstances.guest.newRefusal(start, applyTo(start, having("apply", some)));
  const rule = fresh(moves);
  if (!rule) return decisions;
  const held = (each: Decision): Decision => ({ ...each, reason: { kind: "revisionRefused", rule } });
  const [first, second] = moves;
  // The preference was judged on top of the instancetype's move. Without that, it is judged again.
  if (first && second && fresh([first]))
    return [
      held(first),
      ...holdRefused([decideOne(second.change, start, circumstances)], start, circumstances),
    ];
  return decisions.map((each) => (each === moves.at(-1) ? held(each) : each));
}

/** A VM's spec with its instancetype and preference written into it: with the new revisions, and with the old. */
export type StandIns = Record<"moved" | "unmoved", Json>;

/** Undefined if nothing is moved, or one of the two specs is not known. `made` are all the changes of the write. */
export function standInsFor(
  made: readonly ProposedChange[],
  { view, guest }: Circumstances,
): (() => StandIns) | undefined {
  const fields = made.filter(({ revision }) => !revision);
  if (fields.length === made.length) return undefined;
  if (!MATCHERS.every((matcher) => guest.canCompare(matcher, applyTo(view.live, made)))) return undefined;
  const standIn = (changes: readonly Change[]) => {
    const vm = fromModel(applyTo(view.live, changes));
    const { instancetype, preference, ...spec } = fromModel(expand(vm, guest.specsOf(vm))).spec as JsonObject;
    return spec;
  };
  return () => ({ moved: standIn(made), unmoved: standIn(fields) });
}

/** One change for each field that the guest would or might see, or one for the revision if there is none. */
export function plannedRevision(
  { change, reason, visible = [], unknown = [] }: RevisionDecision,
  whole: Effect | undefined,
  effectAt: (path: Path) => Effect,
): PlannedChange[] {
  if (visible.length + unknown.length === 0) return [planned({ change, reason }, change.show(), whole)];
  const allow = hazardsOf(reason);
  const row = (field: Change, hazards: HoldKind[], effect: Effect) => {
    const hazard = hazards.find((kind) => allow.includes(kind));
    const own: Reason = hazard ? { kind: "needsAllow", allow, hazard } : { kind: "wholeRevision", allow };
    return planned(
      { change, reason: reason?.kind === "needsAllow" ? own : reason },
      change.show(field),
      effect,
    );
  };
  return [
    ...visible.map((field) => row(field, field.hazards, effectAt(field.path))),
    ...unknown.map((field) => row(field, ["otherHardware"], NEXT_START)),
  ];
}
