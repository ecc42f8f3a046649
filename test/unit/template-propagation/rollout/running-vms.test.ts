import { describe, expect, test } from "vitest";
import { SOCKETS, GUEST_MEMORY } from "../../../../components/template-propagation/kubevirt/instance.ts";
import { KubeVirtReader } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { pathLabel } from "../../../../components/template-propagation/vm/model/model.ts";
import { whatIsUnderWay } from "../../../../components/template-propagation/rollout/arrival.ts";
import { kindOf } from "../../../../sandbox/cluster.ts";
import { kubeVirtObject, USUAL_CONFIGURATION } from "../../../../sandbox/kubevirt/crds.ts";
import {
  adopted,
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
} from "../../../support/template-propagation/merging.ts";
import {
  CATALOG,
  recordedChanges,
  recordedStates,
  recordedVm,
  SimulatedVm,
  STRATEGIES,
  withFields,
} from "../../../support/template-propagation/recorded.ts";

const templateOf = ({ metadata: { name, labels, annotations }, spec }) => ({
  kind: "Template",
  metadata: { name: "app" },
  objects: [
    { apiVersion: "kubevirt.io/v1", kind: "VirtualMachine", metadata: { name, labels, annotations }, spec },
  ],
});

/** The plan that takes a VM to the spec of `after`, on a cluster that has its instance and the `objects`. */
function planFor(
  { vm, after = vm, instance, objects = CATALOG, strategy = "LiveUpdate", base = vm },
  settings = {},
) {
  const api = {
    list: async ({ plural }) =>
      strategy && plural === "kubevirts" ? [kubeVirtObject({ ...USUAL_CONFIGURATION, strategy })] : [],
    get: async ({ plural }, { name }) =>
      [instance ?? [], objects]
        .flat()
        .find((each) => kindOf(each).plural === plural && each.metadata.name === name),
  };
  const { annotations } = adopted({ ...base, status: {} }, templateOf(base)).metadata;
  const known = {
    ...vm,
    metadata: { ...vm.metadata, annotations: { ...vm.metadata.annotations, ...annotations } },
  };
  return new KubeVirtReader(api).withFacts(known, (facts) =>
    propagate(known, templateOf(after), { facts, restart: "ifRequired", ...settings }),
  );
}

const marked = (vm, instance, state = "needed") =>
  withFields(vm, {
    "/metadata/annotations/shiftyard~1restart": `${state}:${vm.metadata.uid}:${instance?.metadata.uid}`,
  });

const inSpec = (fields) =>
  Object.fromEntries(
    Object.entries(fields).map(([pointer, value]) => [pointer.replace(/^~/, "/spec/template/spec"), value]),
  );

/** Boots the recordings' VM with `setup`, stages `earlier` as Shiftyard would have, and plans `fields`. */
function planAfter({ setup = {}, earlier, fields, unmigratable, ...cluster }, settings) {
  const simulated = new SimulatedVm(recordedVm("vm", inSpec(setup)), {}, { unmigratable });
  if (earlier) simulated.change(inSpec(earlier));
  const { instance, objects } = simulated;
  instance.metadata.uid = "booted";
  const vm = earlier ? marked(simulated.vm, instance) : simulated.vm;
  return planFor(
    { vm, after: withFields(simulated.vm, inSpec(fields)), instance, objects, ...cluster },
    settings,
  );
}

describe.each(STRATEGIES)("the plan foretells what KubeVirt did under %s", (strategy) => {
  // These depend on the cluster's configuration, so the dry run finds them.
  const LEFT_TO_DRY_RUN = ["machine-type-unsupported", "memory-unaligned-with-max"];
  // KubeVirt takes each of these under one strategy, although the guest could not boot with it.
  const UNBOOTABLE = ["memory-over-limit", "memory-over-max"];

  test.each(recordedChanges(strategy))("$name", async ({ name, before, did, ...row }) => {
    const plan = await planFor({ ...row, vm: before }, { allow: ALL_HOLDS });
    if (!did.accepted && LEFT_TO_DRY_RUN.includes(name)) return expect(plan.action).toBe("update");
    if (!did.accepted || did.failure || UNBOOTABLE.includes(name))
      return expect(plan.patch?.spec).toBeUndefined();

    expect(Object.values(plan.outcomes).filter((outcome) => outcome !== "apply")).toEqual([]);
    const stuck = did.hotplugPending.length > 0;
    expect(plan.restart).toMatchObject({
      due: did.restartRequired || stuck,
      planned: did.restartRequired || stuck,
    });
    // Another instancetype or preference is never taken for inert.
    expect(plan.impact.mayAct).toBe(
      did.instanceChanged.length > 0 || /^(instancetype|preference)/.test(name),
    );
    const reached = did.instanceChanged.filter((path) => path.startsWith("/spec") && !/resources/.test(path));
    const field = (path) =>
      path.match(/sockets|memory|nodeSelector|tolerations|disks|volumes|interfaces|networks/)[0];
    expect(new Set(plan.impact.live.map(({ path }) => field(pathLabel(path))))).toEqual(
      new Set(stuck ? [] : reached.map(field)),
    );
    const waits = did.restartRequired || stuck || /^instance-/.test(name);
    for (const { effect } of plan.changes) expect(effect).toBe(waits ? "needs restart" : "live");
  });
});

describe("each recorded state", () => {
  const states = recordedStates();
  // With Shiftyard's mark on the VM: whether it awaits a restart, and gets one; whether its guest has yet to show its
  // instance's size; and the effect of a node selector.
  const EXPECTED = {
    running: [false, false, false, "live"],
    halted: [false, false, false, "live"],
    "manual-shut-down": [false, false, false, "live"],
    "once-finished": [false, false, false, "live"],
    paused: [true, false, false, "needs restart"],
    "restart-required": [true, true, false, "needs restart"],
    "hotplug-finished": [false, false, false, "live"],
    "hotplug-not-yet-noticed": [false, false, true, "live"],
    "hotplug-under-way": [false, false, true, "live"],
    "hotplug-unmigratable": [true, true, true, "live"],
    "memory-hotplug-failed": [true, true, true, "live"],
    "disk-importing": [true, true, false, "needs restart"],
    instancetype: [false, false, false, "live"],
    "instancetype-missing": [false, false, false, "live"],
  };

  test.each(Object.keys(states))("%s is read as it is", async (name) => {
    const { vm, instance, revisions = [] } = states[name];
    const cluster = { vm: marked(vm, instance), base: vm, instance, objects: [...CATALOG, ...revisions] };
    const { restart } = await planFor({ ...cluster, after: vm });
    const { changes } = await planFor({
      ...cluster,
      after: edit(vm, ({ spec }) => (spec.nodeSelector = { zone: "a" })),
    });
    const underWay = Boolean(instance && whatIsUnderWay(instance, [SOCKETS, GUEST_MEMORY]));
    expect([restart.awaited, restart.planned, underWay, changes[0].effect]).toEqual(EXPECTED[name]);
  });

  test.each([
    ["hotplug-unmigratable", ({ domain }) => (domain.cpu.sockets = 2)],
    ["memory-hotplug-failed", ({ domain }) => (domain.memory.guest = "2Gi")],
    [
      "disk-importing",
      ({ vm, spec, devices }) => [
        delete vm.spec.dataVolumeTemplates,
        spec.volumes.pop(),
        devices.disks.pop(),
      ],
    ],
    ["instancetype-missing", ({ vm }) => (vm.spec.instancetype.name = "small")],
  ])("%s can be reverted with no allow", async (name, revert) => {
    const { vm, instance } = states[name];
    const plan = await planFor({
      vm,
      instance,
      objects: states.instancetype.revisions.map(({ data }) => data),
      after: edit(vm, revert),
    });
    expect(new Set(Object.values(plan.outcomes))).toEqual(new Set(["apply"]));
  });
});

describe("a running VM", () => {
  const BOOTLOADER = "~/domain/firmware/bootloader";
  const EFI = { [BOOTLOADER]: { efi: { secureBoot: false } } };
  const RNG = { "~/domain/devices/rng": {} };
  const MORE_SOCKETS = { "~/domain/cpu/sockets": 4 };
  const sized = (name) => ({ "~/domain/cpu": null, "~/domain/memory": null, "/spec/instancetype": { name } });

  test("returns to what it runs with unheld, and is then not restarted", async () => {
    const plan = await planAfter({ earlier: EFI, fields: { [BOOTLOADER]: null } });
    expect(plan).toMatchObject({
      changes: [{ outcome: "apply", effect: "live" }],
      restart: { planned: false, mark: null },
    });
  });

  test("is still restarted for the Template's other staged change", async () => {
    const plan = await planAfter({ earlier: { ...EFI, ...RNG }, fields: { [BOOTLOADER]: null } });
    expect(plan.restart).toMatchObject({ planned: true, mark: "needed" });
  });

  test("is not restarted while it keeps a staged value that the Template has replaced", async () => {
    const plan = await planAfter({ earlier: EFI, fields: { [`${BOOTLOADER}/efi/persistent`]: true } });
    expect(plan).toMatchObject({ changes: [{ outcome: "held" }], restart: { planned: false, due: true } });
    expect(plan.restart.whyNot.kind).toBe("withdrawnValue");
  });

  test("gets its own machine type back when the Template withdraws a staged one", async () => {
    const plan = await planAfter({
      earlier: { "~/domain/machine/type": "pc-q35-rhel9.6.0" },
      fields: { "~/domain/machine": null },
    });
    expect([domainOf(plan.vm).machine.type, plan.restart.planned]).toEqual(["q35", false]);
  });

  test("is held from a value that is neither staged nor running", async () => {
    const plan = await planAfter({
      earlier: { "~/domain/cpu/sockets": 16 },
      fields: { "~/domain/cpu/sockets": null },
    });
    expect(plan.changes).toMatchObject([{ outcome: "held", allow: ["lessCpu"] }]);
  });

  test("that cannot migrate gets more sockets only with a restart, or where KubeVirt stages them", async () => {
    const outcome = async (more, settings = { restart: "never" }) =>
      (await planAfter({ unmigratable: true, fields: MORE_SOCKETS, ...more }, settings)).outcomes[
        "domain.cpu.sockets"
      ];
    expect(await outcome({})).toBe("held");
    expect(await outcome({ strategy: null })).toBe("held");
    expect(await outcome({}, { restart: "ifRequired" })).toBe("apply");
    expect(await outcome({ strategy: "Stage" })).toBe("apply");
    expect(await outcome({ fields: { ...MORE_SOCKETS, ...RNG } })).toBe("apply");
  });

  test("is not restarted under runStrategy: Once", async () => {
    const plan = await planAfter({ setup: { "/spec/runStrategy": "Once" }, fields: RNG });
    expect(plan.restart).toMatchObject({ due: true, planned: false });
    expect(plan.restart.whyNot.kind).toBe("runStrategy");
  });

  test("is not restarted while KubeVirt could not start it again", async () => {
    const simulated = new SimulatedVm(recordedVm("vm", inSpec(sized("small"))));
    const base = withFields(simulated.vm, inSpec(RNG));
    simulated.change(inSpec(RNG));
    simulated.change({ "/spec/instancetype/name": "smal" });
    const { instance, objects } = simulated;
    instance.metadata.uid = "booted";
    const plan = await planFor({ vm: marked(simulated.vm, instance), base, after: base, instance, objects });
    expect(plan.restart).toMatchObject({ awaited: true, planned: false });
    expect(plan.restart.whyNot.kind).toBe("lastingFailure");
  });

  test("may be restarted after a live change where the strategy cannot be read", async () => {
    const plan = await planAfter({ fields: { "~/nodeSelector": { zone: "a" } }, strategy: null });
    expect(plan.changes).toMatchObject([
      { effect: "live", effectReason: expect.stringContaining("a restart may follow") },
    ]);
    expect(plan).toMatchObject({ impact: { mayAct: true }, restart: { planned: true, due: false } });
  });

  test("is not restarted for cloud-init on a disk that persists, but is counted", async () => {
    const setup = { "~/volumes/0": { name: "root", persistentVolumeClaim: { claimName: "root" } } };
    const plan = await planAfter({
      setup,
      fields: { "~/volumes/1/cloudInitNoCloud/userData": "#cloud-config\n" },
    });
    expect(plan).toMatchObject({
      changes: [{ effect: "first boot only" }],
      restart: { due: true, planned: false, mark: "firstBoot" },
    });
  });

  test.each([
    [sized("large"), { "/spec/instancetype/name": "small" }, ["lessCpu", "lessMemory"]],
    [sized("small"), { "/spec/instancetype/name": "large" }, undefined],
    [{ "/spec/preference": { name: "bios" } }, { "/spec/preference/name": "efi" }, ["firmware"]],
    [{}, { "/spec/preference": { name: "efi" } }, ["firmware"]],
    [EFI, { "/spec/preference": { name: "efi" } }, undefined],
  ])("with %j meets, for %j, the holds of the specs: %j", async (setup, fields, allow) => {
    const { changes } = await planAfter({ setup, fields }, { allow: ["otherHardware"] });
    expect(changes.map((change) => change.allow)).toEqual([allow]);
  });

  test("keeps multiqueue if it has more vCPUs than the Template that drops it", async () => {
    const base = recordedVm("vm", inSpec({ "~/domain/devices/networkInterfaceMultiqueue": true }));
    const outcome = async (vm) =>
      Object.values((await planFor({ vm, base, after: recordedVm("vm") })).outcomes);
    expect(await outcome(base)).toEqual(["apply"]);
    expect(await outcome(edit(base, ({ domain }) => (domain.cpu.sockets = 8)))).toEqual(["held"]);
  });
});
