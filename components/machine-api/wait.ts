// Watches MachineSets until each has its count of Machines, and all of those meet a goal.
import { failOn, messageOf, ShiftyardError } from "../platform/errors.ts";
import type { KubeApi, ListOptions } from "../platform/kube/api.ts";
import { listWatch } from "../platform/kube/list-watch.ts";
import type { Kind, KubeObject } from "../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../platform/kube/transport.ts";
import { oneLine } from "../platform/text.ts";
import { parseNode, withNodes } from "./nodes.ts";
import {
  MACHINE_SETS,
  MACHINES,
  NAMESPACE,
  type Node,
  NODES,
  parseMachine,
  parseMachineSet,
} from "./objects.ts";
import { type MachineGoal, progressOf, readyCount, type SetProgress } from "./progress.ts";
import type { SetsAndMachines } from "./read.ts";

const EVENTS: Kind = { apiVersion: "v1", plural: "events" };

export interface WaitOptions {
  /** The sets to wait for. */
  names: readonly string[];
  goal: MachineGoal;
  timeoutMinutes: number;
  /** The config key of the timeout, for messages. */
  timeoutPath: string;
  /** Other objects to wait for, within the same timeout. */
  also?: ExtraWait | undefined;
}

export interface ExtraWait {
  kind: Kind;
  options: ListOptions;
  /** Undefined once the objects are as they should be. Throws if they never will be. */
  whyWaiting(objects: readonly KubeObject[]): string | undefined;
}

/** Gives each set's progress once all are settled. A failed Machine ends the wait at once. */
export async function waitForMachines(
  api: KubeApi,
  { names, goal, timeoutMinutes, timeoutPath, also }: WaitOptions,
  report: (line: string) => void,
): Promise<SetProgress[]> {
  let extraReason = also?.whyWaiting([]);
  const outcome = Promise.withResolvers<SetProgress[] | undefined>();
  const deadline = setTimeout(() => outcome.resolve(undefined), timeoutMinutes * 60_000);
  const stop = new AbortController();
  const latest: Partial<SetsAndMachines> = {};
  let nodes: Node[] | "forbidden" | undefined;
  let progress: SetProgress[] | undefined;
  let outage: unknown;

  const evaluate = () => {
    const { sets } = latest;
    if (!sets || !latest.machines || !nodes) return;
    const machines = withNodes(latest.machines, sets, nodes === "forbidden" ? undefined : nodes);
    const before = progress && readyCount(progress);
    progress = names.map((name) => progressOf(name, { sets, machines }, goal));
    failOn(progress.flatMap(({ failures }) => failures));
    if (!extraReason && progress.every(({ settled }) => settled)) outcome.resolve(progress);
    else if (readyCount(progress) !== before) report(`${readyCount(progress)} Machines ${goal.metText}`);
  };
  const watch = <T>(
    kind: Kind,
    options: ListOptions,
    parse: (object: KubeObject) => T,
    store: (all: T[]) => void,
  ) =>
    (async () => {
      for await (const seen of snapshots(api, kind, { ...options, signal: stop.signal }, parse)) {
        outage = Array.isArray(seen) ? undefined : seen;
        if (Array.isArray(seen)) store(seen);
        evaluate();
      }
    })();

  Promise.all([
    watch(MACHINE_SETS, { namespace: NAMESPACE }, parseMachineSet, (all) => (latest.sets = all)),
    watch(MACHINES, { namespace: NAMESPACE }, parseMachine, (all) => (latest.machines = all)),
    watch(NODES, {}, parseNode, (all) => (nodes = all)).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      nodes = "forbidden";
      evaluate();
    }),
    also &&
      watch(
        also.kind,
        also.options,
        (object) => object,
        (all) => (extraReason = also.whyWaiting(all)),
      ),
  ]).catch(outcome.reject);
  const settled = await outcome.promise.finally(() => {
    clearTimeout(deadline);
    stop.abort();
  });
  if (settled) return settled;
  throw new ShiftyardError(
    [
      `Gave up after ${timeoutMinutes} min${progress ? `, with ${readyCount(progress)} Machines ready` : ""}.`,
      ...(await describeUnsettled(api, progress ?? [])),
      ...(extraReason ? [extraReason] : []),
      ...(outage || !progress ? [`The cluster was not answering. ${outage ? messageOf(outage) : ""}`] : []),
      `Run \`pulumi up\` again to go on waiting, or raise ${timeoutPath}.`,
    ].join("\n"),
  );
}

/** All objects of a kind, after each change. A retryable error is yielded, and any other is thrown. */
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

async function describeUnsettled(api: KubeApi, progress: readonly SetProgress[]): Promise<string[]> {
  // When a set is not allowed to create Machines, only an event says so. Reading events is an optional right.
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
      return [`${set.name}: ${readyCount([set])}`, ...reasons.map((reason) => `  ${reason}`)];
    });
}
