import type { VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { ImageSizes } from "../../libvirt/image/read.ts";
import type { Pool } from "../../libvirt/read-host.ts";
import { Finding } from "../../platform/findings.ts";
import { gib } from "../../platform/text.ts";
import { PLACE } from "../config/resolve.ts";

const GIB = 2 ** 30;
const MINIMUM = { vcpus: 4, memoryGiB: 16, diskGiB: 100 };

/** Checks the VM against the image, the pool and OpenShift's minimum. `image.packedBytes` is what has yet to be uploaded. */
export function checkSizes(
  { build, hardware }: VmDefinition,
  image: ImageSizes | undefined,
  pool: Pool | undefined,
): Finding[] {
  const findings: Finding[] = [];
  if (image && build.diskGiB * GIB < image.virtualBytes) {
    findings.push(
      Finding.error(
        `${PLACE}.diskGiB: ${build.diskGiB} is smaller than the image (${gib(image.virtualBytes)}). Use ${Math.ceil(image.virtualBytes / GIB)} or more; the installer asks for ${MINIMUM.diskGiB}.`,
      ),
    );
  }
  const sizes = { vcpus: hardware.vcpus, memoryGiB: hardware.memoryMiB / 1024, diskGiB: build.diskGiB };
  const small = (Object.keys(MINIMUM) as (keyof typeof MINIMUM)[]).filter((key) => sizes[key] < MINIMUM[key]);
  if (small.length > 0) {
    const list = small.map((key) => `${key} ${sizes[key]} < ${MINIMUM[key]}`).join(", ");
    findings.push(Finding.warning(`${PLACE}: below OpenShift's documented minimum: ${list}.`));
  }
  if (!pool?.active) return findings;
  const needed = image?.packedBytes ?? 0;
  if (pool.freeBytes === undefined) {
    findings.push(
      Finding.note(`The pool ${build.pool} does not report its free space, so that was not checked.`),
    );
  } else if (pool.freeBytes <= needed) {
    findings.push(
      Finding.error(
        `${PLACE}.pool: ${build.pool} has ${gib(pool.freeBytes)} free, and the VM needs more than ${gib(needed)}. Make room, or use another pool.`,
      ),
    );
  } else if (pool.freeBytes < needed + build.diskGiB * GIB) {
    findings.push(
      Finding.warning(
        `${PLACE}.pool: ${build.pool} has ${gib(pool.freeBytes)} free, and the thin disk may grow to ${build.diskGiB} GiB.`,
      ),
    );
  }
  return findings;
}
