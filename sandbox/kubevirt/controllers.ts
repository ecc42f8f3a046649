// Runs the rules against the API server: follows VMs and instances, and writes what each pass gives.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { type JsonObject, sameJson } from "../../components/platform/json.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { keyOf, type KubeObject, type ObjectName } from "../../components/platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../components/platform/kube/transport.ts";
import { INSTANCES, VMS } from "../../components/template-propagation/vm/kinds.ts";
import { mergePatch } from "../../components/template-propagation/vm/model/tree.ts";
import { DATA_VOLUMES } from "./crds.ts";
import { type Guest, showGuest } from "./guest.ts";
import { Mirror, withObjects } from "./reader.ts";
import { sync } from "./rules/controller.ts";
import type { Circumstances } from "./rules/instance.ts";
import {
  type Instance,
  isTrue,
  type Network,
  ownedBy,
  REVISIONS,
  type Settings,
  type Vm,
} from "./rules/objects.ts";

const WORKERS = 4;
const RETRY_MS = 200;
const FAILURE_RETRY_MS = 1000;

export interface Knobs {
  settings(): Settings;
  circumstances(name: ObjectName): Circumstances;
  guest(instance: Instance): Guest;
  shutdownMs(): number;
  /** Whether the cluster has the DataVolume CRD. */
  hasDataVolumes: boolean;
}

/** What is remembered of one VM, to save requests. */
interface Notes {
  /** The end of the work that is queued for it. */
  queue: Promise<unknown>;
  isQueued?: boolean;
  startRevision?: KubeObject;
  attached?: Network[] | undefined;
  /** The UID of the instance that is shutting down. */
  stopping?: string | undefined;
  retry?: NodeJS.Timeout;
  /** When the guest of an instance has booted. */
  boot?: { uid: string | undefined; at: number };
  dataVolumePhases: Map<string, string>;
}

export class Controllers {
  readonly #api: KubeApi;
  readonly #signal: AbortSignal;
  readonly #knobs: Knobs;
  readonly #vms: Mirror<Vm>;
  readonly #instances: Mirror<Instance>;
  readonly #notes = new Map<string, Notes>();
  readonly #workers = pLimit(WORKERS);

  constructor(api: KubeApi, signal: AbortSignal, knobs: Knobs) {
    this.#api = api;
    this.#signal = signal;
    this.#knobs = knobs;
    this.#vms = new Mirror(api, VMS);
    this.#instances = new Mirror(api, INSTANCES);
  }

  start(): void {
    for (const mirror of [this.#vms, this.#instances])
      void mirror.follow(this.#signal, (name, mayBeGone) =>
        mayBeGone ? void this.reconcile(name) : this.#enqueue(name),
      );
  }

  /** Reads the VM and its instance afresh, and makes passes until nothing changes. */
  reconcile(name: ObjectName): Promise<void> {
    return this.#inTurn(name, () => this.#settle(name, true));
  }

  /** Lets `act` see and write a settled VM and its instance with no pass in between, and then reconciles. */
  async intervene<T>(name: ObjectName, act: (vm?: Vm, instance?: Instance) => Promise<T>): Promise<T> {
    return this.#inTurn(name, async () => {
      await this.#settle(name, true);
      const result = await act(this.#vms.get(name), this.#instances.get(name));
      await this.#settle(name, true);
      return result;
    });
  }

  #notesOf(name: ObjectName): Notes {
    const notes = this.#notes.get(keyOf(name)) ?? { queue: Promise.resolve(), dataVolumePhases: new Map() };
    this.#notes.set(keyOf(name), notes);
    return notes;
  }

  #inTurn<T>(name: ObjectName, work: () => Promise<T>): Promise<T> {
    const notes = this.#notesOf(name);
    const result = notes.queue.then(work);
    notes.queue = result.catch(() => undefined);
    return result;
  }

  #enqueue(name: ObjectName): void {
    const notes = this.#notesOf(name);
    if (notes.isQueued) return;
    notes.isQueued = true;
    void this.#inTurn(name, () => {
      notes.isQueued = false;
      return this.#settle(name, false);
    });
  }

  async #settle({ namespace, name }: ObjectName, isStale: boolean): Promise<void> {
    const target = { namespace, name };
    while (!this.#signal.aborted) {
      try {
        const wrote = await this.#workers(async () => {
          if (isStale) await Promise.all([this.#vms.refresh(target), this.#instances.refresh(target)]);
          return this.#pass(target);
        });
        if (!wrote) return;
        isStale = false;
      } catch (error) {
        if (!(error instanceof KubeError) && !this.#signal.aborted) throw error;
        // The webhook refuses the controller's own change to the spec. The VM's next change brings another try.
        if (hasStatus(error, 422)) return;
        isStale = true;
        await sleep(RETRY_MS);
      }
    }
  }

  /** Says whether it wrote anything. */
  async #pass(name: ObjectName): Promise<boolean> {
    const notes = this.#notesOf(name);
    const vm = this.#vms.get(name);
    const instance = this.#instances.get(name);
    const owner = instance?.metadata.ownerReferences?.[0]?.uid;
    if (instance?.metadata.deletionTimestamp) this.#finishShutdown(instance);
    if (instance && (!vm || owner !== vm.metadata.uid)) {
      // There is no garbage collector here. An instance with no owner is a test's own.
      if (!owner || instance.metadata.deletionTimestamp) return false;
      await this.#vms.refresh(name);
      if (owner !== this.#vms.get(name)?.metadata.uid) await this.#stop(instance);
      return true;
    }
    if (!vm) return false;

    const context = { settings: this.#knobs.settings(), circumstances: this.#knobs.circumstances(name) };
    const next = await withObjects(this.#api, (find) =>
      sync(
        { vm, instance, attached: notes.attached },
        {
          ...context,
          find: (kind, wanted) =>
            wanted.name === notes.startRevision?.metadata.name ? notes.startRevision : find(kind, wanted),
        },
      ),
    );
    if (next.instance) this.#showGuest(next.vm, next.instance, notes);
    for (const revision of next.revisions) await this.#createRevision(revision, notes);
    if (this.#knobs.hasDataVolumes) await this.#writeDataVolumes(vm, next.importing, notes);
    if (next.instance && !instance) this.#instances.put(await this.#api.create(INSTANCES, next.instance));
    else if (next.instance && !sameJson(next.instance, instance))
      this.#instances.put(await this.#api.update(INSTANCES, name, next.instance));
    notes.attached = next.attached;
    if (instance && next.stop) await this.#stop(instance);
    await this.#writeVm(vm, next.vm);

    // What is missing may appear at any time, and is not watched.
    clearTimeout(notes.retry);
    if (isTrue(next.vm, "Failure"))
      notes.retry = setTimeout(() => this.#enqueue(name), FAILURE_RETRY_MS).unref();
    return next.stop || !sameJson([vm, instance], [next.vm, next.instance]);
  }

  #showGuest(vm: Vm, instance: Instance, notes: Notes): void {
    const guest = this.#knobs.guest(instance);
    const { uid } = instance.metadata;
    if (uid && notes.boot?.uid !== uid) {
      notes.boot = { uid, at: performance.now() + guest.bootMs };
      // A timer may fire a moment early.
      if (guest.bootMs > 0) setTimeout(() => this.#enqueue(vm.metadata), guest.bootMs + 2).unref();
    }
    const hasBooted = uid ? performance.now() >= (notes.boot?.at ?? 0) : guest.bootMs === 0;
    showGuest(vm, instance, { ...guest, isAlive: guest.isAlive && hasBooted });
  }

  async #writeVm(vm: Vm, next: Vm): Promise<void> {
    const { metadata } = vm;
    if (!sameJson(vm.spec, next.spec)) this.#vms.put(await this.#api.update(VMS, metadata, next));
    if (sameJson(vm.status, next.status)) return;
    const status = mergePatch((vm.status ?? {}) as JsonObject, next.status as JsonObject);
    const patch = { metadata: { uid: metadata.uid }, status };
    this.#vms.put(await this.#api.patch(VMS, metadata, patch, { subresource: "status" }));
  }

  async #createRevision(revision: KubeObject, notes: Notes): Promise<void> {
    const { metadata } = revision;
    const stored = await this.#api.create(REVISIONS, revision).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      return this.#api.get(REVISIONS, metadata);
    });
    if (!metadata.name.startsWith("revision-start-vm-")) return;
    const older = notes.startRevision?.metadata;
    if (older && older.name !== metadata.name) await this.#api.delete(REVISIONS, older);
    notes.startRevision = stored;
  }

  async #writeDataVolumes(vm: Vm, importing: string[], { dataVolumePhases }: Notes): Promise<void> {
    for (const template of vm.spec.dataVolumeTemplates ?? []) {
      const metadata = { namespace: vm.metadata.namespace, name: template.metadata.name, ...ownedBy(vm) };
      const status = { phase: importing.includes(metadata.name) ? "ImportInProgress" : "Succeeded" };
      if (dataVolumePhases.get(metadata.name) === status.phase) continue;
      const dataVolume = {
        ...template,
        apiVersion: DATA_VOLUMES.apiVersion,
        kind: "DataVolume",
        metadata,
        status,
      };
      await this.#api.create(DATA_VOLUMES, dataVolume).catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        return this.#api.patch(DATA_VOLUMES, metadata, { status });
      });
      dataVolumePhases.set(metadata.name, status.phase);
    }
  }

  async #stop({ metadata }: Instance): Promise<void> {
    await this.#api.delete(INSTANCES, metadata, { preconditions: { uid: metadata.uid } });
    await this.#instances.refresh(metadata);
  }

  /** Lets a deleted instance go once its guest has had the time to shut down. */
  #finishShutdown({ metadata }: Instance): void {
    const notes = this.#notesOf(metadata);
    if (notes.stopping === metadata.uid) return;
    notes.stopping = metadata.uid;
    void sleep(this.#knobs.shutdownMs(), undefined, { signal: this.#signal })
      .then(() => this.#api.patch(INSTANCES, metadata, { metadata: { uid: metadata.uid, finalizers: null } }))
      .catch(async () => {
        await sleep(RETRY_MS);
        notes.stopping = undefined;
        await this.reconcile(metadata);
      });
  }
}
