// A fleet of any size with VMs of every kind, each as it is once its source has reached it. Of ten VMs, six come from
// Templates and have edits of their owners, three were imported and are under rules, and one has an instancetype.
import pLimit from "p-limit";
import { applyMergePatch, type Json, type JsonObject } from "../components/platform/json.ts";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { resolveConfig } from "../components/template-propagation/config/resolve.ts";
import { GROUP, VERSION } from "../components/template-propagation/kubevirt/instancetypes/kinds.ts";
import { Planner } from "../components/template-propagation/plan/one-vm/planner.ts";
import type { FollowedObject } from "../components/template-propagation/sources/instancetypes/objects.ts";
import { revisionOf } from "../components/template-propagation/sources/instancetypes/revisions.ts";
import { RULES_KEY, RuleSource } from "../components/template-propagation/sources/rules/source.ts";
import { REVISIONS, VMS } from "../components/template-propagation/vm/kinds.ts";
import { DISKS, DOMAIN, SPEC, VOLUMES } from "../components/template-propagation/vm/model/model.ts";
import { child, getAt, objectsIn, setAt } from "../components/template-propagation/vm/model/tree.ts";
import { type Cluster, kindOf } from "../sandbox/cluster.ts";
import { CRDS, installOptionalCrds } from "../sandbox/kubevirt/crds.ts";
import { importedVm, sampleTemplate, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { until } from "../sandbox/site.ts";
import { adopter, createNamespaces, nameOf, range, withMemory } from "./virtualization.ts";

const NETWORK = "networks[*].multus.networkName";

/** Ten reach every imported VM. Each of the other ten moves one VLAN, which a tenth of them are on. */
const RULES = [
  { where: { "domain.machine.type": "pc-q35-rhel8*" }, set: { "domain.machine.type": "pc-q35-rhel9.6.0" } },
  { set: { evictionStrategy: "LiveMigrate" }, mode: "ifUnset" },
  { add: { tolerations: [{ key: "virt", operator: "Exists" }] }, remove: ["nodeSelector.rack"] },
  { set: { "domain.devices.rng": {} } },
  { set: { "domain.devices.disks[*].cache": "none" } },
  ...range(0, 5).map((index) => ({ set: { [`metadata.labels.example.com/l${index}`]: "yes" } })),
  ...range(10, 20).map((vlan) => ({
    where: { [NETWORK]: `*/vlan${vlan}` },
    set: { [NETWORK]: `vlan1${vlan}` },
  })),
].map((rule, index) => ({
  name: `rule-${index}`,
  selector: "vmID",
  ...rule,
  allow: ["machineType", "nicBinding"],
}));

/** Follows every VM of the fleet. */
export const CONFIG = { instancetypes: {}, rules: RULES };
export const TEMPLATES = range(0, 170).map((index) =>
  withMemory(sampleTemplate(`template-${index}`), `${1 + (index % 16)}Gi`),
);

const adopters = TEMPLATES.map(adopter);
const { rules, settings } = resolveConfig("templates", CONFIG, {});
const planner = new Planner([new RuleSource({ key: RULES_KEY, rules })], { key: RULES_KEY, settings });

type Matched = Record<"instancetype" | "preference", FollowedObject[]>;

/** Creates the sources, and gives a function that creates the VMs with these numbers. The first three are one of each kind. */
export async function variedFleet(cluster: Cluster): Promise<(indexes: number[]) => Promise<unknown>> {
  await Promise.all([installOptionalCrds(cluster, ["instancetypes"]), createNamespaces(cluster)]);
  await Promise.all([dropStatusSubresource(cluster), cluster.apply(...TEMPLATES)]);
  const sizes = range(1, 50).map((size) => ({ cpu: { guest: 1 }, memory: { guest: `${size}Gi` } }));
  const preferences = range(0, 41).map(() => ({ devices: { preferredDiskBus: "virtio" } }));
  const matched = {
    instancetype: await createObjects(cluster, "VirtualMachineClusterInstancetype", sizes),
    preference: await createObjects(cluster, "VirtualMachineClusterPreference", preferences),
  };
  // Namespaces go by 20, and kinds would otherwise each have their own.
  const create = (index: number): Promise<unknown> => {
    const kind = (index + Math.floor(index / 20)) % 10;
    if (kind === 2) return createSizedVm(cluster, index, matched);
    const vm = [1, 5, 8].includes(kind) ? ruledVm(index) : editedVm(index);
    return cluster.api.create(VMS, vm as unknown as KubeObject, { metadataOnly: true });
  };
  return (indexes) => pLimit(8).map(indexes, create);
}

function editedVm(index: number): JsonObject {
  let vm = adopters[index % adopters.length]?.(index) as unknown as JsonObject;
  const append = (path: readonly string[], entry: Json) =>
    (vm = setAt(vm, path, [...objectsIn(getAt(vm, path)), entry]));
  for (const name of range(0, index % 3).map((disk) => `data-${disk}`)) {
    append(DISKS, { name, disk: { bus: "scsi" } });
    append(VOLUMES, { name, persistentVolumeClaim: { claimName: `vm-${index}-${name}` } });
  }
  if (index % 7 === 0) vm = setAt(vm, [...DOMAIN, "memory", "guest"], "24Gi");
  if (index % 11 === 0) vm = setAt(vm, [...SPEC, "nodeSelector"], { rack: `r${index % 13}` });
  return setAt(vm, ["metadata", "labels", "example.com/cost-centre"], `c${index % 97}`);
}

/** An imported VM that the rules have reached. */
export function ruledVm(index: number): Json {
  const vm = importedVm(nameOf(index), { networks: [`vlan${10 + (Math.floor(index / 7) % 10)}`] });
  const plan = planner.plan(vm);
  if ("leftAlone" in plan || !plan.patch) throw new Error(`The rules do not change ${nameOf(index)}.`);
  return applyMergePatch(vm as unknown as JsonObject, plan.patch) as Json;
}

/** A VM with its revisions and status, as KubeVirt leaves it. */
async function createSizedVm({ api }: Cluster, index: number, matched: Matched): Promise<void> {
  const named = Object.entries(matched).map(([matcher, all]) => ({
    matcher,
    object: all[index % all.length] as FollowedObject,
  }));
  const { apiVersion, kind, metadata, spec } = vmFrom(TEMPLATES[0] ?? {}, nameOf(index));
  let body: JsonObject = {
    metadata: { namespace: metadata.namespace ?? "", name: metadata.name },
    spec: spec ?? {},
  };
  for (const field of ["cpu", "memory", "resources"]) body = setAt(body, [...DOMAIN, field], undefined);
  for (const { matcher, object } of named) {
    const { name } = object.metadata;
    const controllerRevisionRef = { name: revisionOf(object, metadata).metadata.name };
    body = setAt(body, ["spec", matcher], { name });
    body = setAt(body, ["status", `${matcher}Ref`], { name, kind: object.kind, controllerRevisionRef });
  }
  const vm = await api.create(VMS, { apiVersion, kind, ...body } as KubeObject, { metadataOnly: true });
  for (const { object } of named)
    await api.create(REVISIONS, revisionOf(object, vm.metadata), { metadataOnly: true });
}

function createObjects({ api }: Cluster, kind: string, specs: object[]): Promise<FollowedObject[]> {
  return pLimit(8).map(specs, async (spec, index) => {
    const object = { apiVersion: `${GROUP}/${VERSION}`, kind, metadata: { name: `type-${index}` }, spec };
    const { name, uid, generation } = (await api.create(kindOf(object), object)).metadata;
    return { ...object, metadata: { name, uid, generation } } as FollowedObject;
  });
}

/** Without the subresource a VM is created with its status, which saves a write. */
async function dropStatusSubresource({ api }: Cluster): Promise<void> {
  const name = { name: "virtualmachines.kubevirt.io" };
  const versions = objectsIn(child((await api.get(CRDS, name))?.spec, "versions"));
  await api.patch(CRDS, name, { spec: { versions: versions.map(({ subresources, ...rest }) => rest) } });
  const probe = { ...importedVm(nameOf(0)), status: { ready: true } };
  await until("the server to keep a new VM's status", async () =>
    child((await api.create(VMS, probe, { dryRun: true })).status, "ready"),
  );
}
