// Proposes a move to each revision of a VM that is behind its instancetype or preference.
import { applyMergePatch, digest, type JsonObject, sameJson } from "../../../platform/json.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { type Matcher, MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import { keyNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { keepsRevision } from "../../kubevirt/instancetypes/status-pin.ts";
import { applyTo, type Change, type ShownChange } from "../../vm/change.ts";
import { pathLabel } from "../../vm/model/model.ts";
import { child, getAt } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { showValue } from "../../vm/show-value.ts";
import type { Proposal, ProposedChange, Source } from "../source.ts";
import type { FollowedObject, FollowedObjects } from "./objects.ts";
import { type Pin, pinOf, revisionNamePath, withPinsSettled } from "./pins.ts";
import { isUpToDate, type RevisionIndex, revisionOf } from "./revisions.ts";

/** A VM's revision of one matcher, and the object that it is behind, if it is. */
interface Standing {
  matcher: Matcher;
  key: string;
  pin: Pin | undefined;
  newer: FollowedObject | undefined;
}

export class InstancetypeSource implements Source {
  readonly fingerprint = [[{ vm: { spec: {} }, parameters: {} }], undefined];
  readonly #objects: FollowedObjects;
  readonly #revisions: RevisionIndex;
  /** The objects that some VM was found to be behind. A rollout needs no others. */
  readonly #due: FollowedObjects = {};

  constructor(objects: FollowedObjects, revisions: RevisionIndex) {
    this.#objects = objects;
    this.#revisions = revisions;
  }

  async order(): Promise<FollowedObjects> {
    return this.#due;
  }

  versionOf(source: string): unknown {
    return this.#objects[source]?.spec;
  }

  async load(vm: KubeObject): Promise<void> {
    if (this.#standings(vm).some(({ newer }) => newer)) await this.#revisions.load(vm.metadata.namespace);
  }

  propose(vm: KubeObject, parts: JsonObject): Proposal {
    const standings = this.#standings(vm);
    const changes: ProposedChange[] = [];
    /** The specs on both sides of each move, by the `revisionName` that the VM has or would have. */
    const specs = new Map<string, JsonObject | undefined>();
    // Judging one move takes both specs. A VM with no move needs no listing.
    for (const { matcher, key, pin, newer } of standings.some(({ newer }) => newer) ? standings : []) {
      const spec = pin && this.#revisions.specOf({ ...vm.metadata, name: pin.name });
      specs.set(matcher, spec);
      if (!pin || !newer) continue;
      this.#due[key] = newer;
      if (sameJson(spec, newer.spec)) continue;
      const veto = pin.chosenByOwner ? "chosenRevision" : !spec && "missingRevision";
      const change = moveTo(newer, key, matcher, vm, veto ? { kind: veto } : undefined);
      specs.set(`${matcher} ${String(change.desired)}`, newer.spec);
      changes.push(change);
    }
    return {
      idle: changes.length === 0,
      changes: () => changes,
      withFacts: (facts) => ({
        ...facts,
        followsRevisions: true,
        matched(matcher, value) {
          const isKept = keepsRevision(child(vm.spec, matcher), value);
          const spec = specs.get(`${matcher} ${String(child(value, "revisionName"))}`) ?? specs.get(matcher);
          return isKept && spec ? { spec } : facts.matched(matcher, value);
        },
      }),
      remember(written, outcomes) {
        const moves = changes.filter((change) => outcomes?.get(change) === "apply");
        const patch = withPinsSettled(vm, moves.length > 0 ? applyTo({}, moves) : undefined);
        const warning = "an earlier move is finished too, by removing what it left in the VM";
        if (!patch) return { vm: written };
        return { vm: applyMergePatch(written, patch), warnings: written === parts ? [warning] : [] };
      },
    };
  }

  #standings(vm: KubeObject): Standing[] {
    return MATCHERS.map((matcher) => {
      const key = keyNamedBy(vm, matcher) ?? "";
      const pin = pinOf(vm, matcher);
      const object = this.#objects[key];
      return {
        matcher,
        key,
        pin,
        newer: object && pin && !isUpToDate(pin.name, object) ? object : undefined,
      };
    });
  }
}

function moveTo(
  object: FollowedObject,
  source: string,
  matcher: Matcher,
  vm: KubeObject,
  veto: Reason | undefined,
): ProposedChange {
  const path = revisionNamePath(matcher);
  const revision = revisionOf(object, vm.metadata);
  const version = digest(object.spec);
  const shown = (label: string, values: Pick<ShownChange, "from" | "to">): ShownChange => ({
    id: digest([source, version, label, values]),
    path: oneLine(label, 120),
    source,
    sourceName: `${matcher} ${keyOf(object.metadata)}`,
    ...values,
  });
  const show = (field?: Change): ShownChange => {
    if (!field) {
      const values = { from: "an earlier revision", to: `generation ${object.metadata.generation}` };
      return {
        ...shown(`spec.${matcher}`, values),
        difference: veto ? "new revision" : "new revision, same guest",
      };
    }
    const values = { from: showValue(field.path, field.live), to: showValue(field.path, field.desired) };
    const becomesPersistent = field.path.at(-1) === "persistent" && field.desired === true;
    return {
      ...shown(pathLabel(field.path), values),
      ...(becomesPersistent && { difference: "becomes persistent" }),
    };
  };
  return { path, live: getAt(vm.spec, path.slice(1)), desired: revision.metadata.name, revision, veto, show };
}
