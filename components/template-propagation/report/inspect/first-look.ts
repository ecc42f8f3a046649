// `status` and `explain` without a stack: the cluster as a stack would see it that follows all which the VMs name.
import pLimit from "p-limit";
import { ShiftyardError } from "../../../platform/errors.ts";
import { KubeApi } from "../../../platform/kube/api.ts";
import type { ClusterRef } from "../../../platform/kube/kubeconfig.ts";
import { type KubeObject, NAMESPACES, type ObjectName } from "../../../platform/kube/objects.ts";
import { hasStatus, ifStatus } from "../../../platform/kube/transport.ts";
import { listVms } from "../../plan/fleet/list-vms.ts";
import { VMS } from "../../vm/kinds.ts";
import { remediesFor } from "../../vm/reasons/reasons.ts";
import { discover, type Discovery } from "./discover.ts";
import { explanationOf } from "./explain.ts";
import { openStack, type OpenStack } from "./stack-reader.ts";
import { type FleetStatus, statusOf } from "./status.ts";
import type { UnfollowedVms, VmExplanation, VmStatus } from "./types.ts";

/** OpenShift lists for each user the namespaces in which they have rights. */
const PROJECTS = { apiVersion: "project.openshift.io/v1", plural: "projects" };
const CONCURRENCY = 8;

export async function firstLook(
  cluster: ClusterRef,
  only: readonly string[] = [],
  { byChange = false } = {},
): Promise<FleetStatus & Pick<Discovery, "config"> & { others: UnfollowedVms[] }> {
  const api = new KubeApi(cluster);
  const namespaces = only.length > 0 ? [...new Set(only)].sort() : await readableNamespaces(api);
  const pages = await Array.fromAsync(listVms(api, { namespaces, selector: "" }, { cached: true }));
  const { config, notes } = await discover(api, pages.flat(), namespaces);
  const status = await statusOf(await supposedStack(api, config ?? { kinds: [] }), pages, {
    isWholeFleet: true,
    byChange,
  });
  return { ...status, notes: [...notes, ...status.notes], config, others: othersAmong(status.vms) };
}

export async function explainWithoutStack(cluster: ClusterRef, name: ObjectName): Promise<VmExplanation> {
  const api = new KubeApi(cluster);
  const vms: KubeObject[] = [(await api.get(VMS, name)) ?? []].flat();
  const namespaces = [name.namespace ?? ""];
  const { config, notes } = await discover(api, vms, namespaces);
  const explanation = await explanationOf(
    await supposedStack(api, config ?? { kinds: [], vms: { namespaces } }),
    name,
  );
  return { ...explanation, warnings: [...explanation.warnings, ...notes] };
}

function supposedStack(api: KubeApi, args: object): Promise<OpenStack> {
  return openStack({ stack: "", name: "templates", owner: "", args, kept: undefined }, api);
}

/** Null if the login may list the VMs of the whole cluster. */
async function readableNamespaces(api: KubeApi): Promise<string[] | null> {
  const mayList = (namespace?: string) =>
    // No VM has this name, so the answer is short. Any other error is left to the listing itself, which explains it.
    api.list(VMS, { namespace, fieldSelector: "metadata.name=-", metadataOnly: true, cached: true }).then(
      () => true,
      (error: unknown) => {
        if (hasStatus(error, 403, 404)) return error.status === 404;
        throw error;
      },
    );
  if (await mayList()) return null;
  for (const kind of [PROJECTS, NAMESPACES]) {
    const listed = await api.list(kind, { metadataOnly: true }).catch(ifStatus([403, 404], []));
    const names = listed.map(({ metadata }) => metadata.name);
    const allowed = await pLimit(CONCURRENCY).map(names, (name) => mayList(name));
    if (allowed.includes(true)) return names.filter((_, index) => allowed[index]);
  }
  throw new ShiftyardError(
    `This login may not list the VMs of all of ${api.server}, and no namespace was found in which it may. Name one with --namespace.`,
  );
}

function othersAmong(vms: VmStatus[]): UnfollowedVms[] {
  const others = vms.filter(({ state }) => state === "unlinked" || state === "leftAlone");
  return [...Map.groupBy(others, ({ reason }) => reason)]
    .map(([reason, same]) => ({
      reason,
      vms: same.map(({ vm }) => vm),
      advice: same.slice(0, 1).flatMap(({ kind, vm, source }) => remediesFor(kind, { vm, template: source })),
    }))
    .sort((a, b) => b.vms.length - a.vms.length);
}
