import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { guestImage } from "../hypervisor/guest-image.ts";
import { type Hypervisor, NETWORK } from "../hypervisor/hypervisor.ts";
import { bootstrapIgnition } from "../hypervisor/installer.ts";
import type { Project } from "../project.ts";
import { generateKey } from "../sshd.ts";

/** Writes the installer's files into a project, and gives a `bootstrapVm` section that uses them. */
export async function prepareBootstrap(
  hypervisor: Hypervisor,
  project: Project,
): Promise<Record<string, unknown>> {
  const publicKey = await generateKey(join(project.dir, "keys/core"));
  project.write("install/bootstrap.ign", bootstrapIgnition(publicKey), 0o600);
  copyFileSync(await guestImage(), join(project.dir, "install/guest.qcow2"));
  copyFileSync(hypervisor.jump.identityFile, join(project.dir, "keys/hypervisor"));
  project.env.LIBVIRT_DEFAULT_URI = hypervisor.uri;
  return {
    libvirtUri: hypervisor.uri,
    image: { file: "install/guest.qcow2" },
    ignitionFile: "install/bootstrap.ign",
    identityFile: "keys/core",
    network: { name: NETWORK.name },
    hostname: "bootstrap.sandbox.example.com",
    ipAddress: "198.18.2.31",
    jumpHost: { ...hypervisor.jump, identityFile: "keys/hypervisor" },
    // Emulation works on every host, nested virtualization does not.
    domainType: "qemu",
    vcpus: 1,
    memoryGiB: 0.5,
    diskGiB: 1,
  };
}
