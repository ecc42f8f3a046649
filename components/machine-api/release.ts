// Releasing a set: it runs on with its autoscaler, and is no longer the stack's.
import type { KubeApi } from "../platform/kube/api.ts";
import { MACHINE_AUTOSCALERS, MACHINE_SETS, NAMESPACE } from "./objects.ts";
import { isOwnedBy, OWNER_LABEL, RELEASED_ANNOTATION } from "./ownership.ts";

/** The names of the objects. */
export interface Released {
  sets: string[];
  autoscalers: string[];
}

export async function release(api: KubeApi, stack: string, { sets, autoscalers }: Released): Promise<void> {
  const patch = {
    metadata: { labels: { [OWNER_LABEL]: null }, annotations: { [RELEASED_ANNOTATION]: stack } },
  };
  // Sets come last, since the next run would delete an autoscaler that had outlasted its set in the stack.
  const objects = [
    ...autoscalers.map((name) => ({ kind: MACHINE_AUTOSCALERS, name })),
    ...sets.map((name) => ({ kind: MACHINE_SETS, name })),
  ];
  for (const { kind, name } of objects) {
    const live = await api.get(kind, { namespace: NAMESPACE, name });
    if (live && isOwnedBy(live, stack)) await api.patch(kind, live.metadata, patch);
  }
}
