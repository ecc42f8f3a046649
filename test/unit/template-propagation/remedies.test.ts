import { expect, test } from "vitest";
import { remediesFor } from "../../../components/template-propagation/vm/reasons/remedies.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { edit, propagate } from "../../support/template-propagation/merging.ts";

const template = sampleTemplate();
const adopted = () => propagate(vmFrom(template, "team/web"), template).vm;
const remedies = (vm, change) => remediesFor(propagate(vm, edit(template, change)).changes[0], false);
const moreMemory = ({ domain }) => (domain.memory.guest = "4Gi");

test("useTemplate is offered for what an owner changed, and not for what they removed", () => {
  const changed = edit(adopted(), ({ domain }) => (domain.memory.guest = "3Gi"));
  const removed = edit(adopted(), ({ domain }) => delete domain.memory.guest);
  expect(remedies(changed, moreMemory).join()).toContain("useTemplate");
  expect(remedies(removed, moreMemory).join()).not.toContain("useTemplate");
});

test("a change that lacks a parameter's value is lifted by a default", () => {
  const useZone = (parameter) => (parts) => {
    parts.template.parameters.push({ name: "ZONE", ...parameter });
    parts.vm.metadata.labels.zone = "${ZONE}";
  };
  expect(remedies(adopted(), useZone({ required: true }))[0]).toBe(
    "give that parameter a default in the Template",
  );
  expect(remedies(adopted(), useZone({ value: "a" }))).toEqual([]);
});

test.each([
  ["the VM cannot migrate, so KubeVirt might evict it; stop it, or let Shiftyard restart it", "stop the VM"],
  ["there is no instancetype u1.huge, so KubeVirt would not start the VM", "create that instancetype"],
])("a change that is held because %s is not to be made by hand", (reason, remedy) => {
  expect(remediesFor({ id: "x", outcome: "held", path: "x", to: "2", reason }, false)).toEqual([
    expect.stringContaining(remedy),
    expect.stringContaining("shiftyard/keep"),
  ]);
});
