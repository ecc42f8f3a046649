// Rollbacks of each kind of change, and runs that are killed during one. All run in this process.
import { expect, test, vi } from "vitest";
import { INSTANCES } from "../../../components/template-propagation/vm/kinds.ts";
import { until } from "../../../sandbox/site.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi, useGuests } from "../../support/template-propagation/guests.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import {
  BOTH,
  failureOf,
  isRestart,
  isWriteTo,
  killedAfter,
  TWO,
} from "../../support/template-propagation/rollbacks.ts";

const lab = useGuests(["instancetypes"]);

test.each([
  ["maxFailures is raised", "raised", [{ maxFailures: 2 }]],
  [
    "a policy leaves it out",
    "left-out",
    [{}, { policies: [{ selector: "app=run-1", ignore: ["domain.firmware"] }] }],
  ],
])("the others go on without the VM that failed once %s", async (_, namespace, settings) => {
  lab.kubevirt.isAlive = ({ metadata, spec }) => metadata.name !== "run-1" || !hasEfi(spec.domain);
  const scenario = await lab.adopted(namespace, TWO);
  await scenario.changeTemplate(toEfi);
  await refusal(scenario.up());
  scenario.set(...settings);
  await scenario.up();
  expect(await scenario.each(hasEfi)).toEqual({ "run-1": false, "run-2": true });
});

test("a canary that dies in its soak fails before any other VM is written, and a live update goes back with no restart", async () => {
  const scenario = await lab.adopted("soak", [...TWO, "stopped"], { rollout: { soakSeconds: 60 } });
  await scenario.changeTemplate(moreMemory);
  const run = refusal(scenario.up());
  await until("the live update", async () => {
    const { status } = await lab.cluster.api.get(INSTANCES, { namespace: "soak", name: "run-1" });
    return status.memory.guestCurrent === "4Gi";
  });
  const seen = lab.proxy.requests.length;
  await until("a few looks at the guest", () => lab.proxy.requests.length > seen + 16);
  expect(await scenario.each(memory)).toEqual({ "run-1": "4Gi", "run-2": "2Gi", stopped: "2Gi" });
  lab.kubevirt.isAlive = ({ spec }) => memory(spec.domain) === "2Gi";
  await scenario.reconcile("run-1");
  await run;
  expect([await scenario.each(memory), scenario.restarts()]).toEqual([
    { ...BOTH("2Gi"), stopped: "2Gi" },
    [],
  ]);
  expect(failureOf(scenario).kind).toBe("signLost");
});

test("a VM that was left for debugging goes back with its Template, and that is not held", async () => {
  const scenario = await lab.adopted("leave", TWO, { rollout: { onFailure: "leave" } });
  await scenario.changeTemplate(toEfi);
  await refusal(scenario.up());
  expect([await scenario.alive(), failureOf(scenario).rollback.kind]).toEqual([
    { "run-1": false, "run-2": true },
    "leftAsItIs",
  ]);
  await lab.cluster.apply(scenario.original);
  scenario.set({}, { allow: [] });
  expect((await scenario.up()).status).toMatchObject({ held: 0, updated: 1 });
  expect([await scenario.alive(), scenario.record().failures]).toEqual([BOTH(true), []]);
});

test("a guest that has booted with a persistent TPM is left, and its Template's revert stays held", async () => {
  lab.kubevirt.isAlive = ({ spec }) => !spec.domain.devices.tpm;
  const scenario = await lab.adopted("tpm", ["run-1"], { allow: ["tpm"] });
  await scenario.changeTemplate(({ devices }) => (devices.tpm = { persistent: true }));
  await refusal(scenario.up());
  expect(failureOf(scenario).rollback.kind).toBe("persistentState");
  await lab.cluster.apply(scenario.original);
  scenario.set({}, { allow: [] });
  expect([(await scenario.up()).status.held, scenario.restarts()]).toEqual([1, ["run-1"]]);
});

test("a move to a new revision of an instancetype is rolled back to the old revision", async () => {
  const instancetype = (guest) => ({
    apiVersion: "instancetype.kubevirt.io/v1beta1",
    kind: "VirtualMachineClusterInstancetype",
    metadata: { name: "fragile" },
    spec: { cpu: { guest: 1 }, memory: { guest: "2Gi" }, ...guest },
  });
  await lab.cluster.apply(instancetype({}));
  lab.kubevirt.isAlive = ({ spec }) => !spec.domain.ioThreadsPolicy;
  const scenario = await lab.adopted("revision", TWO, {
    instancetypes: { names: ["fragile"] },
    vms: { namespaces: ["revision"] },
    setUp: ({ vm, domain }) => [
      delete domain.cpu,
      delete domain.memory,
      (vm.spec.instancetype = { name: "fragile" }),
    ],
  });
  const pins = () => scenario.each((_, vm) => [vm.spec.instancetype, vm.status.instancetypeRef]);
  const before = await pins();
  await lab.cluster.apply(instancetype({ ioThreadsPolicy: "auto" }));
  await refusal(scenario.up());
  expect([await pins(), await scenario.alive()]).toEqual([before, BOTH(true)]);
  expect((await scenario.up()).changed).toEqual([]);
  await lab.cluster.apply(instancetype({}));
  await scenario.up();
  expect(scenario.record().failures).toEqual([]);
});

test("a rule's change is rolled back with its record, and is tried again once the rule is edited", async () => {
  const scenario = await lab.adopted("rule", TWO);
  const setting = (set) => scenario.set({}, { rules: [{ name: "boot", namespaces: ["rule"], set }] });
  const efi = { "domain.firmware.bootloader": { efi: { secureBoot: false } } };
  setting(efi);
  await refusal(scenario.up());
  const stored = await scenario.each((domain, vm) => [
    hasEfi(domain),
    vm.metadata.annotations["shiftyard/rules"],
  ]);
  expect([stored, await scenario.alive()]).toEqual([BOTH([false, undefined]), BOTH(true)]);
  expect((await scenario.up()).changed).toEqual([]);

  lab.kubevirt.isAlive = () => true;
  setting({ ...efi, "domain.devices.rng": {} });
  await scenario.up();
  expect(await scenario.each(hasEfi)).toEqual(BOTH(true));
});

// The writes to the canary are the change, the claim, the restart, the rollback, its restart, and the last note.
test.each([2, 3, 4, 5, 6])(
  "a run that is killed after write %i of a failing canary is finished by the next",
  async (last) => {
    const scenario = await lab.adopted(`killed-${last}`, TWO);
    await scenario.changeTemplate(toEfi);
    await killedAfter(lab, scenario, last, (request) => isWriteTo("run-1", request));

    await refusal(scenario.up());
    expect([await scenario.each(hasEfi), await scenario.alive()]).toEqual([BOTH(false), BOTH(true)]);
    expect([scenario.restarts(), failureOf(scenario).rollback.kind]).toEqual([
      ["run-1", "run-1"],
      "rolledBack",
    ]);
    expect((await scenario.up()).changed).toEqual([]);
  },
);

test("another VM's note of a failure, copied by its owner, stops nothing", async () => {
  const scenario = await lab.adopted("copied", TWO);
  await scenario.changeTemplate(toEfi);
  await refusal(scenario.up());
  const undo = (await scenario.vm("run-1")).metadata.annotations["shiftyard/undo"];
  await scenario.patch("run-1", { metadata: { annotations: { "shiftyard/undo": "1:damaged" } } });
  await scenario.patch("run-2", { metadata: { annotations: { "shiftyard/undo": undo } } });
  delete scenario.stack.rollouts.record;
  expect((await scenario.preview()).report.templates[0].counts).toMatchObject({ toUpdate: 2, toResume: 0 });
});

test("a live update that was under way when its run was killed is still the canary in the next", async () => {
  const scenario = await lab.adopted("killed-live", TWO);
  lab.kubevirt.hotplugStalled.add("killed-live/run-1");
  await scenario.changeTemplate(moreMemory);
  await killedAfter(lab, scenario, 2, (request) => isWriteTo("run-1", request));
  expect(await scenario.each(memory)).toEqual({ "run-1": "4Gi", "run-2": "2Gi" });
  await refusal(scenario.up());
  expect([await scenario.each(memory), failureOf(scenario).kind]).toEqual([BOTH("2Gi"), "liveUpdateStuck"]);
});

test("an old note of an unfinished rollback, put back by the VM's owner, stops nothing", async () => {
  const scenario = await lab.adopted("replayed", TWO);
  await scenario.changeTemplate(toEfi);
  let undo;
  lab.proxy.decide = async (request) => {
    if (isRestart(request)) undo = (await scenario.vm("run-1")).metadata.annotations["shiftyard/undo"];
  };
  await refusal(scenario.up());
  lab.proxy.decide = () => undefined;
  await scenario.patch("run-1", { metadata: { annotations: { "shiftyard/undo": undo } } });
  lab.kubevirt.isAlive = () => true;
  await scenario.changeTemplate(addRng);
  await scenario.up();
  expect([(await scenario.each(hasRng))["run-2"], scenario.record().failures]).toEqual([true, []]);
});

test("a guest keeps a disk that the change has hot-plugged, since it may be writing", async () => {
  await lab.cluster.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace: "plugged", name: "extra-run-1" },
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Gi" } } },
  });
  const hasDisk = ({ devices }) => devices.disks.some(({ name }) => name === "extra");
  lab.kubevirt.isAlive = ({ spec }) => !hasDisk(spec.domain);
  const scenario = await lab.adopted("plugged", ["run-1"], { allow: ["addDisk"] });
  await scenario.changeTemplate(({ spec, devices }) => [
    devices.disks.push({ name: "extra", disk: { bus: "scsi" } }),
    spec.volumes.push({
      name: "extra",
      persistentVolumeClaim: { claimName: "extra-${NAME}", hotpluggable: true },
    }),
  ]);
  await refusal(scenario.up());
  expect([failureOf(scenario).rollback.kind, await scenario.each(hasDisk), scenario.restarts()]).toEqual([
    "diskInUse",
    { "run-1": true },
    [],
  ]);
});

test("a VM whose earlier values the server refuses is left, with the server's reason", async () => {
  const scenario = await lab.adopted("refuses", TWO);
  await scenario.changeTemplate(toEfi);
  vi.spyOn(lab.kubevirt, "refuse").mockImplementation(({ spec }) =>
    scenario.restarts().length > 0 && !hasEfi(spec.template.spec.domain) ? "EFI is required" : undefined,
  );
  expect(await refusal(scenario.up())).toContain("EFI is required");
  expect([failureOf(scenario).rollback.kind, await scenario.each(hasEfi), scenario.restarts()]).toEqual([
    "rollbackRefused",
    { "run-1": true, "run-2": false },
    ["run-1"],
  ]);
});

test("a Manual VM whose guest has ended is started again by its rollback", async () => {
  const scenario = await lab.adopted("manual", ["run-1"]);
  await scenario.patch("run-1", { spec: { runStrategy: "Manual" } });
  await scenario.changeTemplate(toEfi);
  lab.proxy.decide = async (request) => {
    if (!isWriteTo("run-1", request) || scenario.restarts().length === 0) return;
    lab.proxy.decide = () => undefined;
    await lab.kubevirt.shutDownGuest({ namespace: "manual", name: "run-1" });
  };
  await refusal(scenario.up());
  expect([failureOf(scenario).rollback.kind, await scenario.alive()]).toEqual([
    "rolledBack",
    { "run-1": true },
  ]);
});
