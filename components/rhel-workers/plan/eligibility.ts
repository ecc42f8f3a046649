// What RHEL asks of a source, beyond what every clone does.
import {
  architectureOf,
  whyNotClonable,
  whyNotClonedByDefault,
} from "../../machine-api/clones/eligibility.ts";
import type { MachineSet } from "../../machine-api/objects.ts";
import { isRootDevice } from "../../machine-api/clones/overrides.ts";
import type { Spec } from "../config/resolve.ts";
import { RHEL_ROOT_DEVICE } from "./image.ts";

/** Why this set cannot be cloned onto the configured AMI, with the fix where there is one. */
export function whyNotRhelSource(set: MachineSet, { ami, rootDisk }: Spec): string | undefined {
  const reason = whyNotClonable(set);
  if (reason) return reason;
  const architecture = architectureOf(set);
  if (architecture !== ami.architecture) {
    return `it is ${architecture}, and rhelWorkers.ami.architecture is ${ami.architecture}`;
  }
  const devices = set.spec.template?.spec.providerSpec.value.blockDevices ?? [];
  const roots = devices.filter((device) => isRootDevice(device, RHEL_ROOT_DEVICE));
  if (roots.length > 1) return "it has several block devices without a name";
  if (roots.length === 0 && !rootDisk.sizeGiB) {
    return "none of its block devices would be RHEL's root disk, and the AMI's own is too small; set rhelWorkers.rootDisk.sizeGiB";
  }
  return undefined;
}

export function whyNotDefaultSource(set: MachineSet): string | undefined {
  const spotReason = "it is spot, and the replacement of a RHEL host does not join by itself";
  return whyNotClonedByDefault(set, spotReason) ?? (set.spec.replicas === 0 ? "it is empty" : undefined);
}
