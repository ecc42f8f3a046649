// What `apply` and `up` end with, what they leave on record, and how `status` then tells how far a change has got.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { render } from "../../../automation/ci/render.ts";
import { combineReports, stackReport } from "../../../automation/ci/result.ts";
import { PROGRESS_MARK } from "../../../components/platform/run-report.ts";
import { readStatus } from "../../../components/template-propagation/report/inspect/index.ts";
import { statesAfter } from "../../../components/template-propagation/report/states.ts";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { setClock } from "../../support/clock.ts";
import { addRng, moreMemory } from "../../support/template-propagation/fleet.ts";
import { toEfi, useGuests } from "../../support/template-propagation/guests.ts";
import { refusal, storedStack } from "../../support/template-propagation/propagation-stack.ts";

const lab = useGuests();

const published = () =>
  readdirSync(lab.reports).map((name) => JSON.parse(readFileSync(join(lab.reports, name), "utf8")));
const applied = (report, errors = []) =>
  combineReports("apply", [
    stackReport("apply", "test", {
      steps: [],
      propagation: [report],
      rollouts: published(),
      messages: [],
      errors,
    }),
  ]);
const statusOf = ({ stack }) => readStatus(storedStack(stack), [], { byChange: true });
const tally = (vms) =>
  Object.fromEntries([...Map.groupBy(vms, ({ state }) => state)].map(([state, all]) => [state, all.length]));

test("when the window closes after one of three restarts, the run ends with that one", async () => {
  const window = { days: ["sat"], from: "22:00", until: "23:00", timeZone: "UTC" };
  const scenario = await lab.adopted("closing", ["run-1", "run-2", "run-3"], { rollout: { window } });
  await scenario.changeTemplate(addRng);
  setClock("2026-03-07T22:58:00Z");
  lab.proxy.decide = ({ url }) =>
    void (url.pathname.endsWith("/restart") && setClock("2026-03-07T23:01:00Z"));
  const { report, output } = await scenario.up();
  expect([report.templates[0].restarts.length, scenario.restarts()]).toEqual([3, ["run-1"]]);
  expect(output).toContain(`${PROGRESS_MARK}closing/app: canary: closing/run-1 (0 of 3 running VMs done)\n`);
  expect(output.trimEnd().split("\n").at(-1)).toBe("Done: 3 VMs written, 1 restarted, 2 still waiting.");
  expect(render(applied(report), "text")).toMatchSnapshot();
  expect(JSON.parse(render(applied(report), "json")).stacks[0].rollouts[0].vms[0]).toMatchObject({
    vm: "closing/run-1",
    steps: ["written", "restarted"].map((action) => ({ action, time: expect.stringMatching(/^\d{4}-.*Z$/) })),
  });
});

test("a failed run says what was rolled back, and its message is on every entry of the record and every Event", async () => {
  const scenario = await lab.adopted("ticket", ["run-1", "run-2"]);
  await scenario.changeTemplate(toEfi);
  const { report } = await scenario.preview();
  scenario.stack.limits = { message: "CHG-1234" };
  await refusal(scenario.up());
  expect(render(applied(report, ["ticket/app: 1 VM failed."]), "text")).toMatchSnapshot();

  const record = readChangeRecord((await scenario.vm("run-1")).metadata);
  expect(record.map(({ action, message }) => [action, message])).toEqual(
    [undefined, "restart", "rollBack", "restart"].map((action) => [action, "CHG-1234"]),
  );
  const events = await lab.cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace: "ticket" });
  expect(events.map(({ message }) => message.endsWith("(CHG-1234)"))).toEqual(Array(5).fill(true));

  const { changes, vms } = await statusOf(scenario);
  expect(changes).toMatchObject([
    { path: "domain.firmware.bootloader", running: [], failed: ["ticket/run-1"], held: ["ticket/run-2"] },
  ]);
  expect(statesAfter([report], published())).toMatchObject({ failed: 1, behind: 1 });
  expect(statesAfter([(await scenario.preview()).report], [])).toMatchObject(tally(vms));
});

test("status by change tells the guests that run with a change from those that have it staged or lack it", async () => {
  const scenario = await lab.adopted("stages", ["run-1", "run-2", "stopped"], {
    rollout: { restart: "never" },
  });
  await scenario.changeTemplate(moreMemory);
  await scenario.up();
  await scenario.patch("run-2", { metadata: { annotations: { "shiftyard/keep": "domain.devices.rng" } } });
  await scenario.changeTemplate(addRng);
  await scenario.up();
  await scenario.changeTemplate(({ spec }) => (spec.subdomain = "web"));
  await expect
    .poll(async () => (await statusOf(scenario)).vms[0].restartRequired, { timeout: 20_000 })
    .toBe("shiftyard");

  const status = await statusOf(scenario);
  const [one, two, stopped] = status.vms.map(({ vm }) => vm);
  expect(status.changes).toMatchObject([
    { path: "subdomain", waiting: [one, two, stopped] },
    { path: "domain.devices.rng", running: [], staged: [one], held: [two], stopped: [stopped] },
    { path: "domain.memory.guest", to: "4Gi", running: [one, two], staged: [], stopped: [stopped] },
  ]);
  const stacks = [{ ...status, server: undefined, stack: "test", errors: [] }];
  expect(render({ format: 1, command: "status", stacks }, "text")).toMatchSnapshot();
});
