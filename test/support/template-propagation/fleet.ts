import { readFileSync } from "node:fs";
import { join } from "node:path";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { installKubeVirtCrds, installOptionalCrds } from "../../../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { borrowCluster } from "../cluster.ts";
import { edit } from "./merging.ts";
import { PropagationStack, withoutSoak } from "./propagation-stack.ts";
import { hasShared, sharedDocuments } from "../shared.ts";

/** It is slow to parse, so a worker reads it once. */
let vmSchema;

/** A cluster with a simulated KubeVirt, and KubeVirt's real schema where that is at hand. */
export async function startVirtualization(site, optionalCrds = [], realCrds = []) {
  const cluster = await borrowCluster(site);
  if (hasShared) vmSchema ??= sharedDocuments("kubevirt/crds/virtualmachine.openapi.v1.9.0.yaml")[0];
  await installKubeVirtCrds(cluster, vmSchema?.openAPIV3Schema);
  await installOptionalCrds(cluster, optionalCrds, realCrds);
  return { cluster, kubevirt: await KubeVirt.start(site, cluster) };
}

/** One test's namespace, with a Template `app` and the VMs made from it. */
class TestNamespace {
  constructor(cluster, namespace) {
    Object.assign(this, { cluster, namespace, template: sampleTemplate("app", namespace) });
  }

  /** Makes VMs from the Template as it is now. Those named `run-...` run. */
  async add(names, change = () => {}) {
    const runs = (name) => name.startsWith("run-");
    for (const name of names) {
      const vm = edit(
        vmFrom(this.template, `${this.namespace}/${name}`),
        ({ vm }) => runs(name) && (vm.spec.runStrategy = "Always"),
      );
      await this.cluster.apply(edit(vm, change));
    }
    for (const name of names.filter(runs))
      await until(`${name} to run`, async () => (await this.vm(name)).status?.ready);
  }

  async changeTemplate(change) {
    this.template = edit(this.template, change);
    await this.cluster.apply(this.template);
  }

  vm(name) {
    return this.cluster.api.get(VMS, { namespace: this.namespace, name });
  }

  patch(name, patch) {
    return this.cluster.api.patch(VMS, { namespace: this.namespace, name }, patch);
  }

  /** What `pick` finds in the domain of each VM, by name. */
  async each(pick) {
    const vms = await this.cluster.api.list(VMS, { namespace: this.namespace });
    return Object.fromEntries(vms.map((vm) => [vm.metadata.name, pick(vm.spec.template.spec.domain, vm)]));
  }
}

/** A namespace with a `stack` that runs in this process. Use this unless the test is about the engine. */
export class Scenario extends TestNamespace {
  /** `login` holds `cluster` args, such as a proxy's kubeconfig. */
  static async create(cluster, namespace, settings = {}, login = {}) {
    const scenario = new Scenario(cluster, namespace);
    scenario.stack = new PropagationStack(cluster, {}, login);
    scenario.configure(settings);
    await cluster.apply(scenario.template);
    return scenario;
  }

  configure(settings) {
    this.stack.args = { namespaces: [this.namespace], ...settings };
  }

  preview() {
    return this.stack.preview();
  }

  /** The run's result, with the `status` of the Template `app`. */
  async up() {
    const result = await this.stack.up();
    return { ...result, status: result.templates[`${this.namespace}/app`] };
  }
}

/** A namespace with a `project` that runs through the real engine. */
export class Fleet extends TestNamespace {
  static async create(site, cluster, namespace, settings = {}, config = {}) {
    const fleet = Object.assign(new Fleet(cluster, namespace), { config });
    fleet.project = new Project(site, { ...cluster.env, SHIFTYARD_REPORT_DIR: "report" });
    await Promise.all([cluster.apply(fleet.template), fleet.configure(settings)]);
    return fleet;
  }

  configure(settings) {
    return this.project.configure({
      ...this.config,
      templatePropagation: withoutSoak({ namespaces: [this.namespace], ...settings }),
    });
  }

  /** The last run's plan, as JSON. */
  report() {
    return JSON.parse(readFileSync(join(this.project.dir, "report/templates.json"), "utf8"));
  }

  async status() {
    return (await this.project.outputs()).templatePropagation.templates[`${this.namespace}/app`];
  }
}

export const moreMemory = ({ domain }) => (domain.memory.guest = "4Gi");
export const addRng = ({ devices }) => (devices.rng = {});
export const memory = (domain) => domain.memory.guest;
export const hasRng = (domain) => "rng" in domain.devices;
