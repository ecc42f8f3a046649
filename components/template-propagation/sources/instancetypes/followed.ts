// The instancetypes and preferences that a stack follows. A VM that follows no Template is in the rollout of its
// instancetype, or else of its preference.
import { count, oneLine, someOf } from "../../../platform/text.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { SourceKind } from "../source.ts";
import { type FollowedObjects, readInstancetypes } from "./objects.ts";
import { RevisionIndex } from "./revisions.ts";
import { InstancetypeSource } from "./source.ts";

export const instancetypes: SourceKind = {
  async open({ api, spec }) {
    if (!spec.instancetypes) return undefined;
    const { names } = spec.instancetypes;
    const { followed, existing } = await readInstancetypes(api, spec);
    const revisions = new RevisionIndex(api, spec.vmScope);
    const covers = (key: string) => names.length === 0 || names.some((name) => key.endsWith(`/${name}`));
    /** How many VMs name each object that does not exist. */
    const gone = new Map<string, number>();
    return {
      existing,
      link(vm) {
        const keys = keysNamedBy(vm);
        for (const key of keys.filter((each) => !existing.has(each) && covers(each)))
          gone.set(key, (gone.get(key) ?? 0) + 1);
        return keys.find((key) => Object.hasOwn(followed, key));
      },
      sourceFor: () => new InstancetypeSource(followed, revisions),
      notes: () => notesOn(followed, names, gone),
    };
  },

  restorer({ api, scope }) {
    const revisions = new RevisionIndex(api, scope);
    return (due: FollowedObjects) => new InstancetypeSource(due, revisions);
  },
};

function notesOn(followed: FollowedObjects, names: string[], gone: Map<string, number>): string[] {
  const found = new Set(Object.values(followed).map(({ metadata }) => metadata.name));
  const lost = [...gone].map(([key, vms]) => `${oneLine(key, 120)} (${count(vms, "VM")})`);
  return [
    ...names
      .filter((name) => !found.has(name))
      .map(
        (name) =>
          `templatePropagation.instancetypes.names: no instancetype or preference named ${name} is selected.`,
      ),
    found.size + names.length === 0 &&
      "templatePropagation.instancetypes: no instancetype or preference is selected.",
    lost.length > 0 &&
      `Instancetypes and preferences that are gone, whose VMs keep their revisions: ${someOf(lost.sort(), 20)}.`,
  ].filter((note) => note !== false);
}
