import { expect, test } from "vitest";
import { explainVm } from "../../../components/template-propagation/report/inspect/explain.ts";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { until } from "../../../sandbox/site.ts";
import { setClock } from "../../support/clock.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi, useGuests } from "../../support/template-propagation/guests.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { BOTH, isRestart, killedAfter, TWO } from "../../support/template-propagation/rollbacks.ts";

const lab = useGuests(["instancetypes"]);

const WINDOW = { days: ["sat"], from: "22:00", until: "23:00", timeZone: "UTC" };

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

test("every dead guest of a batch whose run was killed is brought back by the next run", async () => {
  const scenario = await lab.adopted("killed-batch", TWO, { rollout: { canary: 0 } });
  await scenario.changeTemplate(toEfi);
  await killedAfter(lab, scenario, 2, isRestart);
  await until("both guests to run with EFI", async () =>
    Object.values(await scenario.each((_, { status }) => status.ready && !status.stateChangeRequests)).every(
      Boolean,
    ),
  );
  await refusal(scenario.up());
  expect([await scenario.each(hasEfi), await scenario.alive()]).toEqual([BOTH(false), BOTH(true)]);
});
