// What a running node gets only when QEMU is started anew. A reboot inside the guest does not do that.
import type { Hardware } from "../../libvirt/domains/vm-definition.ts";
import type { Element } from "../../libvirt/xml.ts";
import type { Member } from "./members.ts";

export type Sizes = Pick<Hardware, "memoryMiB" | "vcpus">;

/** The memory is the domain's maximum, since a balloon changes the current amount while the guest runs. */
export function sizesOf(domain: Element): Sizes {
  return {
    memoryMiB: Number(domain.text("memory")) / 1024,
    vcpus: Number(domain.text("vcpu/@current") ?? domain.text("vcpu")),
  };
}

/** The serial numbers of the extra disks that Shiftyard has given a domain, such as `data-1`. */
export function extraDiskSerials(domain: Element): string[] {
  return domain.all("devices/disk/serial").flatMap(({ content }) => /^data-\d+$/.exec(content)?.[0] ?? []);
}

/**
 * What waits for the VM's next start, such as `memory 8192 -> 16384 MiB`. Empty for a VM that is shut off.
 * `next` is what that start would give it: by default, what its definition has now.
 */
export function pendingChanges(
  { xml, activeXml }: Pick<Member, "xml" | "activeXml">,
  next: Sizes & { disks: string[] } = { ...sizesOf(xml), disks: extraDiskSerials(xml) },
): string[] {
  if (!activeXml) return [];
  const { memoryMiB, vcpus } = sizesOf(activeXml);
  const plugged = extraDiskSerials(activeXml);
  return [
    ...(memoryMiB === next.memoryMiB ? [] : [`memory ${memoryMiB} -> ${next.memoryMiB} MiB`]),
    ...(vcpus === next.vcpus ? [] : [`vcpus ${vcpus} -> ${next.vcpus}`]),
    ...next.disks.filter((serial) => !plugged.includes(serial)).map((serial) => `the disk ${serial}`),
  ];
}
