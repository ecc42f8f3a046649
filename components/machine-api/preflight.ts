// The checks that hold for the clones of every component.
import { Finding } from "../platform/findings.ts";
import { type Clone, type ClonePlan, grows } from "./clones/clone.ts";
import { isMigrated } from "./clones/eligibility.ts";
import { isRootDevice, type Overrides } from "./clones/overrides.ts";
import { checkInherited } from "./guard/inherited.ts";
import { joinedNodeErrors } from "./guard/node-loss.ts";
import { nodeProblems, pendingDrains } from "./nodes.ts";
import { type Machine, machinesOf, type MachineTemplate } from "./objects.ts";
import { failureOf } from "./progress.ts";

export function checkClones(
  plan: ClonePlan,
  { machines, inherited = [] }: { machines: readonly Machine[]; inherited?: readonly string[] | undefined },
  spec: { deleteJoined: boolean },
  configPath: string,
): Finding[] {
  const guarded = spec.deleteJoined ? [] : plan.retired;
  return [
    ...checkInherited(plan, inherited, spec, configPath),
    ...plan.clones.flatMap(migrationErrors).map(Finding.error),
    ...guarded.flatMap((set) => joinedNodeErrors(set, machines, configPath)).map(Finding.error),
    ...plan.clones.flatMap((clone) => machineWarnings(clone, machines)).map(Finding.warning),
  ];
}

function migrationErrors({ name, live }: Clone): string[] {
  if (!live || !isMigrated(live)) return [];
  return [
    `MachineSet ${name} has been migrated to Cluster API, which overwrites or refuses changes to it. Set its spec.authoritativeAPI back to MachineAPI, or release it from the stack.`,
  ];
}

/** `template` has the config's changes, and `path` is that of the section with `rootDisk` in it. */
export function rootDiskErrors(
  template: MachineTemplate,
  { rootDisk, rootDeviceName }: Pick<Overrides, "rootDisk" | "rootDeviceName">,
  path: string,
): string[] {
  const devices = template.spec.providerSpec.value.blockDevices ?? [];
  const { volumeType, iops } = devices.find((device) => isRootDevice(device, rootDeviceName))?.ebs ?? {};
  if (rootDisk.type?.startsWith("io") && !iops)
    return [`${path}.rootDisk.type: EC2 needs iops with ${rootDisk.type}. Set rootDisk.iops.`];
  if (rootDisk.iops && (volumeType === "gp2" || volumeType === "standard")) {
    return [
      `${path}.rootDisk.iops: ${rootDisk.iops} has no effect on a ${volumeType} disk. Set rootDisk.type to gp3, io1 or io2.`,
    ];
  }
  return [];
}

function machineWarnings({ live }: Clone, machines: readonly Machine[]): string[] {
  if (!live) return [];
  return [
    ...machinesOf(live, machines).flatMap((machine) => failureOf(machine) ?? []),
    ...nodeProblems(live, machines),
    ...pendingDrains(live, machines),
  ];
}

/** `path` is that of the config section with `tags` in it. */
export function tagWarnings(tags: Record<string, string>, path: string): string[] {
  return "Name" in tags
    ? [
        `${path}.tags.Name: the Machine API ignores this tag, and names each instance after its Machine. Remove it.`,
      ]
    : [];
}

/** The capacity reservation that the source uses, if the clone is about to start instances. */
export function sourceReservationOf(clone: Clone): string | undefined {
  if (clone.live && !grows(clone)) return undefined;
  return clone.record.template.spec.providerSpec.value.capacityReservationId || undefined;
}
