// The idle preview of VMs that have an instancetype and a preference, each pinned to its newest revision,
// and then with some held.
import pLimit from "p-limit";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { GROUP, VERSION } from "../components/template-propagation/kubevirt/instancetypes/kinds.ts";
import type { FollowedObject } from "../components/template-propagation/sources/instancetypes/objects.ts";
import { revisionOf } from "../components/template-propagation/sources/instancetypes/revisions.ts";
import { REVISIONS, VMS } from "../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { child, objectsIn, setAt } from "../components/template-propagation/vm/model/tree.ts";
import type { PropagationReport } from "../components/template-propagation/plan/types.ts";
import type { Cluster } from "../sandbox/cluster.ts";
import { CRDS, installOptionalCrds } from "../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { until } from "../sandbox/site.ts";
import { type Benchmark, idlePreview, MIB, type Row, seconds, timed } from "./measure.ts";
import { bareCluster, createNamespaces, nameOf, range } from "./virtualization.ts";

const VM_COUNT = Number(process.env.SHIFTYARD_BENCH_VMS ?? 20_000);
const [INSTANCETYPES, PREFERENCES] = [50, 40];
const PREFERENCE = "VirtualMachineClusterPreference";
const TEMPLATE = sampleTemplate();

const resourceOf = (kind: string) => ({
  apiVersion: `${GROUP}/${VERSION}`,
  plural: `${kind.toLowerCase()}s`,
});

function createObjects(cluster: Cluster, kind: string, specs: object[]): Promise<FollowedObject[]> {
  const resource = resourceOf(kind);
  return pLimit(8).map(specs, async (spec, index) => {
    const object = { apiVersion: resource.apiVersion, kind, metadata: { name: `type-${index}` }, spec };
    const { name, uid, generation } = (await cluster.api.create(resource, object)).metadata;
    return { ...object, metadata: { name, uid, generation } } as FollowedObject;
  });
}

/** Without the subresource a VM is created with its status, which saves the set-up half of its writes to VMs. */
async function dropStatusSubresource({ api }: Cluster): Promise<void> {
  const name = { name: "virtualmachines.kubevirt.io" };
  const versions = objectsIn(child((await api.get(CRDS, name))?.spec, "versions"));
  await api.patch(CRDS, name, { spec: { versions: versions.map(({ subresources, ...rest }) => rest) } });
  const probe = { ...vmFrom(TEMPLATE, nameOf(0)), status: { ready: true } };
  await until("the server to keep a new VM's status", async () =>
    child((await api.create(VMS, probe, { dryRun: true })).status, "ready"),
  );
}

/** A VM with its revisions and status, as KubeVirt leaves it. */
async function createVm(
  { api }: Cluster,
  index: number,
  objects: Record<string, FollowedObject[]>,
): Promise<void> {
  const named = Object.entries(objects).map(([matcher, all]) => ({
    matcher,
    object: all[index % all.length] as FollowedObject,
  }));
  const { apiVersion, kind, metadata, spec } = vmFrom(TEMPLATE, nameOf(index));
  let body = setAt({ spec: spec ?? {} }, ["metadata"], {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
  });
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

/** Fails unless the last run's plan had every VM, and held this many. */
function checkPlan(project: Project, held: number): void {
  const { templates } = JSON.parse(project.read("report/templates.json")) as PropagationReport;
  const total = (key: "vms" | "held") => templates.reduce((sum, { counts }) => sum + counts[key], 0);
  if (total("vms") !== VM_COUNT || total("held") !== held)
    throw new Error(
      `The plan has ${total("vms")} VMs and holds ${total("held")}, not ${VM_COUNT} and ${held}.`,
    );
}

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, { ...cluster.env, SHIFTYARD_REPORT_DIR: "report" });
  await Promise.all([
    installOptionalCrds(cluster, ["instancetypes"]),
    createNamespaces(cluster),
    project.configure({ templatePropagation: { kinds: [], instancetypes: {} } }),
  ]);
  await dropStatusSubresource(cluster);
  const sizes = range(0, INSTANCETYPES).map((index) => ({
    cpu: { guest: 1 },
    memory: { guest: `${index + 1}Gi` },
  }));
  const preferences = range(0, PREFERENCES).map(() => ({ devices: { preferredDiskBus: "virtio" } }));
  const objects = {
    instancetype: await createObjects(cluster, "VirtualMachineClusterInstancetype", sizes),
    preference: await createObjects(cluster, PREFERENCE, preferences),
  };
  const create = async (index: number) => {
    await createVm(cluster, index, objects);
    if (index % 2000 === 0) console.error(`made ${index} of ${VM_COUNT} VMs`);
  };
  await pLimit(16).map(range(0, VM_COUNT), create);
  await project.up();
  const current = await idlePreview(project);
  checkPlan(project, 0);
  const oc = await timed(() =>
    project.start("oc", ["get", "vm,controllerrevisions", "-A", "-o", "json"], {
      stdout: "ignore",
      all: false,
      reject: true,
    }),
  );
  const row = (work: string, { time, peak }: typeof current): Row => ({
    work,
    measured: `${seconds(time)}; \`oc get\` of them and their revisions ${seconds(oc)}; ratio ${(time / oc).toFixed(2)}; largest process ${Math.round(peak / MIB)} MiB`,
    target: "at most 1, under 1 GiB",
    holds: time <= oc && peak > 0 && peak < 1024 * MIB,
  });
  const first = row(`Preview of ${VM_COUNT.toLocaleString("en")} instancetype VMs, nothing to do`, current);
  console.error(first.measured);

  // A VM that stays held is compared in every run, for which all revisions are listed.
  const withTpm = { spec: { devices: { preferredTPM: { persistent: true } } } };
  await cluster.api.patch(resourceOf(PREFERENCE), { name: "type-0" }, withTpm);
  const holding = await idlePreview(project);
  const held = Math.ceil(VM_COUNT / PREFERENCES);
  checkPlan(project, held);
  return [first, row(`That preview, with ${held} VMs held`, holding)];
};

export default benchmark;
