// The checks that each action calls for. A VM that is kept as it is needs next to none.
import type { Facts } from "./facts.ts";
import { collectError, Finding } from "../platform/findings.ts";
import { type ImageFacts, type ImageSource, inspectImage, verifyFile } from "./image-stream.ts";
import { holds, type LiveVm } from "./live-vm.ts";
import { checkLocalFiles } from "./local-files.ts";
import { imageVolume } from "./names.ts";
import { checkHypervisor, checkSizes } from "./preflight.ts";
import { PLACE, type Spec } from "./config/resolve.ts";
import { STAGES_AFTER_MASTERS } from "./stages.ts";
import { readSurroundings } from "./survey.ts";
import { uploadedImageBytes } from "./volumes.ts";

/** The VM to keep, and what is amiss with it. */
export interface KeptVm {
  vm: LiveVm;
  drift: string[];
}

interface Checked {
  findings: Finding[];
  /** Set if the hypervisor lacks the image. */
  upload?: ImageSource;
}

export async function checkBuilding(facts: Facts): Promise<Checked> {
  const { spec, machine, pool, files } = facts;
  const [hypervisor, { image, upload, findings }, local] = await Promise.all([
    preflight(facts),
    locateImage(facts),
    checkLocalFiles(spec, files),
  ]);
  return {
    upload,
    findings: [...hypervisor, ...findings, ...checkSizes(machine, image, pool), ...local, ...remarks(spec)],
  };
}

export async function checkKeeping(facts: Facts, { vm, drift }: KeptVm): Promise<Checked> {
  const {
    holdings,
    machine: { build, paths },
    files,
  } = facts;
  const { upload, findings } = await locateImage(facts);
  findings.push(...files.ifKept);
  if (drift.length > 0) {
    const later =
      vm.state === "running" ? " It is not restarted, so new hardware applies from its next start." : "";
    findings.push(
      Finding.note(`To put right on ${build.name}: ${drift.join("; ")}.${later}`),
      ...(await preflight(facts)),
    );
    if (paths.ignition && !holds(holdings, paths.ignition) && !files.ignition)
      findings.push(...files.unreadable);
  }
  return { upload, findings };
}

async function preflight({ virsh, host, pool, holdings, machine }: Facts): Promise<Finding[]> {
  const surroundings = await readSurroundings(virsh, machine.owner, machine.build.network);
  return checkHypervisor(machine, {
    ...surroundings,
    host,
    pool,
    ownReservation: holdings.vm?.stamp.reservation,
  });
}

/** Finds the image on the hypervisor, or else checks that it can be uploaded. */
async function locateImage({
  virsh,
  machine: { owner, build },
  files,
}: Facts): Promise<Checked & { image?: ImageFacts | undefined }> {
  if (!build.image) return { findings: [] };
  const virtualBytes = await uploadedImageBytes(virsh, build.pool, imageVolume(owner, build.image));
  if (virtualBytes !== undefined) return { findings: [], image: { virtualBytes } };
  const upload = files.image;
  if (!upload) return { findings: [...files.unreadable] };
  const findings: Finding[] = [];
  const image = await collectError(findings, () => inspectImage(upload));
  if (image) await collectError(findings, () => verifyFile(upload));
  return { findings, image, upload };
}

/** What someone who is about to wait for a new VM should know. */
function remarks({ image, prefixLength, timeZone, behindVpn, jumpHost, readiness }: Spec): Finding[] {
  return [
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
