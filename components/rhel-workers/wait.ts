// Waits, by watch, until every clone has its hosts and the bastion has an address.
import { failOn, messageOf, ShiftyardError } from "../platform/errors.ts";
import type { KubeApi, ListOptions } from "../platform/kube/api.ts";
import { listWatch } from "../platform/kube/list-watch.ts";
import type { Kind, KubeObject } from "../platform/kube/objects.ts";
import { KubeError } from "../platform/kube/transport.ts";
import type { SshHop } from "../platform/ssh/config.ts";
import { oneLine } from "../platform/text.ts";
import type { RhelHost } from "./outputs.ts";
import { type Bastion, BASTION_SERVICE, bastionBehind, SERVICES } from "./bastion.ts";
import { progressOf, type SetProgress, tally } from "./hosts.ts";
import {
  type Machine,
  MACHINE_SETS,
  MACHINES,
  type MachineSet,
  NAMESPACE,
  parseMachine,
  parseMachineSet,
} from "./machine-api.ts";
import type { Spec } from "./config/resolve.ts";

const EVENTS: Kind = { apiVersion: "v1", plural: "events" };

export interface Reachable {
  hosts: RhelHost[];
  bastion?: SshHop | undefined;
}

/** The hosts and the way to them, if nothing is left to wait for. */
export function reachable(sets: readonly SetProgress[], bastion: Bastion): Reachable | undefined {
  if (bastion.state !== "ready" || !sets.every(({ settled }) => settled)) return undefined;
  return { hosts: sets.flatMap(({ hosts }) => hosts), bastion: bastion.hop };
}

export async function waitForHosts(
  api: KubeApi,
  spec: Spec,
  { names, bastion }: { names: readonly string[]; bastion: Bastion },
  report: (line: string) => void,
): Promise<Reachable> {
  const outcome = Promise.withResolvers<Reachable | undefined>();
  const deadline = setTimeout(() => outcome.resolve(undefined), spec.timeouts.machinesMinutes * 60_000);
  const stop = new AbortController();
  const fleet: { sets?: MachineSet[]; machines?: Machine[] } = {};
  let progress: SetProgress[] | undefined;
  let outage: unknown;

  const judge = () => {
    const { sets, machines } = fleet;
    if (!sets || !machines) return;
    const before = progress && tally(progress);
    progress = names.map((name) => progressOf(name, { sets, machines }));
    failOn([
      ...progress.flatMap(({ failures }) => failures),
      ...(bastion.state === "unusable" ? [bastion.fault] : []),
    ]);
    const result = reachable(progress, bastion);
    if (result) outcome.resolve(result);
    else if (tally(progress) !== before) report(`${tally(progress)} Machines have an address`);
  };
  const watch = <T>(
    kind: Kind,
    options: ListOptions,
    parse: (object: KubeObject) => T,
    take: (all: T[]) => void,
  ) =>
    void (async () => {
      for await (const seen of snapshots(api, kind, { ...options, signal: stop.signal }, parse)) {
        outage = Array.isArray(seen) ? undefined : seen;
        if (Array.isArray(seen)) take(seen);
        judge();
      }
    })().catch(outcome.reject);

  watch(MACHINE_SETS, { namespace: NAMESPACE }, parseMachineSet, (all) => (fleet.sets = all));
  watch(MACHINES, { namespace: NAMESPACE }, parseMachine, (all) => (fleet.machines = all));
  if (bastion.state === "pending") {
    const named = { namespace: bastion.namespace, fieldSelector: `metadata.name=${BASTION_SERVICE}` };
    watch(
      SERVICES,
      named,
      (service) => bastionBehind(service, spec),
      ([now]) => (bastion = now ?? bastion),
    );
  }
  const result = await outcome.promise.finally(() => {
    clearTimeout(deadline);
    stop.abort();
  });
  if (result) return result;
  const lines = [
    ...(await stragglers(api, progress ?? [])),
    ...(bastion.state === "pending"
      ? [`The load balancer of ${bastion.namespace}/${BASTION_SERVICE} has no address.`]
      : []),
    ...(outage || !progress ? [`The cluster was not answering. ${outage ? messageOf(outage) : ""}`] : []),
  ];
  throw new ShiftyardError(
    [
      `Gave up after ${spec.timeouts.machinesMinutes} min${progress ? `, with ${tally(progress)} Machines ready` : ""}.`,
      ...lines,
      "Run `pulumi up` again to go on waiting, or raise rhelWorkers.timeouts.machinesMinutes.",
    ].join("\n"),
  );
}

/** All objects of a kind, after each change. A fault that may pass is handed out too, and any other is thrown. */
async function* snapshots<T>(
  api: KubeApi,
  kind: Kind,
  options: ListOptions & { signal: AbortSignal },
  parse: (object: KubeObject) => T,
): AsyncGenerator<T[] | { message: string }> {
  let objects = new Map<string, T>();
  for await (const event of listWatch(api, kind, options)) {
    if (event.type === "FAILED") {
      if (event.error instanceof KubeError && !event.error.retryable) throw event.error;
      yield new Error(messageOf(event.error));
      continue;
    }
    if (event.type === "LISTED")
      objects = new Map(event.objects.map((one) => [one.metadata.name, parse(one)]));
    else if (event.type === "DELETED") objects.delete(event.object.metadata.name);
    else objects.set(event.object.metadata.name, parse(event.object));
    yield [...objects.values()];
  }
}

async function stragglers(api: KubeApi, progress: readonly SetProgress[]): Promise<string[]> {
  // A set that may not create its Machines says so only in an event. The report is useful without it.
  const fieldSelector = "involvedObject.kind=MachineSet,type=Warning";
  const events = await api
    .list(EVENTS, { namespace: NAMESPACE, fieldSelector, signal: AbortSignal.timeout(5000) })
    .catch(() => []);
  return progress
    .filter(({ settled }) => !settled)
    .flatMap((set) => {
      const event = events.findLast(
        ({ involvedObject }) => (involvedObject as { name?: string }).name === set.name,
      );
      const reasons = [
        ...set.waiting,
        ...(event ? [`its last warning: ${oneLine(String(event.message))}`] : []),
      ];
      return [`${set.name}: ${tally([set])}`, ...reasons.map((reason) => `  ${reason}`)];
    });
}
