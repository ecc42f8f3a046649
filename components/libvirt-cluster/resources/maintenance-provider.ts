// What follows once the VMs are as the config has them: what a killed run has left, restarts, and the cluster's shutdown.
import { Virsh } from "../../libvirt/virsh.ts";
import { ifStatus } from "../../platform/kube/transport.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { NODES, withClusterApi } from "../api/cluster-api.ts";
import { uncordon } from "../maintenance/cordon.ts";
import { restartNode, type RestartSettings } from "../maintenance/restart.ts";
import { shutDownCluster } from "../maintenance/shutdown.ts";
import { runningOnly } from "../vms/guard.ts";
import { readMembers } from "../vms/members.ts";

export interface MaintenanceProps extends RestartSettings {
  /** The Nodes that may have a cordon of Shiftyard's. */
  uncordon: string[];
  deleteNodes: string[];
  /** The instances of VMs, in the order of their restarts. */
  restart: string[];
  /** The instances of VMs. */
  shutDown: string[];
}

/** Rises with each run that has any of that to do. */
interface Revision {
  revision: number;
}

export default defineProvider<MaintenanceProps, MaintenanceProps & Revision, Revision>({
  check(given, old) {
    const hasWork = [given.uncordon, given.deleteNodes, given.restart, given.shutDown].some(
      (list) => list.length > 0,
    );
    return { ...given, revision: nextRevision(old?.revision, hasWork) };
  },
  diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
  create: async (inputs) => ({ id: inputs.access.cluster, outputs: await maintain(inputs) }),
  update: (_id, _old, inputs) => maintain(inputs),
});

async function maintain(props: MaintenanceProps & Revision): Promise<Revision> {
  const { access, shutDown, revision } = props;
  const virsh = new Virsh(access.libvirtUri);
  if (props.uncordon.length + props.deleteNodes.length > 0) {
    const servers = runningOnly(access.api, await readMembers(virsh, access.cluster));
    await withClusterApi(servers, async (api) => {
      await uncordon(api, props.uncordon);
      for (const name of props.deleteNodes) await api.delete(NODES, name).catch(ifStatus([404], undefined));
    });
  }
  for (const instance of props.restart) await restartNode(props, instance);
  if (shutDown.length > 0) {
    const members = await readMembers(virsh, access.cluster);
    const vms = members.filter(({ metadata }) => shutDown.includes(metadata.instance));
    await shutDownCluster(virsh, vms, props.shutdownTimeoutSeconds);
  }
  return { revision };
}
