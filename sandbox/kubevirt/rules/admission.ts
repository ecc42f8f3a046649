// What KubeVirt's and kubemacpool's webhooks do to a VM, as far as a propagation can tell.
import { randomBytes, randomUUID } from "node:crypto";
import type { JsonObject } from "../../../components/platform/json.ts";
import { getAt } from "../../../components/template-propagation/vm/model/tree.ts";
import { conflicts, expand } from "./expand.ts";
import { amountOf, throughGoTypes } from "./go-types.ts";
import { whyNoMemoryHotplug } from "./live-update.ts";
import {
  type Find,
  type InstanceSpec,
  named,
  type Settings,
  since,
  type Vm,
  type VmSpec,
} from "./objects.ts";
import { ROLES, specFor, SyncError } from "./revisions.ts";

const SPEC = "spec.template.spec";

/** The first of each is the default. */
const MACHINE_TYPES: Record<string, string[]> = {
  amd64: ["q35", "pc-q35"],
  arm64: ["virt"],
  s390x: ["s390-ccw-virtio"],
};

/** The VM as KubeVirt's mutating webhook leaves it. `old` is absent when it is created. */
export function withDefaults(vm: Vm, old?: Vm): Vm {
  const spec = throughGoTypes(vm.spec) as VmSpec;
  const { domain } = spec.template.spec;
  const architecture = (spec.template.spec.architecture ??= "amd64");
  (domain.machine ??= {}).type ||= MACHINE_TYPES[architecture]?.[0];
  // These two are structs, which Go always writes.
  domain.resources ??= {};
  if (domain.features) domain.features.acpi ??= {};
  if (!old) {
    domain.firmware = { uuid: randomUUID(), serial: randomUUID(), ...domain.firmware };
    if (architecture !== "s390x")
      ((spec.template.metadata ??= {}).annotations ??= {})["kubevirt.io/pci-topology-version"] ??= "v3";
  }
  return { ...vm, spec };
}

/** The VM as kubemacpool leaves it. */
export function withMacAddresses(vm: Vm, old?: Vm): Vm {
  const spec = structuredClone(vm.spec);
  for (const nic of spec.template.spec.domain.devices.interfaces ?? []) {
    const earlier = named(old?.spec.template.spec.domain.devices.interfaces, nic.name);
    nic.macAddress ??= earlier?.macAddress ?? `02${randomBytes(5).toString("hex").replace(/../g, ":$&")}`;
  }
  return { ...vm, spec };
}

/** Why KubeVirt's webhooks refuse a VM that has its defaults. */
export function whyRefused(vm: Vm, old: Vm | undefined, settings: Settings, find: Find): string | undefined {
  if ((vm.spec.running === undefined) === (vm.spec.runStrategy === undefined))
    return "exactly one of running and runStrategy must be set";
  const specs: (JsonObject | undefined)[] = [];
  for (const role of ROLES) {
    const was = old?.spec[role];
    const is = vm.spec[role];
    if (was?.revisionName && was.revisionName === is?.revisionName && was.name !== is.name)
      return "the Matcher Name has been updated without updating the RevisionName";
    try {
      specs.push(specFor(role, vm, find));
    } catch (error) {
      if (!(error instanceof SyncError)) throw error;
      if (!since(6, settings)) return `Failure to find ${role}: ${error.message}`;
      specs.push(undefined);
    }
  }
  const [instancetype, preference] = specs;
  const [conflict] = instancetype ? conflicts(vm.spec.template.spec, instancetype) : [];
  if (conflict) return `VM field(s) ${SPEC}.${conflict} conflicts with selected instance type`;
  const { spec } = expand(vm.spec.template, instancetype, preference);
  const { sockets = 1, cores = 1 } = spec.domain.cpu ?? {};
  if (!Number.isInteger(sockets) || !Number.isInteger(cores))
    return "the vCPUs provided by the instance type are not divisible as the preference spreads them";
  const isSized = Boolean(instancetype) || !vm.spec.instancetype;
  return (
    whyBadDevices(spec) ??
    whyBadSize(spec, settings) ??
    (isSized ? whyTooSmall(spec, preference, Boolean(instancetype)) : undefined)
  );
}

function whyBadDevices({ architecture = "", domain, networks, volumes }: InstanceSpec): string | undefined {
  const { disks = [], interfaces = [] } = domain.devices;
  const disk = disks.find(({ name, cdrom }) => !cdrom && !named(volumes, name));
  if (disk) return `${SPEC}.domain.devices.disks[${disks.indexOf(disk)}].Name '${disk.name}' not found.`;
  const nic = interfaces.find(({ name }) => !named(networks, name));
  if (nic)
    return `${SPEC}.domain.devices.interfaces[${interfaces.indexOf(nic)}].name '${nic.name}' not found.`;

  const type = domain.machine?.type ?? "";
  const allowed = MACHINE_TYPES[architecture] ?? [];
  if (!allowed.some((prefix) => type.startsWith(prefix))) {
    const patterns = allowed.map((prefix) => `${prefix}*`).join(" ");
    return `${SPEC}.domain.machine.type is not supported: ${type} (allowed values: [${patterns}])`;
  }
  const efi = domain.firmware?.bootloader?.efi;
  const smm = domain.features?.smm;
  if (efi && efi.secureBoot !== false && (!smm || smm.enabled === false))
    return `${SPEC}.domain has EFI SecureBoot enabled. SecureBoot requires SMM, which is currently disabled.`;
  return undefined;
}

function whyBadSize(spec: InstanceSpec, { strategy }: Settings): string | undefined {
  const { cpu, memory, resources } = spec.domain;
  if (cpu?.maxSockets && (cpu.sockets ?? 0) > cpu.maxSockets)
    return "Number of sockets in CPU topology is greater than the maximum sockets allowed";
  const size = resources?.requests?.memory ?? memory?.guest;
  const page = memory?.hugepages?.pageSize;
  if (page && amountOf(size) % amountOf(page))
    return `${SPEC}.domain.resources.requests.memory '${size}' is not a multiple of the page size '${page}'`;
  if (strategy === "LiveUpdate") return memory?.maxGuest && whyNoMemoryHotplug(spec, memory.maxGuest);
  const limit = resources?.limits?.memory;
  if (!limit || amountOf(memory?.guest) <= amountOf(limit)) return undefined;
  return (
    `${SPEC}.domain.memory.guest '${memory?.guest}' must be equal to or less than ` +
    `the memory limit ${SPEC}.domain.resources.limits.memory '${limit}'`
  );
}

function whyTooSmall(
  { domain }: InstanceSpec,
  preference: JsonObject | undefined,
  hasInstancetype: boolean,
): string | undefined {
  const option = (...path: string[]) => getAt(preference, ["cpu", ...path]);
  const topology = String(option("preferredCPUTopology") ?? "sockets").toLowerCase();
  // Of a VM's own topology, only the preferred parts count.
  const preferred = topology.endsWith("spread")
    ? String(option("spreadOptions", "across") ?? "SocketsCores").toLowerCase()
    : topology;
  const parts = ["sockets", "cores", "threads"] as const;
  const counted = parts.filter(
    (part) => hasInstancetype || preferred.endsWith("any") || preferred.includes(part),
  );
  const unset = parts.some((part) => domain.cpu?.[part]) ? 0 : 1;
  const has = {
    cpu: counted.reduce((product, part) => product * (domain.cpu?.[part] ?? unset), 1),
    memory: amountOf(domain.memory?.guest ?? domain.resources?.requests?.memory),
  };
  const [short] =
    Object.entries(has).find(
      ([key, amount]) => amount < amountOf(getAt(preference, ["requirements", key, "guest"])),
    ) ?? [];
  return short && `failure checking preference requirements: insufficient ${short} resources`;
}
