import { onTestFinished } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { listWatch } from "../../../components/platform/kube/list-watch.ts";
import { until } from "../../../sandbox/site.ts";

/** Follows every change to the Machines. A Node stops counting as soon as its Machine is being deleted. */
export async function watchCapacity(world) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const seen = { fewestReady: Infinity, mostMachines: 0 };
  const machines = new Map();
  void (async () => {
    for await (const event of listWatch(world.cluster.api, MACHINES, {
      namespace: NAMESPACE,
      signal: stop.signal,
    })) {
      if (event.type === "FAILED") continue;
      for (const machine of event.objects ?? [event.object]) machines.set(machine.metadata.name, machine);
      if (event.type === "DELETED") machines.delete(event.object.metadata.name);
      const ready = [...machines.values()].filter(
        (one) => one.status?.nodeRef && !one.metadata.deletionTimestamp && world.ec2.outcome(one) === "boots",
      );
      seen.fewestReady = Math.min(seen.fewestReady, ready.length);
      seen.mostMachines = Math.max(seen.mostMachines, machines.size);
    }
  })();
  await until("the watch", () => machines.size > 0);
  return seen;
}
