// A made-up fleet like that of a company which has left VMware: most VMs were imported or written by hand, and the
// others come from stock Templates, the company's own, or instancetypes. It is the same every time.
import { applyMergePatch, type Json, type JsonObject } from "../../components/platform/json.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { VMS } from "../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate, type TemplateObject, vmFrom } from "./samples.ts";

export interface MixedFleet {
  /** The Templates, instancetypes and preferences. Apply them before the VMs. */
  sources: KubeObject[];
  /** 264 of them, of which every fourth runs. */
  vms: KubeObject[];
  /** An edit of the company's own Templates, which leaves holds and conflicts behind. */
  ownEdit: KubeObject[];
  /** What a cluster upgrade brings: the next release of the stock Templates, instancetypes and preferences. */
  upgrade: KubeObject[];
}

const TEAMS = ["billing", "crm", "data", "hr", "shop", "web"];
const STOCK = ["rhel8-server", "rhel9-server", "fedora-server", "windows2k22-server"].flatMap((os) =>
  ["small", "medium"].map((size) => `${os}-${size}`),
);
const OWN = ["app-server", "database"];
const SIZES = { "u1.medium": "4Gi", "u1.large": "8Gi", "u1.xlarge": "16Gi" };
const PREFERENCES = ["rhel.9", "windows.2k22"];

export function mixedFleet(): MixedFleet {
  const stock = STOCK.map((name) => stockTemplate(name, "v0.34.1"));
  const own = OWN.map((name) => sampleTemplate(name, "golden"));
  const fromOwn = (name: string, n: number) =>
    labelled(madeFrom(own, name, n), { "vm.kubevirt.io/template.namespace": "golden" });
  const kinds: [prefix: string, vms: number, make: (name: string, n: number) => KubeObject][] = [
    ["stock", 32, (name, n) => madeFrom(stock, name, n)],
    ["gitops", 6, (name, n) => labelled(madeFrom(stock, name, n), { "argocd.argoproj.io/instance": "vms" })],
    ["old", 6, (name, n) => madeFrom([stockTemplate("rhel8-server-small", "v0.25.0")], name, n)],
    ["app", 24, fromOwn],
    ["tuned", 8, (name, n) => withDomain(fromOwn(name, n), { memory: { guest: "12Gi" } })],
    ["sized", 48, sizedVm],
    ["imported", 110, importedVm],
    ["manual", 30, (name) => plainVm(name, { cpu: { cores: 2 }, memory: { guest: "4Gi" } })],
  ];
  const vms = kinds.flatMap(([prefix, length, make]) =>
    Array.from({ length }, (_, n) => {
      const vm = make(`${cycle(TEAMS, n)}/${prefix}-${n + 1}`, n);
      return patched(vm, { spec: { runStrategy: n % 4 === 0 ? "Always" : "Halted" } });
    }),
  );
  return {
    sources: [...stock, ...own, ...instancetypes({}), ...PREFERENCES.map((name) => preference(name, {}))],
    vms,
    ownEdit: own.map((template) =>
      withTemplateDomain(template, { memory: { guest: "4Gi" }, devices: { tpm: {} } }),
    ),
    upgrade: [
      ...STOCK.map((name) =>
        withTemplateDomain(stockTemplate(name, "v0.35.0"), {
          devices: { rng: {} },
          ...(name.startsWith("rhel9") && { firmware: { bootloader: { efi: {} } }, features: { smm: {} } }),
        }),
      ),
      ...instancetypes({ ioThreadsPolicy: "auto" }),
      preference("rhel.9", { preferredRng: {} }),
      preference("windows.2k22", { preferredTPM: { persistent: true } }),
    ],
  };
}

function stockTemplate(name: string, release: string): TemplateObject {
  const labels = {
    "vm.kubevirt.io/template.namespace": "openshift",
    "vm.kubevirt.io/template.version": release,
  };
  return withVm(sampleTemplate(name), (vm) => labelled(vm, labels));
}

function instancetypes(more: JsonObject): KubeObject[] {
  return Object.entries(SIZES).map(([name, guest]) =>
    clusterWide("Instancetype", name, { cpu: { guest: 2 }, memory: { guest }, ...more }),
  );
}

function preference(name: string, devices: JsonObject): KubeObject {
  return clusterWide("Preference", name, { devices: { preferredDiskBus: "virtio", ...devices } });
}

function clusterWide(kind: string, name: string, spec: JsonObject): KubeObject {
  return {
    apiVersion: "instancetype.kubevirt.io/v1beta1",
    kind: `VirtualMachineCluster${kind}`,
    metadata: { name },
    spec,
  };
}

function madeFrom(templates: TemplateObject[], name: string, n: number): KubeObject {
  return vmFrom(cycle(templates, n), name);
}

function sizedVm(name: string, n: number): KubeObject {
  const spec = {
    instancetype: { name: cycle(Object.keys(SIZES), n) },
    preference: { name: cycle(PREFERENCES, n) },
  };
  return patched(plainVm(name, {}), { spec });
}

/** MTV labels a VM with its plan, its migration and its id in vSphere. */
function importedVm(name: string, n: number): KubeObject {
  const vm = plainVm(name, {
    cpu: { sockets: 2, cores: 1 },
    memory: { guest: "8Gi" },
    machine: { type: "q35" },
  });
  return labelled(vm, { plan: "wave-1", migration: "wave-1-run", vmID: `vm-${1000 + n}` });
}

function plainVm(fullName: string, domain: JsonObject): KubeObject {
  const [namespace = "", name = ""] = fullName.split("/");
  const devices = { disks: [{ name: "root" }], interfaces: [{ name: "default", masquerade: {} }] };
  const spec: JsonObject = {
    domain: { ...domain, devices },
    networks: [{ name: "default", pod: {} }],
    volumes: [{ name: "root", persistentVolumeClaim: { claimName: name } }],
  };
  return {
    apiVersion: VMS.apiVersion,
    kind: "VirtualMachine",
    metadata: { namespace, name },
    spec: { template: { spec } },
  };
}

function withTemplateDomain(template: TemplateObject, domain: JsonObject): TemplateObject {
  return withVm(template, (vm) => withDomain(vm, domain));
}

function withVm(template: TemplateObject, change: (vm: KubeObject) => KubeObject): TemplateObject {
  const objects = template.objects?.map((vm) => change(vm as unknown as KubeObject) as unknown as JsonObject);
  return { ...template, objects };
}

function withDomain(vm: KubeObject, domain: Json): KubeObject {
  return patched(vm, { spec: { template: { spec: { domain } } } });
}

function labelled(vm: KubeObject, labels: Record<string, string>): KubeObject {
  return patched(vm, { metadata: { labels } });
}

function patched(object: KubeObject, patch: JsonObject): KubeObject {
  return applyMergePatch(object as unknown as JsonObject, patch) as unknown as KubeObject;
}

function cycle<T>(items: readonly T[], n: number): T {
  return items[n % items.length] as T;
}
