// `up --replace` deletes a VM that the plan has chosen to keep, so preflight has checked nothing for it.
import { checkDiskSize } from "../../libvirt/check-sizes.ts";
import { configFor } from "../../libvirt/domains/vm-actions.ts";
import type { VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import { checkIgnition } from "../../libvirt/ignition/checks.ts";
import { readIgnition } from "../../libvirt/ignition/file.ts";
import { imageVolume } from "../../libvirt/names.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { uploadedImageBytes } from "../../libvirt/volumes.ts";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { failOnErrors } from "../../platform/findings.ts";
import { type ClusterAnswer, nodeNamesIn } from "../api/read-cluster.ts";
import { isReady } from "../api/status.ts";
import { PLACE } from "../config/resolve.ts";
import { FILES_PLACE, isOfInstallation, pointerOrigin } from "../plan/install-files.ts";
import { joinState, type Member, readMembers } from "./members.ts";
import { askRunning, type ClusterAccess } from "./remove.ts";

/** Refuses if a new VM could not boot from the file and the image, or if etcd cannot spare the old one. */
export async function requireReplaceable(
  access: ClusterAccess,
  definition: VmDefinition,
  ignitionFile: string,
): Promise<void> {
  const members = await readMembers(new Virsh(access.libvirtUri), access.cluster);
  const vm = members.find(({ metadata }) => metadata.owner === definition.owner);
  if (!vm) return;
  requireUsableIgnition(vm, definition, ignitionFile);
  await requireUsableImage(access, vm, definition);
  if (vm.member.role !== "master") return;
  // The first address is the bootstrap VM's. The VMs are not counted, as this run may just have deleted one.
  const masterCount = access.api.addresses.length - 1;
  failOn(quorumErrors(vm, members, masterCount, await askRunning(access.api, members)));
}

export function quorumErrors(
  leaving: Member,
  members: readonly Member[],
  masterCount: number,
  { view }: ClusterAnswer,
): string[] {
  if (joinState(leaving, view && nodeNamesIn(view)) === "no") return [];
  const ready = view && nodeNamesIn({ nodes: view.nodes.filter(isReady) });
  const works = ({ state, member, metadata }: Member) =>
    state === "running" && (ready ? ready.has(metadata.build.hostname ?? "") : member.joined);
  const staying = members.filter((vm) => vm !== leaving && vm.member.role === "master" && works(vm)).length;
  if (2 * staying > masterCount) return [];
  return [
    `${PLACE}.masters: without ${leaving.metadata.build.name}, ${staying} of the ${masterCount} masters would work, and etcd would have no quorum. Replace one at a time, while the others run and are Ready.`,
  ];
}

function requireUsableIgnition({ member }: Member, definition: VmDefinition, path: string): void {
  configFor(definition, { path, place: FILES_PLACE });
  const file = readIgnition(path, FILES_PLACE);
  if (member.role === "bootstrap") return failOnErrors(checkIgnition(file, undefined, PLACE, Date.now()));
  if (isOfInstallation(pointerOrigin(file, member.role), member)) return;
  throw new ShiftyardError(
    `${file.source} is not of the installation that ${definition.build.name} belongs to, so a new VM could not join. Restore that one's file.`,
  );
}

async function requireUsableImage(
  { libvirtUri, cluster }: ClusterAccess,
  { member }: Member,
  { build: { name, pool, image, diskGiB } }: VmDefinition,
): Promise<void> {
  if (!image) return;
  const virtualBytes = await uploadedImageBytes(new Virsh(libvirtUri), pool, imageVolume(cluster, image));
  if (virtualBytes === undefined) {
    throw new ShiftyardError(
      `${PLACE}.image is not in the pool ${pool}, so ${name} could not be built again. Run \`pulumi up --refresh\` first.`,
    );
  }
  const section = member.role === "bootstrap" ? "bootstrap" : `${member.role}s`;
  failOnErrors(checkDiskSize(diskGiB, { virtualBytes }, `${PLACE}.${section}`));
}
