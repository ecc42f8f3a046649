import { hash } from "node:crypto";
import { join } from "node:path";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { readDocuments } from "../../components/platform/yaml.ts";
import { isVirtualMachine } from "../../components/template-propagation/vm/kinds.ts";
import type { TemplateBody } from "../../components/template-propagation/sources/templates/template-vm.ts";
import { substitute } from "../../components/template-propagation/sources/templates/parameters/substitute.ts";
import { setAt } from "../../components/template-propagation/vm/model/tree.ts";

export type TemplateObject = KubeObject & TemplateBody;

const TEMPLATE = readDocuments(join(import.meta.dirname, "linux-server.yaml"), "sample")[0];

/** A Template of the project's own, shaped like the stock ones. */
export function sampleTemplate(name = "linux-server", namespace = "openshift"): TemplateObject {
  const template = JSON.parse(JSON.stringify(TEMPLATE).replaceAll("linux-server", name)) as TemplateObject;
  return { ...template, metadata: { name, namespace } };
}

/** The same Template as KubeVirt's own kind. Its VM leaves out `apiVersion` and `kind`, as it may. */
export function asVmTemplate(
  { metadata, objects, parameters }: TemplateObject,
  version = "v1beta1",
): KubeObject {
  const { apiVersion, kind, ...virtualMachine } = objects?.find(isVirtualMachine) ?? {};
  const spec = { virtualMachine, parameters } as JsonObject;
  return { apiVersion: `template.kubevirt.io/${version}`, kind: "VirtualMachineTemplate", metadata, spec };
}

/** The VM that `oc process` makes of a Template, for the name `namespace/name`. */
export function vmFrom(
  template: TemplateBody,
  fullName: string,
  given: Record<string, string> = {},
): KubeObject {
  const [namespace = "", name = ""] = fullName.split("/");
  const defaults = (template.parameters ?? []).map(
    ({ name: key, value, generate }) => [key, value ?? (generate ? `generated-for-${name}` : "")] as const,
  );
  const values = new Map([...defaults, ["NAME", name], ...Object.entries(given)]);
  const vm = substitute(template.objects?.find(isVirtualMachine) ?? {}, values) as JsonObject;
  return {
    ...setAt(vm, ["metadata", "namespace"], namespace),
    apiVersion: "kubevirt.io/v1",
  } as unknown as KubeObject;
}

export interface ImportedVmOptions {
  /** The NetworkAttachmentDefinition of each NIC, in the VM's namespace. */
  networks?: string[];
  machineType?: string;
  runStrategy?: string;
}

/**
 * A VM as MTV (kubev2v/forklift) makes it from a vSphere one that it finds no Template or preference for, with the
 * machine type that KubeVirt's webhook then fills in.
 */
export function importedVm(fullName: string, options: ImportedVmOptions = {}): KubeObject {
  const { networks = ["vlan10"], machineType = "pc-q35-rhel8.6.0", runStrategy = "Halted" } = options;
  const [namespace = "", name = ""] = fullName.split("/");
  const id = hash("sha256", fullName);
  const labels = {
    migration: "6f1c2f0e-5b7a-4c59-9d3e-0a8b1c2d3e4f",
    plan: "2b9d7c41-8e06-4f3a-b5c2-7d1e9f0a6b38",
    vmID: `vm-${parseInt(id.slice(0, 4), 16)}`,
  };
  const interfaces = networks.map((_, index) => ({
    name: `net-${index}`,
    model: "virtio",
    macAddress: `00:50:56:${id.slice(0, 2)}:${id.slice(2, 4)}:0${index}`,
    bridge: {},
  }));
  const domain = {
    clock: { timezone: "UTC" },
    cpu: { sockets: 2, cores: 1 },
    memory: { guest: "4Gi" },
    machine: { type: machineType },
    firmware: { serial: `VMware-${id.slice(0, 16)}`, bootloader: { bios: {} } },
    devices: {
      disks: [{ name: "vol-0", bootOrder: 1, disk: { bus: "virtio" } }],
      inputs: [{ name: "tablet", type: "tablet", bus: "virtio" }],
      interfaces,
    },
    resources: {},
  };
  const template = {
    metadata: {
      labels: { app: name },
      annotations: { "vm.kubevirt.io/flavor": "", "vm.kubevirt.io/os": "", "vm.kubevirt.io/workload": "" },
    },
    spec: {
      domain,
      networks: networks.map((network, index) => ({
        name: `net-${index}`,
        multus: { networkName: `${namespace}/${network}` },
      })),
      volumes: [{ name: "vol-0", persistentVolumeClaim: { claimName: `${name}-disk-0` } }],
    },
  };
  const metadata = { name, namespace, labels };
  return { apiVersion: "kubevirt.io/v1", kind: "VirtualMachine", metadata, spec: { runStrategy, template } };
}
