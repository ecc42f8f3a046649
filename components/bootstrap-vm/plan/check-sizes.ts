import { belowMinimum, checkDiskSize, checkPoolSpace } from "../../libvirt/check-sizes.ts";
import type { VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { ImageSizes } from "../../libvirt/image/read.ts";
import type { Pool } from "../../libvirt/read-host.ts";
import { Finding } from "../../platform/findings.ts";
import { PLACE } from "../config/resolve.ts";

/** Checks the VM against the image, OpenShift's minimum and the pool. */
export function checkSizes(
  { build: { diskGiB, pool: name }, hardware: { vcpus, memoryMiB } }: VmDefinition,
  image: ImageSizes | undefined,
  pool: Pool | undefined,
): Finding[] {
  const small = belowMinimum("bootstrap", { vcpus, memoryGiB: memoryMiB / 1024, diskGiB });
  return [
    ...checkDiskSize(diskGiB, image, PLACE),
    ...(small ? [Finding.warning(`${PLACE}: below OpenShift's documented minimum: ${small}.`)] : []),
    ...checkPoolSpace({ name, pool, section: PLACE }, [diskGiB], image),
  ];
}
