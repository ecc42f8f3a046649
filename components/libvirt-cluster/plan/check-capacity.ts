// Whether the hypervisor has room for the whole cluster.
import { checkMemory } from "../../libvirt/check-memory.ts";
import type { ImageSizes } from "../../libvirt/image/read.ts";
import type { OtherDomain } from "../../libvirt/read-host.ts";
import { Finding } from "../../platform/findings.ts";
import { count, gib, someOf } from "../../platform/text.ts";
import { MINIMUM_SIZES, PLACE, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import type { PlannedVm } from "./decisions.ts";
import { type Plan, vmsOf } from "./plan.ts";

const GIB = 2 ** 30;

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

/** `image.packedBytes` is what has yet to be uploaded. */
export function checkDisks(
  { pool: name }: Spec,
  { pool }: CurrentState,
  plan: Plan,
  image: ImageSizes | undefined,
): Finding[] {
  const built = vmsOf(plan)
    .filter(({ action }) => action === "build")
    .map(({ host }) => host);
  const findings = built
    .filter(({ diskGiB }) => image && diskGiB * GIB < image.virtualBytes)
    .map(({ place, diskGiB }) =>
      Finding.error(
        `${place}.diskGiB: ${diskGiB} is smaller than the image (${gib(image?.virtualBytes ?? 0)}). The installer asks for 100.`,
      ),
    );
  if (!pool?.active || built.length === 0) return findings;
  if (pool.freeBytes === undefined)
    return [
      ...findings,
      Finding.note(`The pool ${name} does not report its free space, so that was not checked.`),
    ];
  const needed = image?.packedBytes ?? 0;
  const totalGiB = sum(built.flatMap(({ diskGiB, extraDisksGiB }) => [diskGiB, ...extraDisksGiB]));
  const free = `${PLACE}.pool: ${name} has ${gib(pool.freeBytes)} free`;
  if (pool.freeBytes <= needed)
    findings.push(
      Finding.error(
        `${free}, and the image alone needs more than ${gib(needed)}. Make room, or use another pool.`,
      ),
    );
  else if (pool.freeBytes < needed + totalGiB * GIB)
    findings.push(
      Finding.warning(
        `${free}, and the thin disks of ${count(built.length, "new VM")} may grow to ${totalGiB} GiB.`,
      ),
    );
  return findings;
}

export function checkMinimumSizes(plan: Plan): Finding[] {
  const small = vmsOf(plan).flatMap(({ action, host }) => {
    const minimum = MINIMUM_SIZES[host.role];
    const keys = (["vcpus", "memoryGiB", "diskGiB"] as const).filter((key) => host[key] < minimum[key]);
    const text = keys.map((key) => `${key} ${host[key]} < ${minimum[key]}`).join(", ");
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

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, n) => total + n, 0);
}
