// Finds the revisions of a VM that are behind their instancetype or preference, as facts for the planner.
import { type Json, type JsonObject, sameJson } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { type MatchedSpecs, type Matcher, MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import type { Facts } from "../../kubevirt/reader.ts";
import { child } from "../../vm/model/tree.ts";
import { keyNamedBy, kindNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { RevisionMove } from "./moves.ts";
import type { FollowedObjects } from "./objects.ts";
import { pinOf } from "./pins.ts";
import { isUpToDate, type RevisionIndex, revisionOf } from "./revisions.ts";

export class Follower {
  /** The objects that some VM was found to be behind. A rollout needs no others. */
  readonly due: FollowedObjects = {};
  readonly #objects: FollowedObjects;
  readonly #revisions: RevisionIndex;

  constructor(objects: FollowedObjects, revisions: RevisionIndex) {
    this.#objects = objects;
    this.#revisions = revisions;
  }

  /** Gives a function that adds this VM's moves, and the specs on both sides of them, to the other facts. */
  async factsFor(vm: KubeObject): Promise<(facts: Facts) => Facts> {
    const pins = MATCHERS.map((matcher) => {
      const [source = "", pin] = [keyNamedBy(vm, matcher), pinOf(vm, matcher)];
      const object = this.#objects[source];
      return {
        matcher,
        source,
        pin,
        newer: object && pin && !isUpToDate(pin.name, object) ? object : undefined,
      };
    });
    const moves: RevisionMove[] = [];
    const pinned: MatchedSpecs = {};
    // Judging one move takes both specs. A VM with no move needs no listing.
    for (const { matcher, source, pin, newer: object } of pins.some(({ newer }) => newer) ? pins : []) {
      if (pin) pinned[matcher] = await this.#revisions.specOf({ ...vm.metadata, name: pin.name });
      if (!pin || !object) continue;
      this.due[source] = object;
      if (sameJson(pinned[matcher], object.spec)) continue;
      const whyNot = whyNotMoved(pin.chosen, pinned[matcher]);
      moves.push({
        matcher,
        source,
        object,
        revision: revisionOf(object, vm.metadata),
        ...(whyNot && { whyNot }),
      });
    }
    const known = (matcher: Matcher, value: Json): JsonObject | undefined => {
      const [own, move] = [child(vm.spec, matcher), moves.find((each) => each.matcher === matcher)];
      if (
        child(value, "name") !== child(own, "name") ||
        kindNamedBy(matcher, value) !== kindNamedBy(matcher, own)
      )
        return undefined;
      return move && child(value, "revisionName") === move.revision.metadata.name
        ? move.object.spec
        : pinned[matcher];
    };
    return (facts) => ({
      ...facts,
      moves,
      matched: (matcher, value) => {
        const spec = known(matcher, value);
        return spec ? { spec } : facts.matched(matcher, value);
      },
    });
  }
}

function whyNotMoved(chosen: boolean, spec: JsonObject | undefined): RevisionMove["whyNot"] {
  if (chosen) return { outcome: "pinned", reason: "the owner chose it with revisionName" };
  if (spec) return undefined;
  return { outcome: "held", reason: "the VM's revision is missing, so what would change cannot be told" };
}
