// The idle preview of VMs that have an instancetype and a preference, each pinned to its newest revision.
import pMap from "p-map";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { GROUP, VERSION } from "../components/template-propagation/instancetypes/kinds.ts";
import type { FollowedObject } from "../components/template-propagation/instancetypes/objects.ts";
import { revisionOf } from "../components/template-propagation/instancetypes/revisions.ts";
import { REVISIONS, VMS } from "../components/template-propagation/kinds.ts";
import { DOMAIN } from "../components/template-propagation/merge/model/model.ts";
import { setAt } from "../components/template-propagation/merge/model/tree.ts";
import type { Cluster } from "../sandbox/cluster.ts";
import { installOptionalCrds } from "../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { type Benchmark, idlePreview, MIB, seconds, timed } from "./measure.ts";
import { bareCluster, createNamespaces, nameOf, range } from "./virtualization.ts";

const VM_COUNT = Number(process.env.SHIFTYARD_BENCH_VMS ?? 20_000);
const [INSTANCETYPES, PREFERENCES] = [50, 40];

function createObjects(cluster: Cluster, kind: string, specs: object[]): Promise<FollowedObject[]> {
  const resource = { apiVersion: `${GROUP}/${VERSION}`, plural: `${kind.toLowerCase()}s` };
  return pMap(
    specs,
    async (spec, index) => {
      const object = { apiVersion: resource.apiVersion, kind, metadata: { name: `type-${index}` }, spec };
      const { name, uid, generation } = (await cluster.api.create(resource, object)).metadata;
      return { ...object, metadata: { name, uid, generation } } as FollowedObject;
    },
    { concurrency: 8 },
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
  const { apiVersion, kind, metadata, spec } = vmFrom(sampleTemplate(), nameOf(index));
  let body = setAt({ spec: spec ?? {} }, ["metadata"], {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
  });
  for (const field of ["cpu", "memory", "resources"]) body = setAt(body, [...DOMAIN, field], undefined);
  for (const { matcher, object } of named)
    body = setAt(body, ["spec", matcher, "name"], object.metadata.name);
  const vm = await api.create(VMS, { apiVersion, kind, ...body } as KubeObject, { metadataOnly: true });
  const status: Record<string, object> = {};
  for (const { matcher, object } of named) {
    const revision = await api.create(REVISIONS, revisionOf(object, vm.metadata), { metadataOnly: true });
    status[`${matcher}Ref`] = {
      name: object.metadata.name,
      controllerRevisionRef: { name: revision.metadata.name },
    };
  }
  await api.patch(VMS, vm.metadata, { status }, { subresource: "status", metadataOnly: true });
}

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  await Promise.all([installOptionalCrds(cluster, ["instancetypes"]), createNamespaces(cluster)]);
  const sizes = range(0, INSTANCETYPES).map((index) => ({
    cpu: { guest: 1 },
    memory: { guest: `${index + 1}Gi` },
  }));
  const preferences = range(0, PREFERENCES).map(() => ({ devices: { preferredDiskBus: "virtio" } }));
  const objects = {
    instancetype: await createObjects(cluster, "VirtualMachineClusterInstancetype", sizes),
    preference: await createObjects(cluster, "VirtualMachineClusterPreference", preferences),
  };
  await pMap(range(0, VM_COUNT), (index) => createVm(cluster, index, objects), { concurrency: 8 });
  const project = new Project(site, cluster.env);
  await project.configure({ templatePropagation: { kinds: [], instancetypes: {} } });
  await project.up();
  const { time, peak } = await idlePreview(project);
  const oc = await timed(() =>
    project.start("oc", ["get", "vm,controllerrevisions", "-A", "-o", "json"], {
      stdout: "ignore",
      all: false,
      reject: true,
    }),
  );
  return [
    {
      work: `Preview of ${VM_COUNT.toLocaleString("en")} instancetype VMs, nothing to do`,
      measured: `${seconds(time)}; \`oc get\` of them and their revisions ${seconds(oc)}; ratio ${(time / oc).toFixed(2)}; largest process ${Math.round(peak / MIB)} MiB`,
      target: "at most 1, under 1 GiB",
      holds: time <= oc && peak > 0 && peak < 1024 * MIB,
    },
  ];
};

export default benchmark;
