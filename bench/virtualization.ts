// What the template benchmarks share: a cluster with no webhooks or controllers, so both sides meet the bare API server.
import { existsSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import type { JsonObject } from "../components/platform/json.ts";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { readDocuments } from "../components/platform/yaml.ts";
import type { PropagationReport } from "../components/template-propagation/plan/types.ts";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { BASE_ANNOTATION } from "../components/template-propagation/vm/annotations.ts";
import { encodeBase } from "../components/template-propagation/sources/templates/merge/base.ts";
import { templateVmsOf } from "../components/template-propagation/sources/templates/template-vm.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { setAt } from "../components/template-propagation/vm/model/tree.ts";
import { Cluster } from "../sandbox/cluster.ts";
import { installKubeVirtCrds } from "../sandbox/kubevirt/crds.ts";
import { type TemplateObject, vmFrom } from "../sandbox/kubevirt/samples.ts";
import type { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";
import { CHECKOUT } from "../toolchain/cache.ts";

const NAMESPACES = 20;
const REAL_SCHEMA = join(CHECKOUT, "../shared/kubevirt/crds/virtualmachine.openapi.v1.9.0.yaml");

export async function bareCluster(site: Site): Promise<Cluster> {
  const cluster = await Cluster.start(site);
  const [real] = existsSync(REAL_SCHEMA) ? (readDocuments(REAL_SCHEMA, "schema") as JsonObject[]) : [];
  console.error(
    real ? "with KubeVirt's own VM schema" : "KubeVirt's VM schema is not at hand, so VMs go unchecked",
  );
  await installKubeVirtCrds(cluster, real?.openAPIV3Schema as JsonObject | undefined);
  return cluster;
}

export function withMemory(template: TemplateObject, guest: string): TemplateObject {
  return { ...template, objects: [setAt(template.objects?.[0], [...DOMAIN, "memory", "guest"], guest)] };
}

export const nameOf = (index: number): string => `team-${index % NAMESPACES}/vm-${index}`;
export const range = (from: number, to: number): number[] =>
  Array.from({ length: to - from }, (_, index) => from + index);

export async function createNamespaces(cluster: Cluster): Promise<void> {
  await Promise.all(range(0, NAMESPACES).map((index) => cluster.namespace(`team-${index}`)));
}

export async function populate(cluster: Cluster, indexes: number[], template: TemplateObject): Promise<void> {
  await createNamespaces(cluster);
  const adoptedVm = adopter(template);
  await pLimit(8).map(indexes, (index) => cluster.api.create(VMS, adoptedVm(index), { metadataOnly: true }));
}

/** Gives a function that makes a Template's VMs as they are once adopted. */
export function adopter(template: TemplateObject): (index: number) => KubeObject {
  const base = templateVmsOf(template).map((made) =>
    encodeBase({ ...made, template: `openshift/${template.metadata.name}` }),
  );
  return (index) => {
    const vm = vmFrom(template, nameOf(index));
    vm.metadata.annotations = { [BASE_ANNOTATION]: String(base) };
    return vm;
  };
}

/** Fails unless the last preview counted every VM so. */
export function checkPlan(project: Project, state: "current" | "toUpdate", vms: number): void {
  const { templates } = JSON.parse(project.read("report/templates.json")) as PropagationReport;
  const total = templates.reduce((sum, { counts }) => sum + counts[state], 0);
  if (total !== vms) throw new Error(`The plan counts ${total} VMs as ${state}, and not ${vms}.`);
}
