// How the bootstrap VM is found, guarded and repaired.
import { domainXml } from "../../libvirt/domains/domain-xml.ts";
import { findVm, hasVolume, type LiveVm } from "../../libvirt/domains/read-vm.ts";
import { recordMetadata, restoreIgnition, startVm } from "../../libvirt/domains/vm-actions.ts";
import { readIgnition } from "../../libvirt/ignition/file.ts";
import type { DomainProps, Removal, VmKind } from "../../libvirt/lifecycle/kind.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { listVolumes } from "../../libvirt/volumes.ts";
import { failOn } from "../../platform/errors.ts";
import { collectError } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { PLACE } from "../config/resolve.ts";
import { checkSafeToRemove } from "../plan/decision.ts";
import { readInstallation } from "../plan/read-installation.ts";
import type { GuestLogin } from "../readiness/ssh-target.ts";

/** A stored format. It has the paths of files, and never their content. */
export interface BootstrapAccess {
  libvirtUri: string;
  owner: string;
  force: boolean;
  /** Whether the installation was seen to complete. The VM need not run then. */
  complete: boolean;
  /** The ways to ask whether masters need the VM. The first two releases stored neither. */
  login?: (GuestLogin & { knownHostsFile: string }) | undefined;
  ignitionFile?: string | undefined;
}

const IGNITION_PLACE = `${PLACE}.ignitionFile`;

export const BOOTSTRAP_VM: VmKind<BootstrapAccess, LiveVm> = {
  ignitionPlace: IGNITION_PLACE,
  sizesPlace: () => PLACE,
  ownerOf: ({ owner }) => owner,
  originOf: ({ build }) => build.ignition ?? "",
  accessDiffers: (old, wanted) => !sameJson(withoutKnownHosts(old), withoutKnownHosts(wanted)),
  readVms: async (virsh, { owner }) => [await findVm(virsh, owner)].filter((vm) => vm !== undefined),
  guard,
  repair,
};

/** That file moves when the stack is renamed, and the guest can be asked without it. */
function withoutKnownHosts({ login, ...access }: BootstrapAccess): object {
  return { ...access, login: login && { ...login, knownHostsFile: "" } };
}

async function guard({
  access,
  leaving: [vm],
  replacement,
}: Removal<BootstrapAccess, LiveVm>): Promise<void> {
  const { force, complete, login, ignitionFile } = access;
  if (force || !vm) return;
  const ignition = ignitionFile
    ? await collectError([], () => readIgnition(ignitionFile, IGNITION_PLACE))
    : undefined;
  const installation = await readInstallation(vm, { login, ignition, timeoutSeconds: 0 });
  // `up` has refused in its preflight if nobody answers. `destroy` names the VM, and must get rid of one that never booted.
  if (installation.phase === "unknown" && (complete || !replacement)) return;
  const operation = `${replacement ? "replace" : "remove"} ${vm.metadata.build.name}`;
  const stored = replacement
    ? ""
    : " `pulumi destroy` reads no config, so run `pulumi up` before it to store the setting.";
  failOn(checkSafeToRemove({ installation, force }, operation).map(({ message }) => message + stored));
}

/** Defines the VM anew. A running one is never restarted: new hardware waits for its next start. */
async function repair(
  virsh: Virsh,
  vm: LiveVm,
  { access, definition, ignitionFile }: DomainProps<BootstrapAccess>,
): Promise<void> {
  const { owner, build, paths } = definition;
  const { unstarted, ...metadata } = vm.metadata;
  const uuid = domainUuid(owner);
  if (!access.complete && paths.ignition && !hasVolume({ volumes: await listVolumes(virsh) }, paths.ignition))
    await restoreIgnition(virsh, vm, definition, { path: ignitionFile, place: IGNITION_PLACE });
  if (metadata.reservation) await setReserved(virsh, metadata.reservation, true);
  if (vm.xml.text("name") !== build.name) await virsh.run(["domrename", uuid, build.name]);
  await virsh.run(["define", STDIN], domainXml(definition, metadata, vm.xml));
  if (unstarted) await recordMetadata(virsh, vm, metadata);
  if (!access.complete && vm.state !== "running") await startVm(virsh, uuid, vm.state);
}
