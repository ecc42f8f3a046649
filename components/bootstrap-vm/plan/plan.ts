// Settles what this run does. Pure: current-state.ts does the reading, and preflight.ts the checking.
import { driftOf, hasVolume, type LiveVm } from "../../libvirt/domains/read-vm.ts";
import type { BuildSettings, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { ImageSource } from "../../libvirt/image/read.ts";
import type { Spec } from "../config/resolve.ts";
import type { InternalApi } from "../readiness/internal-api.ts";
import type { BootstrapAccess } from "../resources/vm-kind.ts";
import type { CurrentState } from "./current-state.ts";
import {
  decide,
  type Decision,
  type InstallAttempt,
  type ObservedProgress,
  type Progress,
} from "./decision.ts";
import { changedKeys } from "./desired-vm.ts";

/** The VM to keep, and how it differs from its definition. */
export interface KeptVm {
  vm: LiveVm;
  drift: string[];
  /** What its guest said in this run. */
  internalApi: InternalApi | undefined;
}

export interface Plan extends Decision {
  access: BootstrapAccess;
  desired: VmDefinition;
  /** The VM that goes or is built again. It has no `instance` if only its disk is left. */
  removed: { name: string; instance: string | undefined } | undefined;
  kept: KeptVm | undefined;
  /** Set if the hypervisor lacks the image. */
  upload: ImageSource | undefined;
}

export function makePlan(spec: Spec, current: CurrentState, progress: Progress): Plan {
  const { owned, desired, files, uploadedBytes, rebuildReasons, installation } = current;
  const metadata = owned.vm?.metadata;
  const decision = decide({
    retired: spec.retired,
    force: spec.force,
    wanted: attemptOf(desired.build),
    vm: metadata && {
      name: metadata.build.name,
      instance: metadata.instance,
      attempt: attemptOf(metadata.build),
    },
    rebuildReasons,
    installation,
    progress,
  });
  const vm = decision.action === "keep" ? owned.vm : undefined;
  const { libvirtUri, force, identityFile, jumpHost, ignitionFile } = spec;
  return {
    ...decision,
    access: {
      libvirtUri,
      owner: desired.owner,
      force,
      complete: decision.complete,
      login: { identityFile, jumpHost, knownHostsFile: current.knownHostsFile },
      ignitionFile,
    },
    desired,
    removed:
      !vm && (metadata || hasVolume(owned, desired.paths.disk))
        ? { name: (metadata ?? desired).build.name, instance: metadata?.instance }
        : undefined,
    kept: vm && {
      vm,
      drift: driftOf(owned, desired, !decision.complete),
      internalApi: installation.internalApi,
    },
    upload: decision.action !== "none" && uploadedBytes === undefined ? files.image : undefined,
  };
}

/** What this run saw of the installation, for `foldProgress` to add to what the stack remembers. */
export function observeProgress(
  spec: Spec,
  { owned, desired, files, installation }: CurrentState,
): ObservedProgress {
  const metadata = owned.vm?.metadata;
  // Another stack of the same name has the same owner. Only the same config and Ignition file prove that a VM
  // which the state does not know is this stack's.
  const unproven =
    spec.retired ||
    (spec.ignitionFile && !files.ignition) ||
    (metadata && changedKeys(metadata.build, desired.build).length > 0);
  return {
    hasVm: metadata !== undefined,
    completed: installation.phase === "complete" ? attemptOf(metadata?.build ?? desired.build) : undefined,
    retiredIgnition: spec.retired ? metadata?.build.ignition : undefined,
    stranger: unproven ? metadata?.instance : undefined,
  };
}

function attemptOf({ ignition, generation }: BuildSettings): InstallAttempt {
  return { ignition, generation };
}
