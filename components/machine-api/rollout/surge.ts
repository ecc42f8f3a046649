// What a rollout has added to a set's count. It is written together with the count, so no kill can part the two.
import { z } from "zod";
import type { KubeApi } from "../../platform/kube/api.ts";
import { decodeAnnotation, encodeAnnotation } from "../clones/annotations.ts";
import { type Machine, MACHINE_SETS, type MachineSet } from "../objects.ts";

export const SURGE_ANNOTATION = "shiftyard/surge";

const surgeSchema = z.object({ count: z.int(), before: z.array(z.string()) });

/**
 * `count` is negative while a Machine has gone before its successor. `before` names those that are no part of the
 * surge: the set had them when it began, or they have since taken an old one's place.
 */
export type Surge = z.infer<typeof surgeSchema>;

export function surgeOn(set: MachineSet | undefined): Surge | undefined {
  return set && decodeAnnotation(set, SURGE_ANNOTATION, surgeSchema);
}

/** Changes the count relative to the set as it was read. Fails with 409 if anyone has written the set since. */
export async function resize(api: KubeApi, set: MachineSet, by: number, surge: Surge): Promise<void> {
  const annotations = { [SURGE_ANNOTATION]: surge.count === 0 ? null : encodeAnnotation(surge) };
  await api.patch(MACHINE_SETS, set.metadata, {
    metadata: { resourceVersion: set.metadata.resourceVersion, annotations },
    spec: { replicas: set.spec.replicas + by },
  });
}

/** The Machines that a rollout has added, with those first that are the least loss: not Ready, and then newest. */
export function addedMachines(machines: readonly Machine[], before: readonly string[]): Machine[] {
  const worth = ({ node }: Machine) => Number(Boolean(node)) + Number(node?.ready === true);
  const created = ({ metadata }: Machine) => Date.parse(metadata.creationTimestamp ?? "");
  return machines
    .filter(({ metadata }) => !before.includes(metadata.name))
    .toSorted((a, b) => worth(a) - worth(b) || created(b) - created(a));
}
