import { expect, test } from "vitest";
import { parseRecord } from "../../../../components/template-propagation/plan/failures/record.ts";
import {
  reversible,
  rollbackPatch,
} from "../../../../components/template-propagation/plan/failures/rollback-patch.ts";
import { UndoStore } from "../../../../components/template-propagation/plan/failures/undo.ts";
import { budgetOf } from "../../../../components/template-propagation/plan/order/neighbours.ts";
import { applyMergePatch } from "../../../../components/platform/json.ts";
import { mergePatch } from "../../../../components/template-propagation/vm/model/tree.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { domainOf, edit } from "../../../support/template-propagation/merging.ts";
import saved from "../../../fixtures/format-3/rollouts.json";

const VM = vmFrom(sampleTemplate(), "team/web");
const nothing = () => {};

/** The VM after a write, a later edit by someone else, and the write's rollback. */
function rolledBack(write, later) {
  const written = edit(VM, write);
  const live = edit(written, later);
  return applyMergePatch(live, rollbackPatch(reversible(VM, mergePatch(VM, written)), live) ?? {});
}

test.each([
  [
    "a source's record in an annotation",
    ({ vm }) => (vm.metadata.annotations = { "shiftyard/any": "1" }),
    nothing,
  ],
  [
    "a disk to its place in the list",
    ({ devices, spec }) => [devices.disks.shift(), spec.volumes.shift()],
    nothing,
  ],
  [
    "a new NIC that a webhook has given an address",
    ({ devices }) => devices.interfaces.push({ name: "lan", bridge: {} }),
    ({ devices }) => (devices.interfaces[1].macAddress = "02:00:00:00:00:01"),
  ],
  [
    "a size that the server has respelt",
    ({ domain }) => (domain.memory.guest = "4096Mi"),
    ({ domain }) => (domain.memory.guest = "4Gi"),
  ],
])("a rollback takes back %s", (_, write, later) => {
  const { spec, metadata } = rolledBack(write, later);
  expect([spec, metadata.annotations ?? {}]).toEqual([VM.spec, {}]);
});

test("a rollback keeps an owner's edit of the same field, and of the same list", () => {
  const write = ({ domain, devices }) => [
    (domain.memory.guest = "4Gi"),
    (devices.disks[0].disk.bus = "sata"),
  ];
  const later = ({ domain, devices }) => [(domain.memory.guest = "3Gi"), devices.disks.push({ name: "own" })];
  expect(rolledBack(write, later)).toEqual(edit(VM, later));
});

test("a rollback keeps what an owner has put into a map that the write added", () => {
  const write = ({ domain, devices }) => [(domain.clock = { timer: { hpet: {} } }), (devices.rng = {})];
  const { clock, devices } = domainOf(rolledBack(write, ({ domain }) => (domain.clock.timer.rtc = {})));
  expect([clock, devices.rng]).toEqual([{ timer: { rtc: {} } }, undefined]);
});

test.each([
  [{ minAvailable: "50%" }, 1],
  [{ maxUnavailable: "50%" }, 2],
  [{ maxUnavailable: 1 }, 0],
  [{ minAvailable: 2 }, 2],
])("with four of five VMs healthy, the budget %j lets %i more go down", (limit, allows) => {
  const vms = [0, 1, 2, 3, 4].map((index) => ({
    name: `team/${index}`,
    podLabels: {},
    isHealthy: index > 0,
  }));
  expect(budgetOf({ metadata: { name: "db" }, spec: { selector: {}, ...limit } }, vms).allows).toBe(allows);
});

test("a stored undo annotation opens with its stack's key alone, and a stored record opens whole", () => {
  const undo = new UndoStore(saved.key).read(saved.vm);
  expect(domainOf(applyMergePatch(saved.vm, rollbackPatch(undo, saved.vm))).memory.guest).toBe("2Gi");
  expect(new UndoStore().read(saved.vm)).toBeUndefined();
  expect(parseRecord(saved.record).failures).toMatchObject([{ ...undo.failed.failure, maxFailures: 1 }]);
});
