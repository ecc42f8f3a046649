// What each child resource is given, as plain values.
import { domainUuid } from "../../libvirt/names.ts";
import type { Spec } from "../config/resolve.ts";
import type { Plan } from "../plan/plan.ts";
import type { ReadyInput } from "../readiness/probe.ts";
import { guestSshTarget } from "../readiness/ssh-target.ts";
import type { HypervisorCleanup } from "./cleanup-provider.ts";
import type { DomainProps } from "./domain-provider.ts";
import type { BaseImageProps } from "../../libvirt/image/provider.ts";

export function cleanupProps({ libvirtUri }: Spec, { desired: { owner, paths } }: Plan): HypervisorCleanup {
  return { libvirtUri, owner, image: paths.image, serialLog: paths.serialLog };
}

/** Undefined for a network boot. */
export function imageProps(
  { libvirtUri }: Spec,
  { desired: { owner, build }, upload }: Plan,
): BaseImageProps | undefined {
  return build.image ? { libvirtUri, owner, pool: build.pool, sha256: build.image, upload } : undefined;
}

export function domainProps(
  { libvirtUri, ignitionFile }: Spec,
  { desired, kept, complete }: Plan,
): DomainProps {
  const shouldRun = !(kept && complete);
  return {
    ...desired,
    libvirtUri,
    ignitionFile,
    shouldRun,
    instance: kept?.vm.metadata.instance,
    mend: kept?.drift.length ? kept.drift : undefined,
    start: (kept && shouldRun && kept.vm.state !== "running") || undefined,
  };
}

export function readyInput(
  spec: Spec,
  { desired: { owner, build, paths } }: Plan,
  instance: string,
  knownHostsFile: string,
): ReadyInput {
  const { commands, ...readiness } = spec.readiness;
  return {
    ...readiness,
    name: build.name,
    libvirtUri: spec.libvirtUri,
    uuid: domainUuid(owner),
    serialLog: paths.serialLog,
    target: guestSshTarget(spec, { instance, build }, knownHostsFile),
  };
}
