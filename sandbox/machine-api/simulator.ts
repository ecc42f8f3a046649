import { setTimeout as sleep } from "node:timers/promises";
import {
  HEALTH_CHECKS,
  MACHINE_AUTOSCALERS,
  MACHINE_SETS,
  MACHINES,
  NAMESPACE,
  NODES,
} from "../../components/machine-api/objects.ts";
import { blockingBudgets } from "../../components/machine-api/rollout/budgets.ts";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import type { Kind, KubeObject, Metadata } from "../../components/platform/kube/objects.ts";
import { ifStatus, KubeError } from "../../components/platform/kube/transport.ts";
import type { Cluster } from "../cluster.ts";
import type { Site } from "../site.ts";
import type { Ec2, Ec2Answer } from "./ec2.ts";

const FINALIZER = "machine.machine.openshift.io";
const DELETE_MARKS = ["delete-machine", "cluster-api-delete-machine"].map(
  (key) => `machine.openshift.io/${key}`,
);

interface MachineSet {
  metadata: Metadata;
  spec: { replicas?: number; deletePolicy?: string; template: { metadata?: object; spec: object } };
}

type Machine = KubeObject & {
  spec: { metadata?: JsonObject; taints?: JsonObject[]; lifecycleHooks?: { preDrain?: JsonObject[] } };
  status?: { phase?: string; errorMessage?: string; nodeRef?: { name: string } };
};

interface Node {
  metadata: Metadata;
  spec: { providerID?: string };
  status: { conditions?: { type: string; status: string }[] };
}

const isOwner = (set: MachineSet, { metadata }: Machine) =>
  metadata.ownerReferences?.[0]?.uid === set.metadata.uid;
const isReady = (node: Node | undefined) =>
  node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;

export function startSimulatedControllers(site: Site, { api }: Cluster, ec2: Ec2): void {
  const running = Promise.all([
    new Simulator(api, ec2).run(site.signal),
    ...[HEALTH_CHECKS, MACHINE_AUTOSCALERS].map((kind) => finishDeletions(api, kind, site.signal)),
  ]);
  site.defer(() => running);
}

/** The garbage collector for a kind that owns nothing. The Kubernetes plugin deletes in the foreground, and waits for it. */
async function finishDeletions(api: KubeApi, kind: Kind, signal: AbortSignal): Promise<void> {
  for await (const event of listWatch(api, kind, { namespace: NAMESPACE, signal })) {
    const objects = event.type === "LISTED" ? event.objects : event.type === "MODIFIED" ? [event.object] : [];
    for (const { metadata } of objects.filter((object) => object.metadata.deletionTimestamp))
      await api.patch(kind, metadata, { metadata: { finalizers: null } }).catch(ifStatus([404], undefined));
  }
}

/**
 * The MachineSet, Machine and nodelink controllers, and the garbage collector for Machines. It evicts no pods, but
 * waits for their budgets.
 */
class Simulator {
  readonly #api: KubeApi;
  readonly #ec2: Ec2;
  /** By Machine: its launch that is under way, or the answer that has yet to be recorded. */
  readonly #launches = new Map<string, Ec2Answer | "pending">();
  /** By Node: whether it was Ready when its Machine was last told. */
  readonly #readiness = new Map<string, boolean>();
  /** By set: the versions of the objects that its status was last counted from. */
  readonly #counted = new Map<string | undefined, string>();
  #dueAt = 0;

  constructor(api: KubeApi, ec2: Ec2) {
    this.#api = api;
    this.#ec2 = ec2;
  }

  async run(signal: AbortSignal): Promise<void> {
    const watch = async (kind: Kind, namespace?: string) => {
      for await (const { type } of listWatch(this.#api, kind, { namespace, signal })) {
        if (type !== "FAILED") this.#dueAt = 0;
      }
    };
    const watches = [watch(MACHINE_SETS, NAMESPACE), watch(MACHINES, NAMESPACE), watch(NODES)];
    for (; !signal.aborted; await sleep(50)) {
      if (Date.now() < this.#dueAt) continue;
      // Tests change `outcome` and `stalled` without any event.
      this.#dueAt = Date.now() + 1000;
      await this.#reconcile().catch((error: unknown) => {
        // As in a real controller, a conflict or an outage is left to the next round.
        if (!(error instanceof KubeError) && !signal.aborted) throw error;
      });
    }
    await Promise.all(watches);
  }

  async #reconcile(): Promise<void> {
    const machines = await this.#list<Machine>(MACHINES, NAMESPACE);
    const sets = await this.#list<MachineSet>(MACHINE_SETS, NAMESPACE);
    const nodes = await this.#list<Node>(NODES);
    await Promise.all(
      machines.map((machine) => {
        const owner = sets.find((set) => isOwner(set, machine));
        if (machine.metadata.deletionTimestamp) return this.#terminate(machine);
        if (!owner || owner.metadata.deletionTimestamp) return this.#api.delete(MACHINES, machine.metadata);
        return this.#advance(machine, nodes);
      }),
    );
    for (const set of sets) {
      const owned = machines.filter((machine) => isOwner(set, machine));
      const counted = owned.filter(({ metadata }) => !metadata.deletionTimestamp);
      if (!set.metadata.deletionTimestamp) {
        await this.#count(set, counted, nodes);
        if (!this.#ec2.stalled) await this.#scale(set, counted);
      } else if (owned.length === 0) {
        await this.#api.patch(MACHINE_SETS, set.metadata, { metadata: { finalizers: null } });
      }
    }
  }

  /** The real controller does not watch Nodes, so `readyReplicas` goes on counting one that was deleted. */
  async #count({ metadata }: MachineSet, machines: Machine[], nodes: Node[]): Promise<void> {
    const versions = [metadata.generation, ...machines.map((one) => one.metadata.resourceVersion)].join();
    if (this.#counted.get(metadata.uid) === versions) return;
    const ready = machines.filter(({ status }) =>
      isReady(nodes.find((node) => node.metadata.name === status?.nodeRef?.name)),
    );
    const status = { replicas: machines.length, readyReplicas: ready.length || null };
    await this.#api.patch(MACHINE_SETS, metadata, { status }, { subresource: "status" });
    this.#counted.set(metadata.uid, versions);
  }

  async #scale({ metadata: { name, uid }, spec }: MachineSet, machines: Machine[]): Promise<void> {
    const { replicas = 1, deletePolicy, template } = spec;
    const { apiVersion } = MACHINES;
    const metadata = {
      ...template.metadata,
      namespace: NAMESPACE,
      generateName: `${name}-`,
      finalizers: [FINALIZER],
      ownerReferences: [{ apiVersion, kind: "MachineSet", name, uid, controller: true }],
    };
    const machine = { apiVersion, kind: "Machine", metadata, spec: template.spec };
    for (let made = machines.length; made < replicas; made++) {
      await this.#api.create(MACHINES, machine, { once: true });
    }
    // Ages are known only to the second.
    const rank = ({ metadata, status }: Machine) => {
      if (status?.errorMessage || DELETE_MARKS.some((key) => metadata.annotations?.[key])) return -1;
      if (deletePolicy !== "Oldest") return Number(Boolean(status?.nodeRef));
      return Date.parse(metadata.creationTimestamp ?? "");
    };
    const surplus = Math.max(0, machines.length - replicas);
    for (const { metadata } of machines.toSorted((a, b) => rank(a) - rank(b)).slice(0, surplus)) {
      await this.#api.delete(MACHINES, metadata);
    }
  }

  async #advance(machine: Machine, nodes: Node[]): Promise<void> {
    const phase = machine.status?.phase;
    const { instance, error } = this.#ec2.describe(machine);
    if (error || phase === "Failed") return;
    if (!phase) return this.#setStatus(machine, { phase: "Provisioning" });
    if (!instance) return this.#launch(machine);
    if (phase === "Provisioning") {
      const { addresses } = instance;
      return this.#setStatus(machine, { phase: "Provisioned", addresses, providerStatus: null });
    }
    const node = nodes.find(({ spec }) => spec.providerID === instance.providerID);
    if (node) await this.#link(machine, node);
  }

  async #launch(machine: Machine): Promise<void> {
    const { name } = machine.metadata;
    const answer = this.#launches.get(name);
    if (answer === "pending") return;
    if (!answer) {
      this.#launches.set(name, "pending");
      void this.#ec2
        .launch(machine)
        .catch((error: unknown): Ec2Answer => ({ error: String(error) }))
        .then((result) => {
          this.#launches.set(name, result);
          if (result.instance || result.final) this.#dueAt = 0;
        });
      return;
    }
    this.#launches.delete(name);
    const message = answer.error ?? "";
    await this.#setStatus(machine, {
      providerStatus: { conditions: [{ type: "MachineCreation", status: "False", message }] },
      ...(answer.final && { phase: "Failed", errorReason: "InvalidConfiguration", errorMessage: message }),
    });
  }

  /** `nodeRef` is set when the Node registers, Ready or not, and is never cleared. */
  async #link(machine: Machine, node: Node): Promise<void> {
    const { name } = node.metadata;
    if (this.#readiness.get(name) === isReady(node)) return;
    const { metadata, taints } = machine.spec;
    await this.#api.patch(NODES, { name }, { metadata: { labels: metadata?.labels }, spec: { taints } });
    const lastUpdated = new Date().toISOString();
    await this.#setStatus(machine, { phase: "Running", nodeRef: { kind: "Node", name }, lastUpdated });
    this.#readiness.set(name, isReady(node));
  }

  async #terminate(machine: Machine): Promise<void> {
    const { metadata, spec, status } = machine;
    if (status?.phase !== "Deleting") return this.#setStatus(machine, { phase: "Deleting" });
    if (this.#launches.get(metadata.name) === "pending") return;
    if (status.nodeRef && spec.lifecycleHooks?.preDrain?.length) return;
    if (status.nodeRef && (await blockingBudgets(this.#api, [status.nodeRef.name]))?.length) return;
    await this.#ec2.terminate(machine);
    if (status.nodeRef) await this.#api.delete(NODES, status.nodeRef);
    await this.#api.patch(MACHINES, metadata, { metadata: { finalizers: null } });
  }

  async #setStatus({ metadata }: Machine, status: JsonObject): Promise<void> {
    await this.#api.patch(MACHINES, metadata, { status }, { subresource: "status" });
  }

  async #list<T>(kind: Kind, namespace?: string): Promise<T[]> {
    return (await this.#api.list(kind, { namespace })) as T[];
  }
}
