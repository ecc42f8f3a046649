import { expect, test, vi } from "vitest";
import { explainVm } from "../../../components/template-propagation/report/inspect/explain.ts";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { until } from "../../../sandbox/site.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi, useGuests } from "../../support/template-propagation/guests.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";

const lab = useGuests(["instancetypes"]);

const TWO = ["run-1", "run-2"];
const BOTH = (value) => ({ "run-1": value, "run-2": value });
const WINDOW = { days: ["sat"], from: "22:00", until: "23:00", timeZone: "UTC" };
const isRestart = ({ url }) => url.pathname.endsWith("/restart");
const failureOf = (scenario) => scenario.record().failures[0];
const now = Date.now.bind(Date);
const setClock = (time) => {
  const offset = Date.parse(time) - now();
  vi.spyOn(Date, "now").mockImplementation(() => now() + offset);
};

test("a canary whose agent does not come back is rolled back, and the change is not tried again", async () => {
  const scenario = await lab.adopted("efi", [...TWO, "stopped"]);
  const stored = () => scenario.each((_, vm) => [vm.spec, vm.metadata.annotations["shiftyard/base"]]);
  const before = await stored();
  await scenario.changeTemplate(toEfi);
  await refusal(scenario.up());
  expect([await stored(), scenario.restarts()]).toEqual([before, ["run-1", "run-1"]]);
  expect(await scenario.alive()).toMatchObject(BOTH(true));
  expect(lab.steps()).toMatchObject({
    "run-1": [
      { action: "written", time: expect.any(String) },
      { action: "restarted" },
      { action: "failed", kind: "signMissing" },
      { action: "restarted" },
      { action: "rolledBack", recovered: true },
    ],
    "run-2": [{ action: "waiting", kind: "rolloutStopped" }],
  });
  expect(scenario.record().lastChangeAt).toBe(lab.steps()["run-1"].at(-1).time);
  const { metadata } = await scenario.vm("run-1");
  expect(readChangeRecord(metadata).map(({ action }) => action)).toEqual([
    undefined,
    "restart",
    "rollBack",
    "restart",
  ]);
  const events = await lab.cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace: "efi" });
  expect(new Set(events.map(({ reason }) => reason))).toEqual(
    new Set(["TemplatePropagated", "RolloutRestarted", "RolloutFailed", "RolledBack"]),
  );

  // What stops the change is in the state, where the VM's owner cannot take it away.
  await scenario.patch("run-1", { metadata: { annotations: { "shiftyard/undo": null } } });
  const { changed, report } = await scenario.up();
  expect([changed, report.templates[0].groups.map(({ blockedKind }) => blockedKind)]).toEqual([
    [],
    expect.arrayContaining(["changeFailed"]),
  ]);
  const { args, login, rollouts } = scenario.stack;
  const stack = { name: "templates", owner: "a/b/c", args: { ...args, cluster: login }, rollouts };
  expect(await explainVm(stack, metadata)).toMatchObject({
    state: "failed",
    kind: "signMissing",
    advice: { length: 3 },
  });

  lab.kubevirt.isAlive = ({ spec }) => !hasEfi(spec.domain) || hasRng(spec.domain);
  await scenario.changeTemplate(addRng);
  expect((await scenario.up()).status).toMatchObject({ current: 3 });
  expect([await scenario.alive(), scenario.record().failures]).toMatchObject([BOTH(true), []]);
});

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
  await until("the soak", async () =>
    (await scenario.vm("run-1")).metadata.annotations["shiftyard/restart"]?.startsWith("stuck"),
  );
  const seen = lab.proxy.requests.length;
  await until("a few looks at the guest", () => lab.proxy.requests.length > seen + 4);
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

test("a change staged on Thursday is rolled back on Saturday after the window's end, with its secrets hidden and the owner's edit kept", async () => {
  setClock("2026-01-08T12:00Z");
  const withText =
    (text) =>
    ({ spec }) =>
      (spec.volumes[1].cloudInitNoCloud.userData = `password: ${text}`);
  const scenario = await lab.adopted("saturday", TWO, {
    rollout: { window: WINDOW },
    setUp: withText("earlier-secret"),
  });
  await scenario.changeTemplate((parts) => [toEfi(parts), withText("later-secret")(parts)]);
  await scenario.up();
  await scenario.changeTemplate((parts) => [moreMemory(parts), (parts.vm.metadata.labels.tier = "web")]);
  await scenario.up();
  const written = await scenario.vm("run-1");
  const undo = Buffer.from(written.metadata.annotations["shiftyard/undo"].slice(2), "base64");
  expect(`${JSON.stringify(written)}${undo}`).not.toContain("earlier-secret");
  await scenario.patch("run-1", { spec: { template: { spec: { domain: { memory: { guest: "3Gi" } } } } } });

  setClock("2026-01-10T22:58Z");
  lab.proxy.decide = (request) => void (isRestart(request) && setClock("2026-01-10T23:01Z"));
  await refusal(scenario.up());
  const { spec, metadata } = await scenario.vm("run-1");
  const { domain, volumes } = spec.template.spec;
  expect([
    hasEfi(domain),
    memory(domain),
    volumes[1].cloudInitNoCloud.userData,
    metadata.labels.tier,
  ]).toEqual([false, "3Gi", "password: earlier-secret", undefined]);

  // The other VM has the change staged, and is not restarted into it.
  setClock("2026-01-17T22:00Z");
  const { report } = await scenario.up();
  expect(report.templates[0].groups.flatMap(({ notRestarted }) => notRestarted?.kind ?? [])).toContain(
    "changeFailed",
  );
  expect([scenario.restarts(), await scenario.alive()]).toEqual([["run-1", "run-1"], BOTH(true)]);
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
  const scenario = await lab.adopted("rule", TWO, { vms: { namespaces: ["rule"] } });
  const setting = (set) => scenario.set({}, { rules: [{ name: "boot", set }] });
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
test.each([3, 4, 5, 6])(
  "a run that is killed after write %i of a failing canary is finished by the next",
  async (last) => {
    const scenario = await lab.adopted(`killed-${last}`, TWO);
    await scenario.changeTemplate(toEfi);
    const [state, rollouts] = [new Map(scenario.stack.state), { ...scenario.stack.rollouts }];
    let writes = 0;
    lab.proxy.decide = ({ method, url }) => {
      if (writes >= last) return 401;
      if (method !== "GET" && url.pathname.includes("/run-1") && !url.searchParams.has("dryRun")) writes++;
    };
    await refusal(scenario.up());
    Object.assign(scenario.stack, { state, rollouts });
    lab.proxy.decide = () => undefined;

    await refusal(scenario.up());
    expect([writes, await scenario.each(hasEfi), await scenario.alive()]).toEqual([
      last,
      BOTH(false),
      BOTH(true),
    ]);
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
