// The part of `status` that covers the nodes of a LibvirtCluster.
import { z } from "zod";
import type { ClusterAccess, NodesStatus, StoredNode } from "../../components/libvirt-cluster/contract.ts";
import { exportedValue } from "../../components/platform/pulumi/sdk-internals.ts";
import type { PulumiProject, StackContent } from "../engine/project.ts";

/** The cleanup is stored before any VM is made. Its inputs are those of the last `up`, even if that changed nothing. */
const CLEANUP = "LibvirtCluster$pulumi-nodejs:dynamic/shiftyard:HypervisorCleanup::";

const nodeDefinition = z.object({
  member: z.object({ cluster: z.string(), role: z.enum(["master", "worker"]) }),
  build: z.object({ hostname: z.string() }),
});

export function hasLibvirtCluster({ resources }: StackContent): boolean {
  return resources.some(({ urn }) => urn.includes(CLEANUP));
}

export async function nodesOfStack(
  project: PulumiProject,
  { resources }: StackContent,
): Promise<NodesStatus> {
  const { readNodesStatus } = await import("../../components/libvirt-cluster/contract.ts");
  const definitions = resources.flatMap(
    ({ inputs }) => nodeDefinition.safeParse(exportedValue(inputs?.definition)).data ?? [],
  );
  const found: NodesStatus = { nodes: [], notes: [] };
  for (const { inputs } of resources.filter(({ urn }) => urn.includes(CLEANUP))) {
    const access = exportedValue(inputs?.access) as ClusterAccess;
    const stored = definitions
      .filter(({ member }) => member.cluster === access.cluster)
      .map(({ member, build }): StoredNode => ({ hostname: build.hostname, role: member.role }));
    const { nodes, notes } = await readNodesStatus(inProject(project, access), stored);
    found.nodes.push(...nodes);
    found.notes.push(...notes);
  }
  return found;
}

/** The stored paths are relative to the project, and this process may run elsewhere. */
function inProject(project: PulumiProject, { api, ...access }: ClusterAccess): ClusterAccess {
  const { kubeconfigFile, knownHostsFile, identityFile, jump } = api;
  return {
    ...access,
    api: {
      ...api,
      kubeconfigFile: project.path(kubeconfigFile),
      knownHostsFile: project.path(knownHostsFile),
      identityFile: identityFile && project.path(identityFile),
      jump: jump && { ...jump, identityFile: jump.identityFile && project.path(jump.identityFile) },
    },
  };
}
