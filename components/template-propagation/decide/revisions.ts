// What becomes of each revision that is behind. It meets the holds of any other change, but as a whole.
import { digest, type JsonObject } from "../../platform/json.ts";
import { oneLine } from "../../platform/text.ts";
import type { HoldKind } from "../config/args.ts";
import { changedPaths } from "../vm/model/changed-paths.ts";
import type { UnknownChange } from "../kubevirt/instancetypes/unknown-fields.ts";
import { applyTo, type Decision, type Policy } from "./fields.ts";
import { showValue } from "../sources/templates/merge/describe.ts";
import { matcherAt } from "./guest.ts";
import { type Effect, NEXT_START } from "./impact.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { fromModel, pathLabel } from "../vm/model/model.ts";
import { getAt, type Path } from "../vm/model/tree.ts";
import { HOLD_REASONS } from "./holds.ts";
import { holdsBetween } from "./spec-holds.ts";
import type { PlannedChange } from "../plan/types.ts";
import { refusalsOf } from "../kubevirt/admission/instancetypes.ts";
import type { RevisionMove } from "../sources/instancetypes/moves.ts";
import { revisionNamePath } from "../sources/instancetypes/pins.ts";

/** The change of a `revisionName`. */
export interface MoveDecision extends Decision {
  move: RevisionMove;
  /** The VM without and with the move, expanded, and the paths at which its guest would see a difference. */
  before: JsonObject;
  after: JsonObject;
  visible: Path[];
  unknownChanges: UnknownChange[];
}

type Verdict = Pick<Decision, "outcome" | "reason"> & Partial<Pick<Decision, "needs">>;

/** `applied` are the Template's changes to the model `live`, which go in the same write. */
export function decideMoves(
  moves: readonly RevisionMove[],
  live: JsonObject,
  applied: readonly Decision[],
  policy: Policy,
): MoveDecision[] {
  const start = applyTo(live, applied);
  const decisions: MoveDecision[] = [];
  // Where the Template names another object, KubeVirt takes the newest of that.
  for (const move of moves.filter(({ matcher }) => !applied.some(({ path }) => matcherAt(path) === matcher)))
    decisions.push(decideMove(move, applyTo(start, made(decisions)), policy));
  return holdRefused(decisions, start, policy);
}

function made(decisions: MoveDecision[]): MoveDecision[] {
  return decisions.filter(({ outcome }) => outcome === "apply");
}

function decideMove(move: RevisionMove, model: JsonObject, policy: Policy): MoveDecision {
  const path = revisionNamePath(move.matcher);
  const [had, wanted] = [getAt(model, path), move.revision.metadata.name];
  const values = { was: had, had, live: had, now: wanted, wanted, edited: false, unknown: [], unclear: [] };
  const difference = { path, basePath: path, ...values, unit: move.matcher, needs: [], move };
  if (move.whyNot)
    return { ...difference, before: {}, after: {}, visible: [], unknownChanges: [], ...move.whyNot };
  const moved = applyTo(model, [difference]);
  const [before, after] = [policy.guest.expand(model), policy.guest.expand(moved)];
  const visible = changedPaths(before, after).filter(
    (each) => !sameEffect(each, getAt(before, each), getAt(after, each)),
  );
  const unknownChanges = policy.guest.unknownChanges(move.matcher, moved);
  const verdict = (): Verdict => {
    for (const each of [path, ...visible, ...unknownChanges.map((change) => change.path)]) {
      const what = each === path ? `spec.${move.matcher}` : `${pathLabel(each)}, and a revision is whole`;
      const ignoredBy = policy.ignoredBy(each);
      if (ignoredBy) return { outcome: "ignored", reason: `${ignoredBy} ignores ${what}` };
      if (policy.isPinned(each)) return { outcome: "pinned", reason: `the owner pinned ${what}` };
    }
    const hold = policy.guest.holdOn(difference, moved);
    const needs = hold.needs.filter((kind) => !policy.allow.includes(kind));
    if (needs[0]) return { outcome: "held", reason: HOLD_REASONS[needs[0]], needs };
    return hold.reason && hold.needs.length === 0
      ? { outcome: "held", reason: hold.reason }
      : { outcome: "apply", reason: "" };
  };
  return { ...difference, before, after, visible, unknownChanges, ...verdict() };
}

/** The two may be valid only together, so they are tried together first. */
function holdRefused(decisions: MoveDecision[], start: JsonObject, policy: Policy): MoveDecision[] {
  const moves = made(decisions);
  if (moves.length === 0) return decisions;
  const refusals = (changes: MoveDecision[]) => {
    const vm = fromModel(applyTo(start, changes));
    return refusalsOf(vm, policy.guest.specsOf(vm));
  };
  const old = refusals([]);
  const fresh = (changes: MoveDecision[]) => refusals(changes).find((refusal) => !old.includes(refusal));
  const refusal = fresh(moves);
  if (!refusal) return decisions;
  const held = (each: MoveDecision): MoveDecision => ({
    ...each,
    outcome: "held",
    reason: `KubeVirt would refuse it: ${refusal}`,
  });
  const [first, second] = moves;
  // The preference was judged on top of the instancetype's move. Without that, it is judged again.
  if (first && second && fresh([first]))
    return [held(first), ...holdRefused([decideMove(second.move, start, policy)], start, policy)];
  return decisions.map((each) => (each === moves.at(-1) ? held(each) : each));
}

/** One change for each field that the guest would or might see, or one for the revision if there is none. */
export function describeMove(
  decision: MoveDecision,
  effectAt: (path: Path) => Effect,
  whole: Effect | undefined,
): PlannedChange[] {
  const { move, before, after, visible, unknownChanges, outcome, needs } = decision;
  const change = (
    path: string,
    values: Pick<PlannedChange, "from" | "to">,
    effect: Effect | undefined,
    reason: string,
  ): PlannedChange => ({
    id: digest([move.source, move.object.spec, path, values]),
    outcome,
    path: oneLine(path, 120),
    source: move.source,
    ...values,
    ...(outcome === "apply" ? effect : { reason }),
    ...(needs.length > 0 && { allow: needs }),
  });
  if (visible.length + unknownChanges.length === 0) {
    const values = { from: "an earlier revision", to: `generation ${move.object.metadata.generation}` };
    const difference = move.whyNot ? "new revision" : "new revision, same guest";
    return [{ ...change(`spec.${move.matcher}`, values, whole, decision.reason), difference }];
  }
  const reasonFor = (holds: HoldKind[]) => {
    const own = holds.find((kind) => needs.includes(kind));
    if (own) return HOLD_REASONS[own];
    return needs.length > 0 ? "a revision is whole, and another of its changes is held" : decision.reason;
  };
  const seen = visible.map((path) => {
    const reason = reasonFor(holdsBetween(before, after, [path]));
    const values = { from: showValue(path, getAt(before, path)), to: showValue(path, getAt(after, path)) };
    const becomesPersistent = path.at(-1) === "persistent" && getAt(after, path) === true;
    return {
      ...change(pathLabel(path), values, effectAt(path), reason),
      ...(becomesPersistent && { difference: "becomes persistent" }),
    };
  });
  const others = unknownChanges.map(({ path, from, to }) => {
    const values = { from: showValue(path, from), to: showValue(path, to) };
    return change(pathLabel(path), values, NEXT_START, reasonFor(["otherHardware"]));
  });
  return [...seen, ...others];
}
