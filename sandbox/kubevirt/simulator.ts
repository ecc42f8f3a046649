// A stand-in for KubeVirt's VM controller. No guest runs: an instance is only an object.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { type Json, type JsonObject, sameJson } from "../../components/platform/json.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import { keyOf, type KubeObject, type ObjectName } from "../../components/platform/kube/objects.ts";
import { INSTANCES, VMS } from "../../components/template-propagation/kinds.ts";
import { parseQuantity } from "../../components/template-propagation/merge/model/quantity.ts";
import { child, getAt, setAt } from "../../components/template-propagation/merge/model/tree.ts";
import type { Cluster } from "../cluster.ts";
import type { Site } from "../site.ts";
import { serveKubeVirtApi } from "./api-server.ts";

const GROWS_LIVE = [
  ["domain", "cpu", "sockets"],
  ["domain", "memory", "guest"],
];
const CHANGES_LIVE = [["nodeSelector"], ["affinity"], ["tolerations"]];

export class KubeVirt {
  /** With `Stage`, nothing reaches a running guest before its restart. */
  strategy: "LiveUpdate" | "Stage" = "LiveUpdate";
  /** How long an instance takes to shut down. */
  shutdownMs = 200;
  /** `namespace/name` of VMs whose instances do not become Ready. */
  readonly stalled = new Set<string>();
  /** `namespace/name` of VMs whose live updates do not finish. */
  readonly hotplugStalled = new Set<string>();
  /** Gives the reason for which the admission webhook refuses a VM. */
  refuse: (vm: KubeObject) => string | undefined = () => undefined;
  /** `namespace/name`, once for each restart that was accepted. */
  readonly restarts: string[] = [];
  readonly #api: KubeApi;
  readonly #restarting = new Set<string>();
  readonly #queue = pLimit(1);
  readonly #signal: AbortSignal;

  /** The CRDs must be installed. */
  static async start(site: Site, cluster: Cluster): Promise<KubeVirt> {
    const kubevirt = new KubeVirt(cluster.api, site.signal);
    await serveKubeVirtApi(site, cluster, {
      refuse: (vm) => kubevirt.refuse(vm),
      restart: (name) => kubevirt.#restart(name),
    });
    void kubevirt.#follow();
    return kubevirt;
  }

  private constructor(api: KubeApi, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  /** Looks at a VM again, as after a change to `stalled`. */
  async reconcile(name: ObjectName): Promise<void> {
    while (!this.#signal.aborted) {
      if (
        await this.#queue(() => this.#step(name)).then(
          () => true,
          () => false,
        )
      )
        return;
      await sleep(200);
    }
  }

  async #follow(): Promise<void> {
    for await (const event of listWatch(this.#api, VMS, { signal: this.#signal, metadataOnly: true })) {
      const changed = event.type === "LISTED" ? event.objects : event.type === "FAILED" ? [] : [event.object];
      for (const { metadata } of changed) void this.reconcile(metadata);
    }
  }

  async #restart(name: ObjectName): Promise<string | undefined> {
    const [vm, instance] = await Promise.all([this.#api.get(VMS, name), this.#api.get(INSTANCES, name)]);
    if (!vm || !instance) return "VM is not running";
    if (["Halted", "Once"].includes(String(child(vm.spec, "runStrategy"))))
      return "this runStrategy does not support restarts";
    if (this.#restarting.has(keyOf(name))) return "unable to complete request: stop/start already underway";
    this.restarts.push(keyOf(name));
    this.#restarting.add(keyOf(name));
    await this.reconcile(name);
    void sleep(this.shutdownMs).then(async () => {
      await this.#queue(() => this.#api.delete(INSTANCES, name)).catch(() => undefined);
      this.#restarting.delete(keyOf(name));
      await this.reconcile(name);
    });
    return undefined;
  }

  async #step(name: ObjectName): Promise<void> {
    const vm = await this.#api.get(VMS, name);
    const runs =
      child(vm?.spec, "running") === true ||
      !["Halted", "Manual", undefined].includes(child(vm?.spec, "runStrategy") as string);
    if (!runs) await this.#api.delete(INSTANCES, name);
    if (!vm) return;
    const wanted = getAt(vm.spec, ["template", "spec"]) ?? {};
    const ready = runs && !this.stalled.has(keyOf(name));
    const actual = runs ? await this.#run(name, wanted, ready) : wanted;
    const status = {
      created: runs,
      ready,
      printableStatus: !runs ? "Stopped" : ready ? "Running" : "Starting",
      desiredGeneration: vm.metadata.generation,
      stateChangeRequests: this.#restarting.has(keyOf(name)) ? [{ action: "Stop" }, { action: "Start" }] : [],
      conditions: [
        readiness(ready),
        ...(sameJson(actual, wanted) ? [] : [{ type: "RestartRequired", status: "True" }]),
      ],
    };
    if (!sameJson({ ...(vm.status as JsonObject), ...status }, vm.status))
      await this.#api.patch(VMS, name, { status }, { subresource: "status" });
  }

  /** Makes sure that there is an instance, and gives the spec that it runs with. */
  async #run({ namespace, name }: ObjectName, wanted: Json, ready: boolean): Promise<Json> {
    const old = await this.#api.get(INSTANCES, { namespace, name });
    const spec = !old?.spec || this.#goesLive(old.spec, wanted) ? wanted : old.spec;
    const metadata = old?.metadata ?? { namespace, name };
    const instance = {
      apiVersion: INSTANCES.apiVersion,
      kind: "VirtualMachineInstance",
      metadata,
      spec,
      status: {
        conditions: [
          readiness(ready),
          ...(this.hotplugStalled.has(keyOf(metadata)) ? [{ type: "HotMemoryChange", status: "True" }] : []),
        ],
      },
    };
    if (!old) await this.#api.create(INSTANCES, instance);
    else if (!sameJson(old, instance)) await this.#api.update(INSTANCES, metadata, instance);
    return spec;
  }

  #goesLive(actual: Json, wanted: Json): boolean {
    const grown = GROWS_LIVE.filter(
      (path) => Number(parseQuantity(getAt(wanted, path))) >= Number(parseQuantity(getAt(actual, path))),
    );
    const updated = [...grown, ...CHANGES_LIVE].reduce<Json>(
      (spec, path) => setAt(spec, path, getAt(wanted, path)),
      actual,
    );
    return this.strategy === "LiveUpdate" && sameJson(updated, wanted);
  }
}

function readiness(ready: boolean): JsonObject {
  return { type: "Ready", status: ready ? "True" : "False" };
}
