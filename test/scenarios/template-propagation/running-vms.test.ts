import { join } from "node:path";
import { expect, test } from "vitest";
import { readPlan, stackPlan, writePlan } from "../../../automation/ci/plan-file.ts";
import { FORMATS, render } from "../../../automation/ci/render.ts";
import { combineReports, stackReport } from "../../../automation/ci/result.ts";
import { addRng, hasRng } from "../../support/template-propagation/fleet.ts";
import { isPatch, planOf, RESTART, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts();
const moreSockets = ({ domain }) => (domain.cpu.sockets = 2);

test("a guest that shut down stays off, a paused one awaits its restart, and the plan names the one to restart", async () => {
  const scenario = await lab.adopted("states", ["run-off", "run-paused", "run-well"], RESTART);
  await scenario.patch("run-off", { spec: { runStrategy: "Manual" } });
  await lab.kubevirt.shutDownGuest(scenario.nameOf("run-off"));
  await lab.kubevirt.pause(scenario.nameOf("run-paused"));
  await Promise.all([scenario.shows("run-off", "Ready", "False"), scenario.shows("run-paused", "Paused")]);
  await scenario.changeTemplate(addRng);

  const run = await scenario.up();
  expect(planOf(run)).toMatchObject({
    restarts: ["states/run-well"],
    leftAwaitingRestart: ["states/run-paused"],
  });
  expect(run.output).toMatch(/1 VM to restart:\n +states\/run-well\n/);
  expect(run.output).toContain("take no live updates");
  expect([lab.kubevirt.restarts, run.status.awaitingRestart]).toEqual([["states/run-well"], 1]);
  expect((await scenario.instance("run-off")).status.phase).toBe("Succeeded");
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a staged change that the Template withdraws is undone without allow, and nothing restarts", async () => {
  const scenario = await lab.adopted("revert", ["run-1"], { allow: ["firmware"] });
  const original = scenario.template;
  await scenario.changeTemplate(
    ({ domain }) => (domain.firmware = { bootloader: { efi: { secureBoot: false } } }),
  );
  await scenario.up();
  await scenario.shows("run-1", "RestartRequired");

  await lab.cluster.apply(original);
  scenario.configure(RESTART);
  expect((await scenario.up()).status).toMatchObject({ held: 0, updated: 1, awaitingRestart: 0 });
  expect([await scenario.each((domain) => domain.firmware?.bootloader), lab.kubevirt.restarts]).toEqual([
    { "run-1": undefined },
    [],
  ]);
});

test("more sockets on a VM that cannot migrate are held, until a restart may bring them", async () => {
  const scenario = await lab.adopted("pinned", ["run-1"]);
  lab.kubevirt.unmigratable.add("pinned/run-1");
  await lab.kubevirt.reconcile(scenario.nameOf("run-1"));
  await scenario.shows("run-1", "LiveMigratable", "False");
  await scenario.changeTemplate(moreSockets);
  expect((await scenario.up()).output).toContain("KubeVirt might evict it");

  scenario.configure(RESTART);
  await scenario.up();
  expect(lab.kubevirt.restarts).toEqual(["pinned/run-1"]);
  expect((await scenario.instance("run-1")).status.currentCPUTopology.sockets).toBe(2);
});

test("the dry run foretells the refusals that depend on the cluster's configuration", async () => {
  const limited = ({ domain }) => (domain.memory.maxGuest = "4Gi");
  const scenario = await lab.adopted("refused", ["run-1"], { allow: ["machineType"] }, limited);
  const original = scenario.template;
  for (const change of [
    ({ domain }) => (domain.machine = { type: "pc-i440fx-2.12" }),
    ({ domain }) => (domain.memory.guest = "3G"),
  ]) {
    scenario.template = original;
    await scenario.changeTemplate(change);
    const preview = await scenario.preview();
    expect(preview.output).toContain("the server refuses it");
    expect(planOf(preview)).toMatchObject({ pending: false, leftAwaitingRestart: [] });
  }
});

test("cloud-init on a disk that persists leaves the VM awaiting a restart that is not made", async () => {
  const scenario = await lab.adopted("init", ["run-1"], RESTART);
  await scenario.changeTemplate(({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "locale: C\n"));
  await scenario.up();
  await scenario.shows("run-1", "RestartRequired");
  expect(await scenario.up()).toMatchObject({ changed: [], status: { awaitingRestart: 1 } });
  expect(lab.kubevirt.restarts).toEqual([]);
});

test("a saved plan's change reaches new VMs, but only the VMs that it names are restarted", async () => {
  const scenario = await lab.adopted("review", ["run-1"], RESTART);
  const original = scenario.template;
  await scenario.changeTemplate(addRng);
  const preview = { steps: [], messages: [], errors: [], propagation: [(await scenario.preview()).report] };
  const report = combineReports("plan", [stackReport("plan", "test", preview)]);
  for (const format of FORMATS)
    expect(render(report, format)).toMatch(/(1 VM to restart:|"restarts": \[)\s+"?review\/run-1/);
  const file = join(lab.site.dir, "plan.json");
  writePlan(file, "shiftyard", [stackPlan("test", {}, preview)]);
  const { templates } = readPlan(file, "shiftyard")[0].templates;
  scenario.template = original;
  await scenario.add(["run-2"]);
  // With no base, a VM that is a second newer than the Template's change would count as made from it.
  const base = (await scenario.vm("run-1")).metadata.annotations["shiftyard/base"];
  await scenario.patch("run-2", { metadata: { annotations: { "shiftyard/base": base } } });

  // A plan file of format 1 names none.
  scenario.stack.limits = { reviewed: { templates: templates.map(({ restarts, ...rest }) => rest) } };
  expect(planOf(await scenario.preview()).restarts).toEqual([]);
  scenario.stack.limits = { reviewed: { templates } };
  const { output } = await scenario.up();
  expect(output).toMatch(/since the saved plan does not name them:\n +review\/run-2/);
  expect([lab.kubevirt.restarts, await scenario.each(hasRng)]).toEqual([
    ["review/run-1"],
    { "run-1": true, "run-2": true },
  ]);
});

test("a guest that is paused after the plan named it is not restarted", async () => {
  const scenario = await lab.adopted("race", ["run-1"], RESTART);
  await scenario.changeTemplate(addRng);
  lab.proxy.decide = async (request) => {
    if (!isPatch(request)) return;
    lab.proxy.decide = () => undefined;
    await lab.kubevirt.pause(scenario.nameOf("run-1"));
  };
  expect([(await scenario.up()).status.awaitingRestart, lab.kubevirt.restarts]).toEqual([1, []]);
});
