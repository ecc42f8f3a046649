import { REVISIONS, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { until } from "../../../sandbox/site.ts";
import { PropagationStack } from "./propagation-stack.ts";
import { sharedDocuments, sharedFiles } from "../shared.ts";
import { startVirtualization } from "./fleet.ts";

const apiVersion = "instancetype.kubevirt.io/v1beta1";

/** One test's namespace, with its own instancetype `small` and preference `linux`, and a stack that follows them. */
export class InstancetypeScenario {
  static async create(cluster, namespace, settings = {}, login = {}) {
    const scenario = Object.assign(new InstancetypeScenario(), { cluster, namespace });
    scenario.stack = new PropagationStack(cluster, {}, login);
    scenario.configure(settings);
    await scenario.setSize("2Gi");
    await scenario.setPreference({});
    return scenario;
  }

  configure(settings) {
    this.stack.args = { kinds: [], instancetypes: {}, vms: { namespaces: [this.namespace] }, ...settings };
  }

  setSize(guest, rest = {}, name = "small") {
    const spec = { cpu: { guest: 1 }, memory: { guest }, ...rest };
    return this.cluster.apply({
      apiVersion,
      kind: "VirtualMachineInstancetype",
      metadata: this.key(name),
      spec,
    });
  }

  setPreference(spec) {
    return this.cluster.apply({
      apiVersion,
      kind: "VirtualMachinePreference",
      metadata: this.key("linux"),
      spec,
    });
  }

  key(name) {
    return { namespace: this.namespace, name };
  }

  /** Makes VMs, and waits until KubeVirt has pinned them. Those named `run-...` run. */
  async add(names, change = () => {}) {
    for (const name of names) {
      const spec = {
        runStrategy: name.startsWith("run-") ? "Always" : "Halted",
        instancetype: { kind: "VirtualMachineInstancetype", name: "small" },
        preference: { kind: "VirtualMachinePreference", name: "linux" },
        template: {
          spec: {
            domain: {
              devices: { disks: [{ name: "root" }], interfaces: [{ name: "default", masquerade: {} }] },
            },
            networks: [{ name: "default", pod: {} }],
            volumes: [{ name: "root", containerDisk: { image: "images.example.com/os:1" } }],
          },
        },
      };
      const vm = { apiVersion: VMS.apiVersion, kind: "VirtualMachine", metadata: this.key(name), spec };
      change(vm);
      await this.cluster.apply(vm);
    }
    for (const name of names) await this.settled(name);
  }

  settled(name) {
    return until(`${name} to be pinned`, async () => {
      const { metadata, spec, status } = await this.vm(name);
      const pinned = status?.instancetypeRef
        ? status.instancetypeRef.name === spec.instancetype.name
        : spec.instancetype.revisionName;
      return (
        pinned &&
        (spec.runStrategy !== "Always" || (status?.ready && status.desiredGeneration === metadata.generation))
      );
    });
  }

  vm(name) {
    return this.cluster.api.get(VMS, this.key(name));
  }

  patch(name, patch) {
    return this.cluster.api.patch(VMS, this.key(name), patch);
  }

  /** The revision that KubeVirt would use for a VM. */
  async revision(name, matcher = "instancetype") {
    const { spec, status } = await this.vm(name);
    const pin = spec[matcher].revisionName ?? status[`${matcher}Ref`].controllerRevisionRef.name;
    return this.cluster.api.get(REVISIONS, this.key(pin));
  }

  async memory(name) {
    return (await this.revision(name)).data.spec.memory.guest;
  }
}

/** `startVirtualization`, with the real CRDs of instancetypes and preferences where those are at hand. */
export function startWithInstancetypes(site) {
  const real = sharedFiles("kubevirt/crds")
    .filter((file) => file.startsWith("instancetype"))
    .flatMap((file) => sharedDocuments(`kubevirt/crds/${file}`));
  return startVirtualization(site, ["instancetypes", "vmTemplates"], real);
}
