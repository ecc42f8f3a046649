import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import type { Kind, KubeObject } from "../../components/platform/kube/objects.ts";
import { KubeError } from "../../components/platform/kube/transport.ts";
import { MACHINE_SETS, MACHINES, NAMESPACE } from "../../components/machine-api/objects.ts";
import type { Site } from "../site.ts";
import type { LaunchOutcome, MachineApiBackEnd } from "./back-end.ts";
import { type Instance, PrivateNetwork } from "./network.ts";

const FINALIZER = "machine.machine.openshift.io";
const TICK_MS = 50;

interface SetSpec {
  replicas?: number;
  deletePolicy?: string;
  template: { metadata?: { labels?: Record<string, string> }; spec: JsonObject };
}

interface Status {
  phase?: string;
  nodeRef?: { name: string };
}

/** What AWS would know of a Machine. */
interface Launch {
  index: number;
  readyAt: number;
  instance?: Instance;
}

const statusOf = (machine: KubeObject) => (machine.status ?? {}) as Status;
const isOwner = (set: KubeObject, machine: KubeObject) =>
  machine.metadata.ownerReferences?.[0]?.uid === set.metadata.uid;

/**
 * The MachineSet and Machine controllers and the garbage collector, simulated. A Machine with a key pair is
 * RHEL: it gets a real sshd and stays in Provisioned. Any other is CoreOS, and joins by itself.
 */
export class SimulatedMachineApi implements MachineApiBackEnd {
  provisionMs = 300;
  stalled = false;
  outcome: (machine: KubeObject) => LaunchOutcome = () => "boots";
  lastProvisionedAt = 0;
  readonly #api: KubeApi;
  readonly #network: PrivateNetwork;
  readonly #keyPairs: Record<string, string>;
  readonly #launches = new Map<string, Launch>();
  #launched = 0;
  #dueAt = 0;

  /** `keyPairs` holds EC2's public keys, by name. */
  constructor(site: Site, api: KubeApi, network: PrivateNetwork, keyPairs: Record<string, string>) {
    this.#api = api;
    this.#network = network;
    this.#keyPairs = keyPairs;
    const { signal } = site;
    const loops = Promise.all([
      this.#watch(MACHINE_SETS, signal),
      this.#watch(MACHINES, signal),
      this.#run(signal),
    ]);
    site.defer(() => loops);
  }

  async joinAll(): Promise<void> {
    for (const machine of await this.#list(MACHINES)) {
      const launch = this.#launches.get(machine.metadata.name);
      if (launch?.instance && statusOf(machine).phase === "Provisioned") await this.#join(machine, launch);
    }
  }

  instanceOf(machine: string): Instance | undefined {
    return this.#launches.get(machine)?.instance;
  }

  async #watch(kind: Kind, signal: AbortSignal): Promise<void> {
    for await (const { type } of listWatch(this.#api, kind, { namespace: NAMESPACE, signal })) {
      if (type !== "FAILED") this.#dueAt = 0;
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (Date.now() >= this.#dueAt || [...this.#launches.values()].some(asksToJoin)) {
        // Tests change `outcome` and `stalled` without any event.
        this.#dueAt = Date.now() + 1000;
        await this.#reconcile().catch((error: unknown) => {
          // As in a real controller, a conflict or an outage is left to the next round.
          if (!(error instanceof KubeError) && !signal.aborted) throw error;
        });
      }
      await sleep(TICK_MS);
    }
  }

  async #reconcile(): Promise<void> {
    const machines = await this.#list(MACHINES);
    const sets = await this.#list(MACHINE_SETS);
    await Promise.all(
      machines.map((machine) => {
        const owner = sets.find((set) => isOwner(set, machine));
        if (machine.metadata.deletionTimestamp) return this.#terminate(machine);
        if (!owner || owner.metadata.deletionTimestamp) return this.#api.delete(MACHINES, machine.metadata);
        return this.#advance(machine);
      }),
    );
    for (const set of sets)
      await this.#reconcileSet(
        set,
        machines.filter((machine) => isOwner(set, machine)),
      );
  }

  async #reconcileSet(set: KubeObject, owned: KubeObject[]): Promise<void> {
    if (set.metadata.deletionTimestamp) {
      if (owned.length === 0)
        await this.#api.patch(MACHINE_SETS, set.metadata, { metadata: { finalizers: null } });
      return;
    }
    const { replicas = 1, deletePolicy, template } = set.spec as unknown as SetSpec;
    const machines = owned.filter(({ metadata }) => !metadata.deletionTimestamp);
    const ready = machines.filter((machine) => statusOf(machine).nodeRef).length;
    const status = { replicas: machines.length, readyReplicas: ready || null };
    const seen = (set.status ?? {}) as Partial<typeof status>;
    if (seen.replicas !== status.replicas || (seen.readyReplicas ?? 0) !== ready) {
      await this.#api.patch(MACHINE_SETS, set.metadata, { status }, { subresource: "status" });
    }
    if (this.stalled) return;
    if (machines.length < replicas) {
      const { name, uid } = set.metadata;
      const metadata = {
        namespace: NAMESPACE,
        generateName: `${name}-`,
        labels: template.metadata?.labels,
        finalizers: [FINALIZER],
        ownerReferences: [
          { apiVersion: MACHINES.apiVersion, kind: "MachineSet", name, uid, controller: true },
        ],
      };
      const machine = { apiVersion: MACHINES.apiVersion, kind: "Machine", metadata, spec: template.spec };
      await this.#api.create(MACHINES, machine, { once: true });
    }
    const rank = (machine: KubeObject) => {
      const { phase, nodeRef } = statusOf(machine);
      if (phase === "Failed") return -1;
      return deletePolicy === "Oldest"
        ? (this.#launches.get(machine.metadata.name)?.index ?? Infinity)
        : Number(Boolean(nodeRef));
    };
    const surplus = machines
      .toSorted((a, b) => rank(a) - rank(b))
      .slice(0, Math.max(0, machines.length - replicas));
    for (const { metadata } of surplus) await this.#api.delete(MACHINES, metadata);
  }

  async #advance(machine: KubeObject): Promise<void> {
    const { name } = machine.metadata;
    const { phase } = statusOf(machine);
    const launch = this.#launches.get(name) ?? {
      index: this.#launched++,
      readyAt: Date.now() + this.provisionMs,
    };
    this.#launches.set(name, launch);
    if (phase === "Provisioned" && asksToJoin(launch)) return this.#join(machine, launch);
    if (phase && phase !== "Provisioning") return;

    const { keyName } = (machine.spec as { providerSpec: { value: { keyName?: string } } }).providerSpec
      .value;
    if (!keyName) return this.#join(machine, launch);
    const key = this.#keyPairs[keyName];
    const outcome = key
      ? this.outcome(machine)
      : { fails: `error launching instance: The key pair '${keyName}' does not exist` };
    if (outcome === "ignored") return;
    if (!phase) return this.#setStatus(machine, { phase: "Provisioning" });
    if (outcome !== "boots" && "fails" in outcome) {
      return this.#setStatus(machine, {
        phase: "Failed",
        errorReason: "InvalidConfiguration",
        errorMessage: outcome.fails,
      });
    }
    if (outcome !== "boots") {
      const conditions = [{ type: "MachineCreation", status: "False", message: outcome.stuck }];
      return this.#setStatus(machine, { providerStatus: { conditions } });
    }
    launch.instance ??= await this.#network.startInstance(PrivateNetwork.address(launch.index), key ?? "");
    if (Date.now() < launch.readyAt) return void (this.#dueAt = Math.min(this.#dueAt, launch.readyAt));
    await this.#setStatus(machine, {
      phase: "Provisioned",
      addresses: addressesOf(launch),
      providerStatus: null,
    });
    this.lastProvisionedAt = Date.now();
  }

  async #join(machine: KubeObject, launch: Launch): Promise<void> {
    const nodeRef = { kind: "Node", name: hostName(launch) };
    await this.#setStatus(machine, { phase: "Running", addresses: addressesOf(launch), nodeRef });
    if (launch.instance) writeFileSync(join(launch.instance.home, "joined"), "");
  }

  async #terminate(machine: KubeObject): Promise<void> {
    const { metadata } = machine;
    if (statusOf(machine).phase !== "Deleting") return this.#setStatus(machine, { phase: "Deleting" });
    await this.instanceOf(metadata.name)?.stop();
    this.#launches.delete(metadata.name);
    await this.#api.patch(MACHINES, metadata, { metadata: { finalizers: null } });
  }

  async #setStatus({ metadata }: KubeObject, status: JsonObject): Promise<void> {
    await this.#api.patch(MACHINES, metadata, { status }, { subresource: "status" });
  }

  #list(kind: Kind): Promise<KubeObject[]> {
    return this.#api.list(kind, { namespace: NAMESPACE });
  }
}

function asksToJoin({ instance }: Launch): boolean {
  return (
    instance !== undefined &&
    existsSync(join(instance.home, "joining")) &&
    !existsSync(join(instance.home, "joined"))
  );
}

function hostName({ index }: Launch): string {
  return `ip-${PrivateNetwork.address(index).replaceAll(".", "-")}.ec2.internal`;
}

function addressesOf(launch: Launch): JsonObject[] {
  return [
    { type: "InternalIP", address: PrivateNetwork.address(launch.index) },
    { type: "InternalDNS", address: hostName(launch) },
    { type: "Hostname", address: hostName(launch) },
  ];
}
