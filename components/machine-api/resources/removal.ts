// Deletes the clones that the config no longer asks for, whether or not the state knows them. The program declares it
// last, so the old Nodes go only once the new ones work.
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { deleteClones } from "../delete.ts";
import type { MachineSet } from "../objects.ts";
import type { CloneOwner } from "./owner.ts";

export interface RemovalProps extends CloneOwner {
  /** The names of the sets. */
  retired: string[];
}

export interface RemovalState {
  revision: number;
}

/** The type of a component's removal. `module` names in runtime.cjs the file that calls `defineRemoval`. */
export function removalType(name: string, module: string): DynamicType<RemovalState> {
  return { name, module, outputs: ["revision"] };
}

export function defineRemoval(configPath: string, report = progress): dynamic.ResourceProvider {
  async function remove({ retired, revision, ...owner }: RemovalProps & RemovalState): Promise<RemovalState> {
    if (retired.length > 0) {
      const api = await connectVerified(owner.cluster, owner.identity);
      const isChosen = ({ metadata }: MachineSet) => retired.includes(metadata.name);
      await deleteClones(api, { ...owner, isChosen }, configPath, report);
    }
    return { revision };
  }
  return defineProvider<RemovalProps, RemovalProps & RemovalState, RemovalState>({
    check: (given, old) => ({ ...given, revision: nextRevision(old?.revision, given.retired.length > 0) }),
    diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
    create: async (inputs) => ({ id: randomUUID(), outputs: await remove(inputs) }),
    update: (_id, _old, inputs) => remove(inputs),
  });
}
