// The devices whose state KubeVirt keeps between boots. It deletes that state once an instance starts that has none.
import type { Json } from "../../platform/json.ts";
import { DOMAIN, SPEC } from "../vm/model/model.ts";
import { child, getAt, type Path } from "../vm/model/tree.ts";

const DEVICES: [device: Path, isPersistent: (value: Json | undefined) => unknown][] = [
  [[...DOMAIN, "devices", "tpm"], (tpm) => child(tpm, "persistent") && child(tpm, "enabled") !== false],
  [[...DOMAIN, "firmware", "bootloader"], (bootloader) => getAt(bootloader, ["efi", "persistent"])],
];

/** The paths of those devices in a VM whose instance has this spec. */
export function persistentDevices(spec: Json | undefined): Path[] {
  return DEVICES.flatMap(([device, isPersistent]) =>
    isPersistent(getAt(spec, device.slice(SPEC.length))) ? [device] : [],
  );
}
