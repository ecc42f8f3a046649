// Canaries and batches, in rollouts that restart several guests. All run in this process.
import { expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { setClock } from "../../support/clock.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import {
  hasEfi,
  made,
  PATIENT,
  planned,
  runs,
  toEfi,
  useGuests,
} from "../../support/template-propagation/guests.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";

const lab = useGuests(["operations"]);

const isWrite = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");

test("a pilot ring's own change reaches one VM, which is the canary for the rest too", async () => {
  const policies = [{ selector: "app!=run-1", allow: ["firmware"] }];
  const scenario = await lab.adopted("ring", runs(4), { allow: [], policies });
  await scenario.changeTemplate((parts) => [addRng(parts), toEfi(parts)]);
  expect(planned(await scenario.preview())).toEqual([["run-2"], ["run-1", "run-3", "run-4"]]);
  await refusal(scenario.up());
  expect([scenario.restarts(), Object.values(await scenario.each(hasEfi))]).toEqual([
    ["run-2", "run-2"],
    [false, false, false, false],
  ]);
});

test("a batch spans Templates, and a VM whose peer is unhealthy waits and is named", async () => {
  const scenario = await lab.adopted("waits", runs(3), {
    rollout: { ...PATIENT, canary: 0, separateBy: "pair" },
  });
  const other = edit(sampleTemplate("other", "waits"), ({ vm }) => (vm.spec.runStrategy = "Always"));
  await lab.cluster.apply(other, vmFrom(other, "waits/run-4"));
  await until("run-4 to run", async () => (await scenario.vm("run-4")).status?.ready);
  await scenario.up();
  await scenario.patch("run-1", { metadata: { labels: { pair: "a" } } });
  await scenario.patch("run-2", { metadata: { labels: { pair: "a", "shiftyard/propagate": "false" } } });
  lab.kubevirt.stalled.add("waits/run-2");
  await scenario.reconcile("run-2");
  await Promise.all([scenario.changeTemplate(addRng), lab.cluster.apply(edit(other, addRng))]);
  const run = await scenario.up();
  expect([planned(run), run.report.order.waiting]).toMatchObject([
    [["run-3", "run-4"]],
    [{ vm: "waits/run-1", kind: "peerDown" }],
  ]);
  expect([scenario.restarts().sort(), lab.steps()["run-1"]]).toMatchObject([
    ["run-3", "run-4"],
    [{ action: "waiting", kind: "peerDown" }],
  ]);

  lab.kubevirt.stalled.clear();
  await scenario.reconcile("run-2");
  await scenario.up();
  expect(scenario.restarts()).toContain("run-1");
});

test("anyRequired restarts for an owner's edit, and leaves it in place if the guest dies", async () => {
  const scenario = await lab.adopted("any", runs(3));
  const stage = async (name, domain) => {
    await scenario.patch(name, { spec: { template: { spec: { domain } } } });
    await scenario.reconcile(name);
  };
  await stage("run-1", { devices: { rng: {} } });
  expect((await scenario.up()).changed).toEqual([]);
  scenario.set({ restart: "anyRequired" });
  expect([(await scenario.up()).report.templates[0].restarts, scenario.restarts()]).toEqual([
    ["any/run-1"],
    ["run-1"],
  ]);

  for (const name of ["run-2", "run-3"])
    await stage(name, { firmware: { bootloader: { efi: { secureBoot: false } } } });
  await refusal(scenario.up());
  expect([scenario.record().failures[0].rollback.kind, (await scenario.each(hasEfi))["run-2"]]).toEqual([
    "nothingToRollBack",
    true,
  ]);
  expect([(await scenario.up()).changed, scenario.restarts()]).toEqual([[], ["run-1", "run-2"]]);
});

test("a policy's window replaces the stack's for its VMs", async () => {
  setClock("2026-01-11T03:00Z");
  const on = (day) => ({ days: [day], from: "02:00", until: "05:00", timeZone: "UTC" });
  const policies = [
    { selector: "app=run-1", window: on("sun") },
    { selector: "app=run-2", window: on("mon") },
  ];
  const scenario = await lab.adopted("windows", runs(3), {
    policies,
    rollout: { ...PATIENT, window: on("sat") },
  });
  await scenario.changeTemplate(addRng);
  const { report } = await scenario.up();
  expect([scenario.restarts(), report.templates[0].waiting]).toMatchObject([
    ["run-1"],
    {
      window: "policies[1].window",
      until: "2026-01-12T02:00:00.000Z",
      restarts: ["windows/run-2", "windows/run-3"],
    },
  ]);
});

test("a write that loses to an owner's pin is not counted, and the next VM is the canary", async () => {
  const scenario = await lab.adopted("pin", runs(4), { rollout: PATIENT });
  await scenario.changeTemplate(moreMemory);
  lab.proxy.decide = async (request) => {
    if (!isWrite(request)) return;
    lab.proxy.decide = () => undefined;
    await scenario.patch("run-1", { metadata: { annotations: { "shiftyard/keep": "domain.memory" } } });
  };
  const run = await scenario.up();
  expect([made(run), run.status.updated, lab.steps()["run-1"]]).toEqual([
    [["run-1"], ["run-2"], ["run-3", "run-4"]],
    3,
    undefined,
  ]);
  expect((await scenario.each(memory))["run-1"]).toBe("2Gi");
});

test("two stacks that run at once ask for each restart once", async () => {
  const scenario = await lab.adopted("rivals", runs(3), { rollout: PATIENT });
  const rival = new PropagationStack(lab.cluster, scenario.stack.args, scenario.stack.login);
  await scenario.changeTemplate(addRng);
  const asked = [];
  lab.proxy.decide = ({ url }) =>
    void (url.pathname.endsWith("/restart") && asked.push(url.pathname.split("/").at(-2)));
  await Promise.all([scenario.up(), rival.up()]);
  expect([asked.sort(), Object.values(await scenario.each(hasRng))]).toEqual([runs(3), [true, true, true]]);
});
