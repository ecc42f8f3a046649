// Reads the hypervisor, the local files and the installation. It runs in preview too, and changes nothing.
import {
  DISK_GONE,
  hasLostDisk,
  type OwnedObjects,
  readOwnedObjects,
} from "../../libvirt/domains/read-vm.ts";
import type { Architecture, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import { imageVolume, type StackIdentity } from "../../libvirt/names.ts";
import { type HostCapabilities, type Pool, readHost, readPool } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { uploadedImageBytes } from "../../libvirt/volumes.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { collectError, type Finding, messagesAt } from "../../platform/findings.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { changedKeys, defineVm } from "./desired-vm.ts";
import type { Installation } from "./installation.ts";
import { checkLocalFiles, type LocalFiles, readLocalFiles } from "./local-files.ts";
import { readInstallation } from "./read-installation.ts";

export interface CurrentState {
  host: HostCapabilities;
  pool: Pool | undefined;
  owned: OwnedObjects;
  files: LocalFiles;
  /** The VM that the config describes, with what only the hypervisor and the files can tell filled in. */
  desired: VmDefinition;
  /** The virtual size of the image, if the hypervisor has it already. */
  uploadedBytes: number | undefined;
  /** Why the existing VM cannot be kept. */
  rebuildReasons: string[];
  installation: Installation;
  knownHostsFile: string;
}

export interface ReadOptions {
  host: HostCapabilities;
  knownHostsFile: string;
  /** Told of a step that can take a while. */
  onStatus?: (status: string) => void;
}

/** How long to wait for an answer from a VM that is about to be removed, since it may still be booting. */
const BOOT_SECONDS = 90;

/** If the hypervisor cannot be reached, the error also lists what is wrong with the local files. */
export async function connect(spec: Spec): Promise<HostCapabilities> {
  const findings: Finding[] = [];
  const host = await collectError(findings, () => readHost(new Virsh(spec.libvirtUri)));
  if (host) return host;
  const lines = [`${PLACE}.libvirtUri: ${findings[0]?.message}`];
  if (spec.retired) {
    lines.push(`If the VM was retired already, remove the ${PLACE} section instead.`);
  } else {
    const files = await readLocalFiles(spec, spec.architecture ?? "x86_64", undefined);
    const errors = messagesAt("error", await checkLocalFiles(spec, files));
    if (errors.length > 0) lines.push("If the VM is yet to be built, fix these too:", ...errors);
  }
  throw new ShiftyardError(lines.join("\n"));
}

export async function readCurrentState(
  spec: Spec,
  { owner, defaultName }: StackIdentity,
  options: ReadOptions,
): Promise<CurrentState> {
  const { host, knownHostsFile } = options;
  const virsh = new Virsh(spec.libvirtUri);
  const pool = await readPool(virsh, spec.pool);
  const owned = await readOwnedObjects(virsh, owner);
  // The preflight refuses a host of any other architecture.
  const architecture = spec.architecture ?? (host.architecture as Architecture);
  const files = await readLocalFiles(spec, architecture, owned.vm?.metadata.build);
  const name = spec.name ?? defaultName;
  const desired = defineVm(spec, { owner, poolPath: pool?.path ?? "", name, architecture, ...files.digests });
  const { image } = desired.build;
  const uploadedBytes = image
    ? await uploadedImageBytes(virsh, spec.pool, imageVolume(owner, image))
    : undefined;
  const rebuildReasons = whyRebuild(owned, desired, pool);
  const installation = await askInstallation(spec, { owned, files, rebuildReasons }, options);
  return { host, pool, owned, files, desired, uploadedBytes, rebuildReasons, installation, knownHostsFile };
}

function whyRebuild(owned: OwnedObjects, desired: VmDefinition, pool: Pool | undefined): string[] {
  if (!owned.vm) return [];
  const changed = changedKeys(owned.vm.metadata.build, desired.build);
  if (changed.length > 0) return changed.map((key) => `${key} changed`);
  return pool?.active && hasLostDisk(owned.vm, owned.volumes) ? [DISK_GONE] : [];
}

async function askInstallation(
  spec: Spec,
  {
    owned: { vm },
    files: { ignition },
    rebuildReasons,
  }: Pick<CurrentState, "owned" | "files" | "rebuildReasons">,
  { knownHostsFile, onStatus }: ReadOptions,
): Promise<Installation> {
  if (!vm && spec.retired) return { phase: "noMasters" };
  if (vm?.state === "running") onStatus?.("asking the guest how far the installation is");
  const needsAnswer = (spec.retired || rebuildReasons.length > 0) && !spec.force;
  const timeoutSeconds = needsAnswer ? Math.min(BOOT_SECONDS, spec.readiness.sshTimeoutSeconds) : 0;
  return readInstallation(vm, { login: { ...spec, knownHostsFile }, ignition, timeoutSeconds });
}
