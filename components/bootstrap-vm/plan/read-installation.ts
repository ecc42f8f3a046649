import { type LiveVm, neverRan } from "../../libvirt/domains/read-vm.ts";
import type { IgnitionFile } from "../../libvirt/ignition/file.ts";
import { type GuestLogin, guestSshTarget } from "../readiness/ssh-target.ts";
import { askCluster, askGuest, type Installation } from "./installation.ts";

export interface Sources {
  login: (GuestLogin & { knownHostsFile: string }) | undefined;
  ignition: IgnitionFile | undefined;
  /** How long to wait for a guest that may still be booting. */
  timeoutSeconds: number;
}

/** Asks the guest, or else the cluster. */
export async function readInstallation(
  vm: LiveVm | undefined,
  { login, ignition, timeoutSeconds }: Sources,
): Promise<Installation> {
  if (vm && neverRan(vm)) return { phase: "noMasters" };
  const answer: Installation =
    login && vm?.state === "running"
      ? await askGuest(guestSshTarget(login, vm.metadata, login.knownHostsFile), timeoutSeconds)
      : { phase: "unknown", why: `the VM is ${vm?.state ?? "gone"}` };
  // A new Ignition file belongs to another cluster, which cannot say whether this VM is needed.
  const sameCluster = ignition && (!vm || vm.metadata.build.ignition === ignition.sha256);
  const fromCluster = answer.phase === "unknown" && sameCluster && (await askCluster(ignition));
  return { ...answer, ...fromCluster };
}
