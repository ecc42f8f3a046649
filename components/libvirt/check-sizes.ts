// New VMs against the image, the pool and OpenShift's minimum.
import { Finding } from "../platform/findings.ts";
import { count, gib } from "../platform/text.ts";
import type { Role } from "./domains/vm-definition.ts";
import type { ImageSizes } from "./image/read.ts";
import type { Pool } from "./read-host.ts";

const GIB = 2 ** 30;

type Sizes = Record<"vcpus" | "memoryGiB" | "diskGiB", number>;

/** OpenShift's documented minimum, which is also the default. */
export const MINIMUM_SIZES: Record<Role, Sizes> = {
  bootstrap: { vcpus: 4, memoryGiB: 16, diskGiB: 100 },
  master: { vcpus: 4, memoryGiB: 16, diskGiB: 100 },
  worker: { vcpus: 2, memoryGiB: 8, diskGiB: 100 },
};

/** Such as `vcpus 1 < 4, memoryGiB 8 < 16`. Empty if nothing is. */
export function belowMinimum(role: Role, sizes: Sizes): string {
  const minimum = MINIMUM_SIZES[role];
  return (Object.keys(minimum) as (keyof Sizes)[])
    .filter((key) => sizes[key] < minimum[key])
    .map((key) => `${key} ${sizes[key]} < ${minimum[key]}`)
    .join(", ");
}

/** `place` is the config path that has the VM's `diskGiB`. */
export function checkDiskSize(diskGiB: number, image: ImageSizes | undefined, place: string): Finding[] {
  if (!image || diskGiB * GIB >= image.virtualBytes) return [];
  return [
    Finding.error(
      `${place}.diskGiB: ${diskGiB} is smaller than the image (${gib(image.virtualBytes)}). Use ${Math.ceil(image.virtualBytes / GIB)} or more; the installer asks for 100.`,
    ),
  ];
}

/** `vmsGiB` has the total of each new VM's disks, and `image.packedBytes` is what has yet to be uploaded. */
export function checkPoolSpace(
  { name, pool, section }: { name: string; pool: Pool | undefined; section: string },
  vmsGiB: readonly number[],
  image: ImageSizes | undefined,
): Finding[] {
  if (!pool?.active || vmsGiB.length === 0) return [];
  if (pool.freeBytes === undefined)
    return [Finding.note(`The pool ${name} does not report its free space, so that was not checked.`)];
  const needed = image?.packedBytes ?? 0;
  const totalGiB = vmsGiB.reduce((total, size) => total + size, 0);
  const free = `${section}.pool: ${name} has ${gib(pool.freeBytes)} free`;
  if (pool.freeBytes <= needed)
    return [
      Finding.error(`${free}, and a VM needs more than ${gib(needed)}. Make room, or use another pool.`),
    ];
  return pool.freeBytes < needed + totalGiB * GIB
    ? [
        Finding.warning(
          `${free}, and the thin disks of ${count(vmsGiB.length, "new VM")} may grow to ${totalGiB} GiB.`,
        ),
      ]
    : [];
}
