import { Finding } from "../platform/findings.ts";
import { gib } from "../platform/text.ts";
import type { HostCapabilities, OtherDomain } from "./read-host.ts";

const MIB = 2 ** 20;

export interface MemoryNeed {
  mib: number;
  /** Starts a message, up to the amount: `bootstrapVm.memoryGiB: the VM needs`. */
  subject: string;
  /** What to do if the hypervisor has less. Unset if that is allowed. */
  fix: string | undefined;
}

/** Compares what some VMs need with the hypervisor's memory, and with what its other guests leave. */
export function checkMemory(
  { mib, subject, fix }: MemoryNeed,
  { memoryMiB }: HostCapabilities,
  otherDomains: readonly OtherDomain[] = [],
): Finding[] {
  if (!memoryMiB) return [];
  const facts = `${subject} ${gib(mib * MIB)} of memory, and the hypervisor has ${gib(memoryMiB * MIB)}`;
  if (mib > memoryMiB) return [fix ? Finding.error(`${facts}. ${fix}`) : Finding.warning(`${facts}.`)];
  const taken = otherDomains.reduce((sum, domain) => sum + (domain.runningMiB ?? 0), 0);
  return mib + taken > memoryMiB
    ? [Finding.warning(`${facts}, of which other running domains may take ${gib(taken * MIB)}.`)]
    : [];
}
