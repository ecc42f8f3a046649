// The cleanup is stored before any clone is made, with the names that are about to be made. On `destroy` it deletes
// the objects of those names, so it misses none after a killed `up`, and takes no copy that has kept the owner's label.
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { failOn } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { deleteClones } from "../delete.ts";
import { MACHINE_SETS, type MachineSet, NAMESPACE } from "../objects.ts";
import { isAppliedByShiftyard, OWNER_LABEL } from "../ownership.ts";
import { readOwnedSets, readSetsAndMachines } from "../read.ts";
import { type CloneOwner, isSameOwner } from "./owner.ts";

/**
 * A new cleanup puts its id on the owner's sets that exist. If Pulumi's dynamic provider is replaced too, the old
 * cleanup is deleted by a process that has not seen the new one, and only this tells that from a `destroy`.
 */
const CLEANUP_ANNOTATION = "shiftyard/cleanup";

export interface CleanupState extends CloneOwner {
  /** Clones that may be another stack's, and so stay. */
  inherited: string[];
  /** The names of the stack's sets and MachineAutoscalers. A cleanup of format 2 has neither. */
  sets?: string[];
  autoscalers?: string[];
}

/** An object on the cluster that has the owner's label. */
export interface LabelledObject {
  kind: "MachineSet" | "MachineAutoscaler";
  name: string;
  isAppliedByShiftyard: boolean;
}

export interface CleanupProps extends CleanupState {
  /** Those that the run treats as its own, on the label's word alone. */
  labelled: LabelledObject[];
}

/** The type of a component's cleanup. `module` names in runtime.cjs the file that calls `defineCleanup`. */
export function cleanupType(name: string, module: string): DynamicType<CleanupState> {
  const outputs = [
    "cluster",
    "identity",
    "stack",
    "deleteJoined",
    "inherited",
    "sets",
    "autoscalers",
  ] as const;
  return { name, module, outputs };
}

export function defineCleanup(configPath: string, report = progress): dynamic.ResourceProvider {
  return defineProvider<CleanupProps, CleanupState, CleanupState>({
    ...storeOnly<CleanupState>(() => randomUUID()),
    check({ labelled, ...inputs }, old) {
      failOn(
        labelled.filter((object) => !isRecorded(object, old)).map((copy) => copyError(copy, configPath)),
      );
      return inputs;
    },
    // A name leaves the inputs one run after its object has gone, and that run must show no change.
    diff: (old, inputs) => ({ changes: !sameJson(old, { ...inputs, ...namesIfCovered(old, inputs) }) }),
    async create(inputs) {
      const id = randomUUID();
      const api = await connectVerified(inputs.cluster, inputs.identity);
      const patch = { metadata: { annotations: { [CLEANUP_ANNOTATION]: id } } };
      for (const { metadata } of await readOwnedSets(api, inputs.stack))
        await api.patch(MACHINE_SETS, metadata, patch);
      return { id, outputs: inputs };
    },
    succeeds: isSameOwner,
    async delete(id, old, successor) {
      if (successor) return;
      const { sets, inherited } = old;
      const api = await connectVerified(old.cluster, old.identity);
      const isChosen = (set: MachineSet) =>
        !inherited.includes(set.metadata.name) &&
        (sets?.includes(set.metadata.name) ?? isAppliedByShiftyard(set));
      const isSuperseded = (set: MachineSet) => (set.metadata.annotations?.[CLEANUP_ANNOTATION] ?? id) !== id;
      if (
        (await readSetsAndMachines(api, configPath)).sets.some((set) => isChosen(set) && isSuperseded(set))
      ) {
        return report(
          `The MachineSets stay, as their annotation ${CLEANUP_ANNOTATION} names a newer cleanup. It replaces this one, or belongs to another stack of this name.`,
        );
      }
      await deleteClones(api, { ...old, isChosen }, configPath, report);
      if (inherited.length > 0)
        report(
          `These MachineSets stay, as they existed before this stack's state did: ${inherited.join(", ")}.`,
        );
    },
  });
}

function namesIfCovered(old: CleanupState, inputs: CleanupState): Partial<CleanupState> {
  const covers = (key: "sets" | "autoscalers") =>
    old[key] && inputs[key]?.every((name) => old[key]?.includes(name));
  return covers("sets") && covers("autoscalers") ? { sets: old.sets, autoscalers: old.autoscalers } : {};
}

/** Where no names are stored yet, the API server's record of who wrote an object tells a copy from the original. */
function isRecorded(object: LabelledObject, old: CleanupState | undefined): boolean {
  const names = object.kind === "MachineSet" ? old?.sets : old?.autoscalers;
  return names?.includes(object.name) ?? object.isAppliedByShiftyard;
}

function copyError({ kind, name }: LabelledObject, configPath: string): string {
  const resource = kind === "MachineSet" ? "machineset.machine.openshift.io" : "machineautoscaler";
  return `${kind} ${name} has this stack's label, but the stack has no record of making it. If it is a copy, run \`oc label -n ${NAMESPACE} ${resource} ${name} ${OWNER_LABEL}-\`. If it is the stack's own, set ${configPath}.reclaim to true for one \`pulumi up\`.`;
}
