// The smallest guest that can be shut down: a boot sector that waits for the ACPI power button, and switches off.
import { execFileSync } from "node:child_process";
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";

// The firmware of QEMU's q35 machine puts the power management registers at port 0x600.
const CODE = [
  "ba0206 b80001 ef", // out 0x602, 0x100: enable the button's event
  "fb", // sti
  "f4", // hlt, until the next timer tick
  "ba0006 ed", // in 0x600: the events
  "f6c401 74f6", // back to hlt, unless the button's bit is set
  "ba0406 b80020 ef", // out 0x604, 0x2000: switch off
  "f4",
];

/** A qcow2 image of 1 GiB. */
export function powerButtonImage(site) {
  const dir = site.folder("image");
  const raw = join(dir, "guest.raw");
  const sector = Buffer.alloc(512);
  sector.write(CODE.join("").replaceAll(" ", ""), "hex");
  sector.write("55aa", 510, "hex");
  writeFileSync(raw, sector);
  truncateSync(raw, 2 ** 30);
  execFileSync("qemu-img", ["convert", "-O", "qcow2", raw, join(dir, "guest.qcow2")]);
  return readFileSync(join(dir, "guest.qcow2"));
}
