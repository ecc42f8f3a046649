import { expect, test } from "vitest";
import { mayChangeUri } from "../../../components/libvirt/domains/read-vm.ts";
import * as names from "../../../components/libvirt/names.ts";
import { ownedBy } from "../../../components/libvirt/volumes.ts";

const OWNER = "0123456789ab";
const [DISK, IMAGE] = [names.diskVolume(OWNER), names.imageVolume(OWNER, "ab".repeat(32))];
const owns = (name) => ownedBy(OWNER, [{ pool: "default", name, path: `/pool/${name}` }]).length > 0;

test("owns each volume that it makes, and the serial log in a user's pool", () => {
  const log = names.serialLogPath(OWNER, "qemu:///session", "").slice(1);
  const made = [DISK, IMAGE, names.ignitionVolume(OWNER), log, `${log}.0`];
  expect(made.filter(owns)).toEqual(made);
});

test("never takes someone's clone or backup of its volumes for its own", () => {
  const copies = [DISK, IMAGE].flatMap((name) => [name.replace(".qcow2", "-clone.qcow2"), `${name}.bak`]);
  expect(copies.filter((name) => owns(name) || names.isImageVolume(OWNER, name))).toEqual([]);
});

const [VM, VOLUMES, NOTHING] = [{ vm: {}, volumes: [{}] }, { volumes: [{}] }, { volumes: [] }];

test.each([
  ["shares the pool of the one that runs the VM", VM, VOLUMES],
  ["has nothing, while the old one has volumes", VOLUMES, NOTHING],
  ["has nothing, while the old one does not answer", undefined, NOTHING],
])("refuses a hypervisor that %s", (_name, from, to) => {
  expect(mayChangeUri(from, to)).toBe(false);
});

test.each([
  ["has the VM", undefined, VM],
  ["has the volumes of a VM that is gone", VOLUMES, VOLUMES],
  ["has the volumes, while the old address does not answer", undefined, VOLUMES],
  ["follows one that holds nothing", NOTHING, NOTHING],
])("accepts a hypervisor that %s", (_name, from, to) => {
  expect(mayChangeUri(from, to)).toBe(true);
});
