// Finds what would make the plan fail, before anything changes. A VM that is kept as it is needs few checks.
import { once } from "node:events";
import { connect } from "node:net";
import { checkHypervisor } from "../../libvirt/check-hypervisor.ts";
import { checkMemory } from "../../libvirt/check-memory.ts";
import { hasVolume } from "../../libvirt/domains/read-vm.ts";
import { type ImageSizes, inspectImage, verifyFile } from "../../libvirt/image/read.ts";
import { checkClock } from "../../libvirt/ignition/checks.ts";
import { checkInstallConfig } from "../../libvirt/ignition/install-config.ts";
import { imagesToKeep } from "../../libvirt/disks/remove.ts";
import { checkHeldDisks } from "../../libvirt/lifecycle/checks.ts";
import { isImageVolume } from "../../libvirt/names.ts";
import { readHostInventory } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { collectError, Finding } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { STAGES_AFTER_MASTERS } from "../readiness/stages.ts";
import { checkSizes } from "./check-sizes.ts";
import type { CurrentState } from "./current-state.ts";
import { checkLocalFiles } from "./local-files.ts";
import type { KeptVm, Plan } from "./plan.ts";

export async function checkPlan(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  const findings = [...plan.findings];
  if (spec.force)
    findings.unshift(Finding.warning("force is set, so nothing guards the VM. Unset it after this run."));
  if (plan.kept) findings.push(...(await checkKeptVm(spec, current, plan.kept)));
  if (plan.action === "build") findings.push(...(await checkNewVm(spec, current)));
  if (plan.removed) {
    const owners = [plan.desired.owner];
    const [built, removed] = plan.action === "build" ? [owners, []] : [[], owners];
    findings.push(...(await checkHeldDisks(spec.libvirtUri, { built, removed })));
  }
  findings.push(...(await checkAgent(spec, plan)), ...(await checkOldImages(spec, current, plan)));
  // Several checks pass on the same finding about an unreadable file.
  return [...new Set(findings)];
}

async function checkNewVm(spec: Spec, current: CurrentState): Promise<Finding[]> {
  const { desired, pool, files } = current;
  const { architecture, ipAddress } = desired.build;
  const ranges = ipAddress ? [{ place: `${PLACE}.ipAddress`, range: ipAddress }] : [];
  const [hypervisor, image, local, clock] = await Promise.all([
    checkHost(spec, current),
    checkImage(current),
    checkLocalFiles(spec, files),
    files.ignition ? checkClock(files.ignition, spec.libvirtUri, PLACE) : [],
  ]);
  return [
    ...hypervisor,
    ...image.findings,
    ...checkSizes(desired, image.sizes, pool),
    ...local,
    ...clock,
    ...checkInstallConfig(files.ignition, { architecture, ranges }),
    ...notesBeforeWait(spec),
  ];
}

async function checkKeptVm(spec: Spec, current: CurrentState, { vm, drift }: KeptVm): Promise<Finding[]> {
  const { owned, desired, files } = current;
  const findings = [...(await checkImage(current)).findings, ...files.findingsIfKept];
  if (drift.length === 0) return findings;
  const later =
    vm.state === "running" ? " It is not restarted, so new hardware applies from its next start." : "";
  findings.push(
    Finding.note(`To repair on ${desired.build.name}: ${drift.join("; ")}.${later}`),
    ...(await checkHost(spec, current)),
  );
  const { ignition } = desired.paths;
  if (ignition && !hasVolume(owned, ignition) && !files.ignition) findings.push(...files.readErrors);
  return findings;
}

async function checkHost(
  { libvirtUri }: Spec,
  { host, pool, owned, desired }: CurrentState,
): Promise<Finding[]> {
  const inventory = await readHostInventory(new Virsh(libvirtUri), desired.owner, desired.build.network);
  const ownReservation = owned.vm?.metadata.reservation;
  // A VM that runs has got its memory, from swap if need be.
  const isRunning = owned.vm?.state === "running" && sameJson(owned.vm.metadata.build, desired.build);
  // Swap may cover this much, as for the default 16 GiB on a host that has just under that.
  const mayFit = desired.hardware.memoryMiB <= 2 * host.memoryMiB;
  const memory = {
    mib: desired.hardware.memoryMiB,
    subject: `${PLACE}.memoryGiB: the VM needs`,
    fix: isRunning || mayFit ? undefined : "Use less, or another hypervisor.",
  };
  return [
    ...checkHypervisor(desired, { ...inventory, host, pool, ownReservation }, PLACE),
    ...checkMemory(memory, host, inventory.otherDomains),
  ];
}

/** The Command plugin fails on a dead agent, even when it is given a key. */
async function checkAgent({ readiness }: Spec, { action }: Plan): Promise<Finding[]> {
  const path = process.env.SSH_AUTH_SOCK;
  if (!path || action === "none" || readiness.commands.length === 0) return [];
  const socket = connect({ path });
  const isAlive = await once(socket, "connect").then(Boolean, () => false);
  socket.destroy();
  const message = `${PLACE}.readiness.commands cannot run, since no SSH agent answers at SSH_AUTH_SOCK (${path}). Unset it, or start an agent.`;
  return isAlive ? [] : [action === "build" ? Finding.error(message) : Finding.warning(message)];
}

async function checkOldImages(
  { libvirtUri }: Spec,
  { owned, desired: { owner, paths } }: CurrentState,
  { action }: Plan,
): Promise<Finding[]> {
  const old = owned.volumes.filter(
    ({ name, path }) => isImageVolume(owner, name) && (action === "none" || path !== paths.image),
  );
  const leaving = owned.volumes.map(({ path }) => path);
  return (await imagesToKeep(new Virsh(libvirtUri), old, leaving)).map(Finding.note);
}

/** Unless the hypervisor has the image already, checks that it can be uploaded. */
async function checkImage({
  desired,
  uploadedBytes,
  files,
}: CurrentState): Promise<{ findings: Finding[]; sizes?: ImageSizes | undefined }> {
  if (!desired.build.image) return { findings: [] };
  if (uploadedBytes !== undefined) return { findings: [], sizes: { virtualBytes: uploadedBytes } };
  const { image } = files;
  if (!image) return { findings: files.readErrors };
  const findings: Finding[] = [];
  const sizes = await collectError(findings, () => inspectImage(image, `${PLACE}.image`));
  if (sizes) await collectError(findings, () => verifyFile(image, `${PLACE}.image`));
  return { findings, sizes };
}

/** What someone who is about to wait for a new VM should know. */
function notesBeforeWait(spec: Spec): Finding[] {
  const { image, prefixLength, timeZone, behindVpn, jumpHost, readiness } = spec;
  const unset = [!spec.gateway && "gateway", spec.dns.length === 0 && "dns"].filter(Boolean).join(" or ");
  return [
    prefixLength &&
      !image.networkBoot &&
      unset &&
      Finding.warning(
        `${PLACE}: the static address has no ${unset}, so the guest probably cannot pull the release image, and will try for ever. Set what is missing, or remove netmask to use DHCP.`,
      ),
    image.networkBoot &&
      (prefixLength || timeZone) &&
      Finding.note(
        "With networkBoot, the guest gets its config from your PXE server. Shiftyard does not set its address, name servers or time zone.",
      ),
    behindVpn &&
      !jumpHost &&
      Finding.warning(
        "vm_svc_add_interface is set, so the guest is probably not reachable from here. Start your VPN to the services VM, or set jumpHost.",
      ),
    STAGES_AFTER_MASTERS.includes(readiness.stage) &&
      Finding.warning(
        `${PLACE}.readiness.stage: ${readiness.stage} needs running masters, so they must not wait for this VM to be ready.`,
      ),
  ].filter((finding) => typeof finding === "object");
}
