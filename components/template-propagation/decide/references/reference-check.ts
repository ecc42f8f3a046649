// Holds a change that needs an object which is missing, or that takes the VM out of an object's selector.
import type { Json, JsonObject } from "../../../platform/json.ts";
import { type LabelSelector, selects } from "../../../platform/kube/label-selector.ts";
import type { Metadata } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { View } from "../../sources/source.ts";
import type { Change } from "../../vm/change.ts";
import { DATA_VOLUMES, put } from "../../vm/model/model.ts";
import { getAt, samePath } from "../../vm/model/tree.ts";
import {
  HOSTNAME,
  HOSTNAME_LABEL,
  type KindName,
  type OtherObject,
  POD_LABELS,
  podLabelsOf,
  SELECTING_KINDS,
} from "../../vm/other-objects.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import type { Answer, Lookups } from "./lookups.ts";
import { type ObjectReference, objectReferences } from "./object-references.ts";

type Problem = ObjectReference & { reason: Extract<Reason, { objects: string[] }>["kind"] };

/** A claim and a DataVolume of one name are one disk, and either may exist without the other. */
const SAME_DISK: Partial<Record<KindName, KindName>> = {
  DataVolume: "PersistentVolumeClaim",
  PersistentVolumeClaim: "DataVolume",
};

export class ReferenceCheck {
  readonly #vm: Required<Pick<Metadata, "name" | "namespace">>;
  readonly #view: View;
  readonly #lookups: Lookups;

  constructor({ name, namespace = "" }: Metadata, view: View, lookups: Lookups) {
    this.#vm = { name, namespace };
    this.#view = view;
    this.#lookups = lookups;
  }

  /** `merged` is the VM with every desired change in it. */
  holdOn({ path, desired }: Pick<Change, "path" | "desired">, merged: JsonObject): Reason | undefined {
    const isPodLabel = samePath(path.slice(0, -1), POD_LABELS);
    const label = isPodLabel ? path.at(-1) : samePath(path, HOSTNAME) ? HOSTNAME_LABEL : undefined;
    const problems = label
      ? this.#lostSelectors(label, put(this.#view.live, path, desired))
      : this.#missing(objectReferences(desired, path, this.#vm.namespace), merged);
    const reason = problems[0]?.reason;
    const objects = problems
      .filter((problem) => problem.reason === reason)
      .map(({ kind, namespace, name }) => oneLine(`${kind} ${namespace}/${name}`));
    return reason && { kind: reason, objects: [...new Set(objects)] };
  }

  #missing(needed: ObjectReference[], merged: JsonObject): Problem[] {
    if (needed.length === 0) return [];
    // An existing disk no longer needs what it was made from, so that may be gone unnoticed.
    const inUse = objectReferences(put(this.#view.live, DATA_VOLUMES, undefined), [], this.#vm.namespace);
    const known = new Set(inUse.map((each) => JSON.stringify(each)));
    const ownDisks = Object.values(getAt(merged, DATA_VOLUMES) ?? {}).map((entry: Json) =>
      getAt(entry, ["metadata", "name"]),
    );
    return needed.flatMap((reference): Problem[] => {
      const { kind, name } = reference;
      const twin = SAME_DISK[kind];
      const isLocal = reference.namespace === this.#vm.namespace;
      if (known.has(JSON.stringify(reference)) || (twin && isLocal && ownDisks.includes(name))) return [];
      const exists = this.#exists(reference);
      if (exists === true) return [];
      if (exists !== "unlisted")
        return [{ ...reference, reason: exists === false ? "missingObject" : "changedSincePlan" }];
      const isFromTemplate = this.#made(kind, twin).some((each) => each.name === name);
      return isLocal && isFromTemplate ? [{ ...reference, reason: "perhapsMissingObject" }] : [];
    });
  }

  #exists(reference: ObjectReference): Answer<boolean> {
    const answer = this.#lookups.exists(reference);
    const twin = SAME_DISK[reference.kind];
    return answer === true || (twin && this.#lookups.exists({ ...reference, kind: twin }) === true) || answer;
  }

  #lostSelectors(key: string, changed: JsonObject): Problem[] {
    const { namespace, name } = this.#vm;
    const before = podLabelsOf(name, this.#view.live);
    const after = podLabelsOf(name, changed);
    // The Template says only what a new VM's objects select. This VM's may still select by a label that it drops.
    const mayDeselect = (selector: LabelSelector) =>
      Object.hasOwn(before, key) && (!Object.hasOwn(after, key) || keysIn(selector).includes(key));
    return SELECTING_KINDS.flatMap((kind): Problem[] => {
      const selecting = this.#lookups.selecting(kind, namespace, before);
      if (!selecting) return [{ kind, namespace, name: "*", reason: "changedSincePlan" }];
      return selecting === "unlisted"
        ? this.#made(kind)
            .filter(({ selector = {} }) => keysIn(selector).length > 0 && mayDeselect(selector))
            .map(({ name }) => ({ kind, namespace, name, reason: "perhapsDeselected" }))
        : selecting
            .filter(({ selector }) => !selects(selector, after))
            .map(({ name }) => ({ kind, namespace, name, reason: "deselected" }));
    });
  }

  /** The objects of these kinds that the source makes beside a new VM. */
  #made(...kinds: (KindName | undefined)[]): OtherObject[] {
    return this.#view.otherObjects().filter(({ kind }) => kinds.includes(kind));
  }
}

function keysIn({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string[] {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
}
