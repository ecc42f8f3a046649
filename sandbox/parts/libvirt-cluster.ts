import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { installFiles, type InstallOptions } from "../hypervisor/cluster-files.ts";
import { ControlPlane } from "../hypervisor/control-plane.ts";
import { guestImage } from "../hypervisor/guest-image.ts";
import { type Hypervisor, startHypervisor } from "../hypervisor/hypervisor.ts";
import type { Project } from "../project.ts";
import type { Site } from "../site.ts";
import { generateKey } from "../sshd.ts";

export interface ClusterPart {
  hypervisor: Hypervisor;
  controlPlane: ControlPlane;
  /** The project's `libvirtCluster` section: three masters and a worker. */
  config: Record<string, unknown>;
}

/** Starts the control plane that the guests join, and a hypervisor if none is given. Writes the installer's files. */
export async function startClusterPart(
  site: Site,
  project: Project,
  given?: Hypervisor,
): Promise<ClusterPart> {
  const hypervisor = given ?? (await startHypervisor(site));
  const controlPlane = await ControlPlane.start(site);
  await controlPlane.serveTo(hypervisor);
  const { pki, cluster } = controlPlane;
  const tokens = {
    adminToken: cluster.adminToken,
    bootstrapperToken: await controlPlane.bootstrapperToken(),
  };
  const config = await prepareCluster(hypervisor, project, { pki, ...tokens });
  // The installer's kubeconfig names a host that only the guests' network knows.
  copyFileSync(cluster.kubeconfig, join(project.dir, "lab.kubeconfig"));
  void controlPlane
    .playOperators(3, 1)
    .catch((error: unknown) => site.signal.aborted || console.error(error));
  return { hypervisor, controlPlane, config };
}

export async function prepareCluster(
  hypervisor: Hypervisor,
  project: Project,
  options: Omit<InstallOptions, "publicKey">,
): Promise<Record<string, unknown>> {
  const publicKey = await generateKey(join(project.dir, "cluster/keys/core"));
  for (const [path, text] of Object.entries(installFiles({ ...options, publicKey })))
    project.write(`cluster/${path}`, text, 0o600);
  copyFileSync(await guestImage(), join(project.dir, "cluster/guest.qcow2"));
  copyFileSync(hypervisor.jump.identityFile, join(project.dir, "cluster/keys/hypervisor"));
  project.env.LIBVIRT_DEFAULT_URI = hypervisor.uri;
  const sizes = { vcpus: 1, memoryGiB: 0.25, diskGiB: 1 };
  return {
    libvirtUri: hypervisor.uri,
    installDir: "cluster",
    image: { file: "cluster/guest.qcow2" },
    identityFile: "cluster/keys/core",
    network: { create: "203.0.113.0/24" },
    jumpHost: { ...hypervisor.jump, identityFile: "cluster/keys/hypervisor" },
    // Emulation works on every host, nested virtualization does not.
    domainType: "qemu",
    bootstrap: sizes,
    masters: { count: 3, ...sizes },
    workers: { count: 1, ...sizes, extraDisksGiB: [1] },
  };
}
