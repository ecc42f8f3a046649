// What each child resource is given, as plain values.
import { domainUuid } from "../../libvirt/names.ts";
import type { Spec } from "../config/resolve.ts";
import type { Plan } from "../plan/plan.ts";
import type { ReadyInput } from "../readiness/probe.ts";
import { guestSshTarget } from "../readiness/ssh-target.ts";
import type { BootstrapCleanup } from "./cleanup-provider.ts";
import { BOOTSTRAP_VM, type BootstrapAccess } from "./vm-kind.ts";
import type { DomainProps, Repair } from "../../libvirt/lifecycle/kind.ts";
import type { RemovalProps } from "../../libvirt/lifecycle/removal.ts";
import type { Deletion } from "../../platform/run-report.ts";
import type { BaseImageProps } from "../../libvirt/image/provider.ts";

export function cleanupProps({ access, desired, kept }: Plan): BootstrapCleanup {
  const origin = BOOTSTRAP_VM.originOf(kept?.vm.metadata ?? desired);
  return { access, owners: [desired.owner], origins: [origin], image: desired.paths.image };
}

/** Undefined for a network boot. */
export function imageProps(
  { libvirtUri }: Spec,
  { desired: { owner, build }, upload }: Plan,
): BaseImageProps | undefined {
  return build.image ? { libvirtUri, owner, pool: build.pool, sha256: build.image, upload } : undefined;
}

export function domainProps({ access, desired: definition, kept }: Plan): DomainProps<BootstrapAccess> {
  const repairs = (kept?.drift ?? []).map((text): Repair => ({ kind: "define", text }));
  if (kept && !access.complete && kept.vm.state !== "running")
    repairs.push({ kind: "start", text: "start it" });
  const { ignitionFile } = access;
  return {
    access,
    definition,
    ignitionFile,
    action: kept ? "keep" : "build",
    instance: kept?.vm.metadata.instance,
    repairs,
  };
}

/** Needed only to retire the VM by force, since the engine deletes a resource under the settings that it has stored. */
export function removalProps({ access, action, removed }: Plan): RemovalProps<BootstrapAccess> | undefined {
  if (action !== "none" || !access.force) return undefined;
  return { access, remove: removed?.instance ? [{ instance: removed.instance }] : [] };
}

/** `resource` is the name of the domain's resource. */
export function deletions({ action, removed }: Plan, resource: string): Deletion[] {
  if (!removed) return [];
  return [
    { action: action === "build" ? "replace" : "delete", kind: "Domain", name: removed.name, resource },
  ];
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
