// Changes the labels and taints of Machines that exist, and of their Nodes.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { z } from "zod";
import { sameJson } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind, KubeObject, ObjectName } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { MACHINES, NAMESPACE, NODES, parseMachine, type Taint, taintSchema } from "../objects.ts";

/** How long the nodelink controller may go on copying labels from a Machine as it was. */
const SETTLE_MS = 500;
const MAX_ATTEMPTS = 10;

const taintedSchema = z.object({ taints: z.array(taintSchema.loose()).default([]) }).prefault({});

export interface NodeSettings {
  labels: Record<string, string>;
  taints: Taint[];
}

/** What is in `from` and not in `to` is removed. What is in neither is someone else's, and stays. */
export interface NodeChange {
  machines: string[];
  from: NodeSettings;
  to: NodeSettings;
  /** Each Machine's annotations while its Node is changed, from which the next run plans the same change. */
  pendingAnnotations: Record<string, string>;
  /** What each Machine gets once its Node has been changed. */
  metadata: { labels: Record<string, string>; annotations: Record<string, string> };
}

export function isSameTaint(a: Taint, b: Taint): boolean {
  return a.key === b.key && a.effect === b.effect;
}

export function hasTaint(taints: readonly Taint[], taint: Taint): boolean {
  return taints.some((one) => isSameTaint(one, taint) && (one.value ?? "") === (taint.value ?? ""));
}

/** The nodelink controller adds a Machine's labels and taints to its Node, and never takes one off. So Machines go first. */
export async function changeInPlace(
  api: KubeApi,
  changes: readonly NodeChange[],
  signal: AbortSignal,
): Promise<void> {
  const work = changes.flatMap((change) =>
    change.machines.map((name) => ({ change, target: { namespace: NAMESPACE, name } })),
  );
  if (work.length === 0) return;
  const forEach = (write: (item: (typeof work)[number]) => Promise<void>) =>
    pLimit(8).map(work, (item) => (signal.aborted ? undefined : write(item)));

  await forEach(({ change, target }) =>
    edit(api, MACHINES, target, (machine) => ({
      metadata: { annotations: change.pendingAnnotations },
      spec: { metadata: { labels: labelPatch(change) }, taints: taintsAfter(machine, change) },
    })),
  );
  await sleep(SETTLE_MS);
  await forEach(async ({ change, target }) => {
    const machine = await api.get(MACHINES, target);
    const node = machine && parseMachine(machine).node;
    if (node) {
      await edit(api, NODES, { name: node.name }, (live) => ({
        metadata: { labels: labelPatch(change) },
        spec: { taints: taintsAfter(live, change) },
      }));
    }
    await edit(api, MACHINES, target, () => ({ metadata: change.metadata }));
  });
}

function labelPatch({ from, to }: NodeChange): Record<string, string | null> {
  return { ...Object.fromEntries(Object.keys(from.labels).map((key) => [key, null])), ...to.labels };
}

/** Undefined if they stay as they are. */
function taintsAfter({ spec }: KubeObject, { from, to }: NodeChange): Taint[] | undefined {
  const { taints } = taintedSchema.parse(spec);
  const isOwn = (taint: Taint) => [...from.taints, ...to.taints].some((one) => isSameTaint(one, taint));
  const kept = taints.filter((taint) => hasTaint(to.taints, taint) || !isOwn(taint));
  const after = [...kept, ...to.taints.filter((taint) => !hasTaint(kept, taint))];
  return sameJson(after, taints) ? undefined : after;
}

/** A patch replaces the whole list of taints, so it holds only for the version that it was made from. */
async function edit(
  api: KubeApi,
  kind: Kind,
  target: ObjectName,
  patchOf: (live: KubeObject) => { metadata: object; spec?: object },
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const live = await api.get(kind, target);
    if (!live) return;
    const { metadata, spec } = patchOf(live);
    const { resourceVersion } = live.metadata;
    try {
      return void (await api.patch(kind, target, { metadata: { ...metadata, resourceVersion }, spec }));
    } catch (error) {
      if (!hasStatus(error, 404, 409) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
