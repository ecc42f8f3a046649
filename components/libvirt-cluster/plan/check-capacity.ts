// Whether the hypervisor has room for the whole cluster.
import { sum } from "../../platform/collections.ts";
import { checkMemory } from "../../libvirt/check-memory.ts";
import { belowMinimum, checkDiskSize, checkPoolSpace } from "../../libvirt/check-sizes.ts";
import type { ImageSizes } from "../../libvirt/image/read.ts";
import type { OtherDomain } from "../../libvirt/read-host.ts";
import { Finding } from "../../platform/findings.ts";
import { someOf } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import type { PlannedVm } from "./decisions.ts";
import { type Plan, vmsOf } from "./plan.ts";

export function checkTotalMemory(
  { overcommitMemory }: Spec,
  { host }: CurrentState,
  plan: Plan,
  otherDomains: readonly OtherDomain[] | undefined,
): Finding[] {
  const vms = vmsOf(plan).filter(({ action }) => action !== "none");
  const grows = ({ action, kept, desired }: PlannedVm) =>
    action === "build" || Number(kept?.xml.text("currentMemory")) / 1024 < desired.hardware.memoryMiB;
  if (!vms.some(grows)) return [];
  const mibOf = (role: string) =>
    sum(vms.filter((vm) => vm.host.role === role).map(({ desired }) => desired.hardware.memoryMiB));
  // The workers are built only once the bootstrap VM is gone.
  const mib = mibOf("master") + Math.max(mibOf("bootstrap"), mibOf("worker"));
  const fix = overcommitMemory
    ? undefined
    : "Use fewer or smaller VMs. If it has the swap for them, set overcommitMemory: true.";
  return checkMemory({ mib, subject: `${PLACE}: the VMs that run together need`, fix }, host, otherDomains);
}

export function checkDisks(
  { pool: name }: Spec,
  { pool }: CurrentState,
  plan: Plan,
  image: ImageSizes | undefined,
): Finding[] {
  const built = vmsOf(plan)
    .filter(({ action }) => action === "build")
    .map(({ host }) => host);
  const vmsGiB = built.map(({ diskGiB, extraDisksGiB }) => diskGiB + sum(extraDisksGiB));
  return [
    ...built.flatMap(({ diskGiB, place }) => checkDiskSize(diskGiB, image, place)),
    ...checkPoolSpace({ name, pool, section: PLACE }, vmsGiB, image),
  ];
}

export function checkMinimumSizes(plan: Plan): Finding[] {
  const small = vmsOf(plan).flatMap(({ action, host }) => {
    const text = belowMinimum(host.role, host);
    return action === "build" && text ? [{ label: host.label, text }] : [];
  });
  return [...Map.groupBy(small, ({ text }) => text)].map(([text, hosts]) =>
    Finding.warning(
      `${PLACE}: below OpenShift's documented minimum: ${text} (${someOf(
        hosts.map(({ label }) => label),
        6,
      )}).`,
    ),
  );
}
