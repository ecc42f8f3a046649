// Replaces the Machines of one pool, a step at a time. It removes a Machine only by marking it and lowering its
// set's count, so the Machine API drains the Node, and nothing is ever forced.
import { setTimeout as sleep } from "node:timers/promises";
import { openingAt } from "../../platform/config/window.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { listWatch } from "../../platform/kube/list-watch.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { someOf } from "../../platform/text.ts";
import { deleteMarkOf, shrinkOf } from "../guard/shrink.ts";
import { pendingDrains } from "../nodes.ts";
import { hasFailed, type Machine, MACHINES, machinesOf, NAMESPACE } from "../objects.ts";
import { isOwnedBy } from "../ownership.ts";
import { failureCause, READY_NODE, setGoneError, whyWaiting } from "../progress.ts";
import { readMachineApi } from "../read.ts";
import { blockingBudgets, describeBudget } from "./budgets.ts";
import type { PoolOrder } from "./order.ts";
import {
  isIdle,
  isReady,
  nextStep,
  OWN_MARK,
  ownMarksOn,
  type SetState,
  stateOf,
  type Step,
  surgeAfter,
} from "./step.ts";
import { resize, surgeOn } from "./surge.ts";

/** A change to any Machine ends a pause sooner. */
const PAUSE_MS = 2000;
/** The set's controller must have seen a mark before it sees the lower count. */
const MARK_MS = 250;

export interface RolloutContext {
  api: KubeApi;
  /** The owner's name. */
  stack: string;
  version: string | undefined;
  signal: AbortSignal;
  report: (line: string) => void;
}

const nameOf = ({ metadata }: Machine) => metadata.name;

export class Replacement {
  readonly #order: PoolOrder;
  readonly #context: RolloutContext;
  /** By set: the names of the Machines that the rollout found. */
  readonly #before = new Map<string, string[]>();
  /** By Machine: when this run first saw it being drained. */
  readonly #drainingSince = new Map<string, number>();
  /** The names of the sets to which this run has added a Machine. */
  readonly #raised = new Set<string>();
  #progressAt = Date.now();
  #changed = Promise.withResolvers<void>();

  constructor(order: PoolOrder, context: RolloutContext) {
    this.#order = order;
    this.#context = context;
  }

  async run(): Promise<void> {
    const stop = new AbortController();
    const watching = this.#watch(stop.signal);
    try {
      await this.#takeSteps();
    } finally {
      stop.abort();
      await watching;
    }
  }

  async #takeSteps(): Promise<void> {
    const { path, window, nodesMinutes } = this.#order;
    for (;;) {
      const pool = await this.#read();
      if (pool.some(({ set, hasLostSurge }) => hasLostSurge && this.#raised.has(set.metadata.name)))
        return this.#giveUp(
          pool,
          "a new Machine was removed, as the autoscaler does with one that gets no Node",
        );
      const isOpen = !window || openingAt(window, Date.now()).opens <= Date.now();
      const step = nextStep(pool, this.#order, isOpen);
      if (step.kind === "done") {
        if (pool.some(({ old }) => old.length > 0))
          this.#context.report(`${path}.update.window has closed, so the other Machines wait for the next.`);
        return;
      }
      if (step.kind === "giveUp") return this.#giveUp(pool, "a new Machine failed");
      if (step.kind !== "wait") await this.#take(step);
      else {
        await this.#checkDrains(pool);
        if (Date.now() - this.#progressAt > nodesMinutes * 60_000)
          return this.#giveUp(pool, `its Nodes were not Ready within ${nodesMinutes} min`);
        await this.#pause();
      }
    }
  }

  async #read(): Promise<SetState[]> {
    const { api, stack, signal } = this.#context;
    const { path } = this.#order;
    if (signal.aborted)
      throw new ShiftyardError(`${path}: the rollout was cancelled. The next \`pulumi up\` finishes it.`);
    this.#changed = Promise.withResolvers();
    const { sets, machines } = await readMachineApi(api, path);
    return this.#order.sets.map((order) => {
      const set = sets.find((one) => one.metadata.name === order.name && isOwnedBy(one, stack));
      if (!set || set.metadata.deletionTimestamp) throw new ShiftyardError(setGoneError(order.name));
      const annotations = set.spec.template?.metadata.annotations;
      if (Object.entries(order.templateAnnotations).some(([key, value]) => annotations?.[key] !== value)) {
        throw new ShiftyardError(
          `${path}: MachineSet ${order.name} does not have the planned template. Run \`pulumi up --refresh\`, with no --target.`,
        );
      }
      const before =
        this.#before.get(order.name) ?? surgeOn(set)?.before ?? machinesOf(set, machines).map(nameOf);
      this.#before.set(order.name, before);
      return stateOf(order, set, machines, before);
    });
  }

  /** Does nothing if the set has changed since it was read, as when the autoscaler has scaled it. */
  async #take(step: Extract<Step, { state: SetState }>): Promise<void> {
    const { api, report } = this.#context;
    const { set } = step.state;
    const by = { add: 1, remove: -1, cancel: -1, dropSurge: 0 }[step.kind];
    try {
      const removed = step.kind === "remove" ? step.machine : undefined;
      if (removed) await this.#mark(step.state, removed);
      await resize(api, set, by, surgeAfter(step.state, by, removed));
    } catch (error) {
      if (hasStatus(error, 404, 409)) return;
      throw error;
    }
    this.#progressAt = Date.now();
    if (step.kind === "add") {
      this.#raised.add(set.metadata.name);
      report(`${set.metadata.name}: adding a Machine`);
    }
    if (step.kind === "remove") {
      const { node, metadata } = step.machine;
      report(`${set.metadata.name}: ${node ? `draining Node ${node.name}` : `removing ${metadata.name}`}`);
    }
  }

  /** Makes this the Machine that a lower count removes, or refuses if another with a Node might go in its place. */
  async #mark({ set, machines, old }: SetState, chosen: Machine): Promise<void> {
    const { api, version } = this.#context;
    const mark = deleteMarkOf(version);
    const patchFor = (machine: Machine) => {
      if (machine !== chosen) return Object.fromEntries(ownMarksOn(machine).map((key) => [key, ""]));
      return hasFailed(chosen) ? {} : { [mark]: OWN_MARK };
    };
    const marked = machines.map((one) => ({
      ...one,
      metadata: { ...one.metadata, annotations: { ...one.metadata.annotations, ...patchFor(one) } },
    }));
    const { removed, tied } = shrinkOf(set, machines.length - 1, { machines: marked, version });
    const asGood = [chosen, ...(isReady(chosen) ? old : [])].map(nameOf);
    const rivals = [...removed, ...tied].filter((one) => !isIdle(one) && !asGood.includes(nameOf(one)));
    if (rivals.length > 0) {
      throw new ShiftyardError(
        `${this.#order.path}: a lower count could remove ${someOf(rivals.map(nameOf))} in place of ${nameOf(chosen)}. Take the annotation ${mark} off them. Up to OpenShift 4.13, Machines that are a year old rank with marked ones; there, run \`oc delete -n ${NAMESPACE} machine.machine.openshift.io ${nameOf(chosen)}\`.`,
      );
    }
    const patches = machines.filter((one) => Object.keys(patchFor(one)).length > 0);
    for (const one of patches)
      await api.patch(MACHINES, one.metadata, { metadata: { annotations: patchFor(one) } });
    if (patches.length > 0) await sleep(MARK_MS);
  }

  async #checkDrains(pool: readonly SetState[]): Promise<void> {
    const { path, drainTimeoutSeconds } = this.#order;
    const overdue = pool
      .flatMap(({ draining }) => draining)
      .filter((machine) => {
        const since = this.#drainingSince.get(nameOf(machine)) ?? Date.now();
        this.#drainingSince.set(nameOf(machine), since);
        this.#progressAt = Date.now();
        return Date.now() - since > drainTimeoutSeconds * 1000;
      });
    if (overdue.length === 0) return;
    const nodes = overdue.flatMap(({ node }) => node?.name ?? []);
    const budgets = (await blockingBudgets(this.#context.api, nodes)) ?? [];
    throw new ShiftyardError(
      [
        `${path}: the rollout stopped, as ${someOf(overdue.map(nameOf))} had not gone after ${drainTimeoutSeconds} s (update.drainTimeoutSeconds).`,
        ...(budgets.length > 0
          ? budgets.map(describeBudget)
          : pool.flatMap(({ set }) => pendingDrains(set, overdue))),
        "Nothing was forced, and the Machine API goes on trying. Once the pods can move, run `pulumi up` again.",
      ].join("\n"),
    );
  }

  /** Takes back the surge Machines that have no Ready Node, and fails with their reasons. */
  async #giveUp(pool: readonly SetState[], cause: string): Promise<never> {
    const { path } = this.#order;
    const unready = pool.flatMap(({ machines }) => machines.filter((one) => !isReady(one)));
    const lines = [
      `${path}: the rollout stopped, as ${cause}.`,
      ...unready.map((one) => failureCause(one) ?? whyWaiting(one, READY_NODE)),
      ...pool.flatMap(({ set, machines }) =>
        machines.length === set.spec.replicas
          ? []
          : `${set.metadata.name} has ${machines.length} of its ${set.spec.replicas} Machines.`,
      ),
    ];
    const deadline = Date.now() + 60_000;
    try {
      while (Date.now() < deadline) {
        const step = withdrawal(await this.#read());
        if (!step) break;
        await ("state" in step ? this.#take(step) : this.#pause());
      }
    } catch (error) {
      if (!(error instanceof ShiftyardError)) throw error;
      lines.push(error.message);
    }
    lines.push("The old Nodes that remain are untouched. Correct the config, or go back to the old one.");
    throw new ShiftyardError(lines.join("\n"));
  }

  async #pause(): Promise<void> {
    const timer = setTimeout(this.#changed.resolve, PAUSE_MS);
    await this.#changed.promise;
    clearTimeout(timer);
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const options = { namespace: NAMESPACE, metadataOnly: true, signal };
    for await (const { type } of listWatch(this.#context.api, MACHINES, options)) {
      if (type !== "FAILED") this.#changed.resolve();
    }
  }
}

function withdrawal(pool: readonly SetState[]): Step | undefined {
  for (const state of pool) {
    const { set, surge, machines, added, spare } = state;
    if (state.isInvolved && machines.length > set.spec.replicas) return { kind: "wait" };
    if (surge < 0) return { kind: "add", state };
    if (surge === 0 && surgeOn(set)) return { kind: "dropSurge", state };
    if (surge === 0) continue;
    if (machines.length < set.spec.replicas) return { kind: "cancel", state };
    const machine = added.find(hasFailed) ?? added.find((one) => !isReady(one) && spare.includes(one));
    if (machine) return { kind: "remove", state, machine };
  }
  return undefined;
}
