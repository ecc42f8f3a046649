// A stand-in for KubeVirt, and what tests can make it do. No guest runs: an instance is only an object.
import {
  keyOf,
  type KubeObject,
  type ObjectName,
  resourceName,
} from "../../components/platform/kube/objects.ts";
import { INSTANCES, VMS } from "../../components/template-propagation/vm/kinds.ts";
import type { Cluster } from "../cluster.ts";
import type { Site } from "../site.ts";
import { serveKubeVirtApi } from "./api-server.ts";
import { Controllers } from "./controllers.ts";
import { type Configuration, CRDS, DATA_VOLUMES, kubeVirtObject, USUAL_CONFIGURATION } from "./crds.ts";
import { withObjects } from "./reader.ts";
import { whyRefused, withDefaults, withMacAddresses } from "./rules/admission.ts";
import { expandedTemplate } from "./rules/expand.ts";
import { setCondition } from "./rules/instance.ts";
import { hasGate, type Instance, runStrategyOf, type Settings, since, type Vm } from "./rules/objects.ts";
import { whyInvalid } from "./rules/openshift.ts";
import { SyncError } from "./rules/revisions.ts";

/** The sets hold `namespace/name` of VMs. After changing one for a VM that exists, call `reconcile`. */
export class KubeVirt {
  /** The strategy that is acted on. `configure` sets it too, and shows it in the KubeVirt object. */
  strategy: Settings["strategy"] = "LiveUpdate";
  /** How long an instance takes to shut down. */
  shutdownMs = 200;
  /** Their instances do not become Ready. */
  readonly stalled = new Set<string>();
  /** Their instances cannot migrate. */
  readonly unmigratable = new Set<string>();
  /** A live update reaches the instance's spec, but no condition tells of it yet. */
  readonly hotplugUnnoticed = new Set<string>();
  /** Their live updates do not finish. */
  readonly hotplugStalled = new Set<string>();
  /** Their memory hotplugs fail. */
  readonly hotplugFails = new Set<string>();
  /** The DataVolumes that they have not yet started with are still importing. */
  readonly importing = new Set<string>();
  /** Their guests run an agent. */
  readonly agents = new Set<string>();
  /** Whether an instance's guest is alive. A dead one is Ready all the same, unless it has a readiness probe. */
  isAlive: (instance: Instance) => boolean = () => true;
  /** How long a guest takes to boot, once its instance runs. */
  bootMs = 0;
  /** Their instances are migrating. */
  readonly migrating = new Set<string>();
  /** Gives a further reason for which the admission webhook refuses a VM. */
  refuse: (vm: KubeObject) => string | undefined = () => undefined;
  /** `namespace/name`, once for each restart that was accepted. */
  readonly restarts: string[] = [];
  #configuration = USUAL_CONFIGURATION;
  readonly #cluster: Cluster;
  readonly #controllers: Controllers;

  /** The CRDs must be installed, the optional ones too. */
  static async start(site: Site, cluster: Cluster): Promise<KubeVirt> {
    const crds = await cluster.api.list(CRDS, { metadataOnly: true });
    const kubevirt = new KubeVirt(site, cluster, new Set(crds.map(({ metadata }) => metadata.name)));
    await kubevirt.configure({});
    await serveKubeVirtApi(site, cluster, {
      admit: (vm, old) => kubevirt.#admit(vm, old),
      restart: (name) => kubevirt.#restart(name),
      expand: (vm) => kubevirt.#expand(vm),
    });
    kubevirt.#controllers.start();
    return kubevirt;
  }

  private constructor(site: Site, cluster: Cluster, installed: Set<string>) {
    this.#cluster = cluster;
    this.#controllers = new Controllers(cluster.api, site.signal, {
      settings: () => this.#settings,
      shutdownMs: () => this.shutdownMs,
      guest: (instance) => ({
        hasAgent: this.agents.has(keyOf(instance.metadata)),
        isAlive: this.isAlive(instance),
        isMigrating: this.migrating.has(keyOf(instance.metadata)),
        bootMs: this.bootMs,
      }),
      circumstances: (name) => ({
        stalled: this.stalled.has(keyOf(name)),
        unmigratable: this.unmigratable.has(keyOf(name)),
        hotplugUnnoticed: this.hotplugUnnoticed.has(keyOf(name)),
        hotplugStalled: this.hotplugStalled.has(keyOf(name)),
        hotplugFails: this.hotplugFails.has(keyOf(name)),
        importing: this.importing.has(keyOf(name)),
      }),
      hasDataVolumes: installed.has(resourceName(DATA_VOLUMES)),
    });
  }

  /** Changes the given settings, and writes the KubeVirt object. */
  async configure(changes: Partial<Configuration>): Promise<void> {
    const configuration = (this.#configuration = { ...this.#configuration, ...changes });
    const { strategy = since(6, configuration) ? "LiveUpdate" : "Stage" } = configuration;
    const offersLiveUpdate = since(5, configuration) || hasGate("VMLiveUpdateFeatures", configuration);
    this.strategy = offersLiveUpdate ? strategy : "Stage";
    await this.#cluster.apply(kubeVirtObject(configuration));
  }

  /** Looks at a VM again, and returns once there is nothing more to do for now. */
  reconcile(name: ObjectName): Promise<void> {
    return this.#controllers.reconcile(name);
  }

  /** Starts a VM whose runStrategy is Manual. */
  async powerOn(name: ObjectName): Promise<void> {
    await this.#controllers.intervene(name, () => this.#request(name, [{ action: "Start" }]));
  }

  /** The guest shuts itself down. */
  shutDownGuest(name: ObjectName): Promise<void> {
    return this.#changeInstance(name, ({ status }) => (status.phase = "Succeeded"));
  }

  pause(name: ObjectName): Promise<void> {
    return this.#changeInstance(name, (instance) => setCondition(instance, "Paused", { status: "True" }));
  }

  unpause(name: ObjectName): Promise<void> {
    return this.#changeInstance(name, (instance) => setCondition(instance, "Paused"));
  }

  get #settings(): Settings {
    return { ...this.#configuration, strategy: this.strategy };
  }

  async #admit(sent: Vm, old: Vm | undefined): Promise<Vm | string> {
    const vm = withMacAddresses(withDefaults(sent, old), old);
    const reason = await withObjects(
      this.#cluster.api,
      (find) => whyRefused(vm, old, this.#settings, find) ?? whyInvalid(vm, find),
    );
    return reason ?? this.refuse(sent as unknown as KubeObject) ?? vm;
  }

  #expand(vm: Vm): Promise<Vm | string> {
    const { instancetype, preference, ...spec } = vm.spec;
    return withObjects(this.#cluster.api, (find) => {
      try {
        return { ...vm, spec: { ...spec, template: expandedTemplate(vm, find) } };
      } catch (error) {
        if (error instanceof SyncError) return error.message;
        throw error;
      }
    });
  }

  #restart(name: ObjectName): Promise<string | undefined> {
    return this.#controllers.intervene(name, async (vm, instance) => {
      if (vm && ["Halted", "Once"].includes(runStrategyOf(vm)))
        return `RunStrategy ${runStrategyOf(vm)} does not support manual restart requests`;
      if (vm?.status?.stateChangeRequests) return "unable to complete request: stop/start already underway";
      if (!vm || !instance) return "VM is not running";
      await this.#request(name, [{ action: "Stop", uid: instance.metadata.uid }, { action: "Start" }]);
      this.restarts.push(keyOf(name));
      return undefined;
    });
  }

  #request(name: ObjectName, stateChangeRequests: object[]): Promise<unknown> {
    return this.#cluster.api.patch(VMS, name, { status: { stateChangeRequests } }, { subresource: "status" });
  }

  #changeInstance(name: ObjectName, change: (instance: Instance) => unknown): Promise<void> {
    return this.#controllers.intervene(name, async (_vm, instance) => {
      if (!instance) throw new Error(`${keyOf(name)} has no instance.`);
      const changed = structuredClone(instance);
      change(changed);
      await this.#cluster.api.update(INSTANCES, name, changed);
    });
  }
}
