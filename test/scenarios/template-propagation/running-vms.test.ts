import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { readPlan, stackPlan, writePlan } from "../../../automation/ci/plan-file.ts";
import { FORMATS, render } from "../../../automation/ci/render.ts";
import { combineReports, stackReport } from "../../../automation/ci/result.ts";
import { INSTANCES } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { useIdleClock } from "../../support/clock.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { CATALOG } from "../../support/template-propagation/recorded.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
useIdleClock();
let cluster, kubevirt, proxy;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site, ["instancetypes"]));
  await cluster.apply(...CATALOG.map(({ metadata: { name }, ...rest }) => ({ ...rest, metadata: { name } })));
  proxy = await FaultProxy.start(site, cluster);
});
beforeEach(async () => {
  await kubevirt.configure({ strategy: "LiveUpdate" });
  kubevirt.restarts.length = 0;
  proxy.decide = () => undefined;
});

const RESTART = { rollout: { restart: "ifRequired" } };
const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const moreSockets = ({ domain }) => (domain.cpu.sockets = 2);
const sized =
  (name) =>
  ({ vm, domain }) => [delete domain.cpu, delete domain.memory, (vm.spec.instancetype = { name })];
const planOf = ({ report }) => report.templates[0];
const isWrite = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");

async function adoptedVms(namespace, names, settings = {}, setUp = () => {}) {
  const scenario = await Scenario.create(cluster, namespace, settings, { kubeconfig: proxy.kubeconfig });
  await scenario.changeTemplate(setUp);
  await scenario.add(names);
  await scenario.up();
  proxy.requests.length = 0;
  return Object.assign(scenario, {
    nameOf: (name) => ({ namespace, name }),
    instance: (name) => cluster.api.get(INSTANCES, { namespace, name }),
    shows: (name, type, status = "True") =>
      until(`${name} to have ${type}`, async () =>
        (await scenario.vm(name)).status.conditions.some(
          (each) => each.type === type && each.status === status,
        ),
      ),
  });
}

test("a guest that shut down stays off, a paused one awaits its restart, and the plan names the one to restart", async () => {
  const scenario = await adoptedVms("states", ["run-off", "run-paused", "run-well"], RESTART);
  await scenario.patch("run-off", { spec: { runStrategy: "Manual" } });
  await kubevirt.shutDownGuest(scenario.nameOf("run-off"));
  await kubevirt.pause(scenario.nameOf("run-paused"));
  await Promise.all([scenario.shows("run-off", "Ready", "False"), scenario.shows("run-paused", "Paused")]);
  await scenario.changeTemplate(addRng);

  const run = await scenario.up();
  expect(planOf(run)).toMatchObject({
    restarts: ["states/run-well"],
    leftAwaitingRestart: ["states/run-paused"],
  });
  expect(run.output).toMatch(/1 VM to restart:\n +states\/run-well\n/);
  expect(run.output).toContain("take no live updates");
  expect([kubevirt.restarts, run.status.awaitingRestart]).toEqual([["states/run-well"], 1]);
  expect((await scenario.instance("run-off")).status.phase).toBe("Succeeded");
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a staged change that the Template withdraws is undone without allow, and nothing restarts", async () => {
  const scenario = await adoptedVms("revert", ["run-1"], { allow: ["firmware"] });
  const original = scenario.template;
  await scenario.changeTemplate(
    ({ domain }) => (domain.firmware = { bootloader: { efi: { secureBoot: false } } }),
  );
  await scenario.up();
  await scenario.shows("run-1", "RestartRequired");

  await cluster.apply(original);
  scenario.configure(RESTART);
  expect((await scenario.up()).status).toMatchObject({ held: 0, updated: 1, awaitingRestart: 0 });
  expect([await scenario.each((domain) => domain.firmware?.bootloader), kubevirt.restarts]).toEqual([
    { "run-1": undefined },
    [],
  ]);
});

test("each change that acts on a guest goes through a canary and is seen there, under Stage too", async () => {
  const scenario = await adoptedVms("acts", ["run-1"], { allow: ["addDisk", "nicBinding", "otherHardware"] });
  await kubevirt.configure({ strategy: "Stage" });
  await cluster.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: scenario.nameOf("extra-run-1"),
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Gi" } } },
  });
  for (const change of [
    ({ spec, devices }) => [
      devices.interfaces.push({ name: "lan", bridge: {} }),
      spec.networks.push({ name: "lan", multus: { networkName: "a" } }),
    ],
    ({ spec }) => (spec.networks[1].multus.networkName = "b"),
    ({ devices }) => (devices.interfaces[1].state = "down"),
    ({ spec, devices }) => [
      devices.disks.push({ name: "extra", disk: { bus: "scsi" } }),
      spec.volumes.push({
        name: "extra",
        persistentVolumeClaim: { claimName: "extra-${NAME}", hotpluggable: true },
      }),
    ],
  ]) {
    await scenario.changeTemplate(change);
    const { output, status } = await scenario.up();
    expect([output, status.awaitingRestart]).toEqual([expect.stringContaining("canary: acts/run-1"), 0]);
    const [{ spec }, vm] = await Promise.all([scenario.instance("run-1"), scenario.vm("run-1")]);
    expect(spec).toMatchObject({
      networks: vm.spec.template.spec.networks,
      volumes: vm.spec.template.spec.volumes,
    });
  }
});

test("an inert change has no canary, and reads many instances with one list", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `run-${index}`);
  const scenario = await adoptedVms("inert", names);
  const instanceReads = () =>
    proxy.requests.filter(({ url }) => url.pathname.includes("virtualmachineinstances"));
  await scenario.preview();
  expect(instanceReads()).toEqual([]);
  await scenario.changeTemplate(addRng);
  const { output, status } = await scenario.up();
  expect([output.includes("canary"), status.awaitingRestart]).toEqual([false, 12]);
  // The plan and the rollout each read eight by name, and then list.
  expect(instanceReads()).toHaveLength(18);
});

test("more sockets on a VM that cannot migrate are held, until a restart may bring them", async () => {
  const scenario = await adoptedVms("pinned", ["run-1"]);
  kubevirt.unmigratable.add("pinned/run-1");
  await kubevirt.reconcile(scenario.nameOf("run-1"));
  await scenario.shows("run-1", "LiveMigratable", "False");
  await scenario.changeTemplate(moreSockets);
  expect((await scenario.up()).output).toContain("KubeVirt might evict it");

  scenario.configure(RESTART);
  await scenario.up();
  expect(kubevirt.restarts).toEqual(["pinned/run-1"]);
  expect((await scenario.instance("run-1")).status.currentCPUTopology.sockets).toBe(2);
});

test("a misspelt instancetype is held in preview; where it cannot be read, its Failure fails the canary", async () => {
  const settings = { allow: ["otherHardware"] };
  const scenario = await adoptedVms("typo", ["run-1", "run-2"], settings, sized("small"));
  await scenario.changeTemplate(sized("larg"));
  const preview = await scenario.preview();
  expect([preview.output, planOf(preview).pending]).toEqual([
    expect.stringContaining("there is no virtualmachineclusterinstancetype larg"),
    false,
  ]);

  // A new stack, with only the rights that the first release asked for.
  scenario.stack.state.clear();
  scenario.stack.login.kubeconfig = await cluster.user("released-rights", {
    typo: [
      rule("template.openshift.io", "templates", "list"),
      rule("kubevirt.io", "virtualmachines", "get", "list", "patch"),
      rule("kubevirt.io", "virtualmachineinstances", "get"),
    ],
  });
  expect(await refusal(scenario.up())).toMatch(/typo\/run-1: KubeVirt reports a Failure: .*"larg" not found/);
  expect(await scenario.each((_domain, vm) => vm.spec.instancetype.name)).toEqual({
    "run-1": "small",
    "run-2": "small",
  });

  await scenario.changeTemplate(sized("large"));
  expect((await scenario.up()).output).toContain("the two instancetypes were not compared");
  expect((await scenario.instance("run-2")).status.memory.guestCurrent).toBe("4Gi");
});

test("a login that may get instances but not list them plans and restarts many VMs", async () => {
  const names = Array.from({ length: 10 }, (_, index) => `run-${index}`);
  const scenario = await adoptedVms("unlisted", names, { rollout: { restart: "ifRequired", batchSize: 10 } });
  scenario.stack.state.clear();
  scenario.stack.login.kubeconfig = await cluster.user("no-list", {
    unlisted: [
      rule("template.openshift.io", "templates", "list"),
      rule("kubevirt.io", "virtualmachines", "get", "list", "patch"),
      rule("kubevirt.io", "virtualmachineinstances", "get"),
      rule("subresources.kubevirt.io", "virtualmachines/restart", "update"),
    ],
  });
  await scenario.changeTemplate(addRng);
  const all = names.map((name) => `unlisted/${name}`);
  expect([planOf(await scenario.up()).restarts, kubevirt.restarts.toSorted()]).toEqual([all, all]);
});

test("the dry run foretells the refusals that depend on the cluster's configuration", async () => {
  const limited = ({ domain }) => (domain.memory.maxGuest = "4Gi");
  const scenario = await adoptedVms("refused", ["run-1"], { allow: ["machineType"] }, limited);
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

test("a new DataVolume is counted while it imports, and its restart is made afterwards", async () => {
  const scenario = await adoptedVms("import", ["run-1"], { allow: ["addDisk"] });
  kubevirt.importing.add("import/run-1");
  await scenario.changeTemplate(({ vm, spec, devices }) => {
    const storage = { resources: { requests: { storage: "1Gi" } } };
    vm.spec.dataVolumeTemplates.push({
      metadata: { name: "${NAME}-data" },
      spec: { source: { blank: {} }, storage },
    });
    spec.volumes.push({ name: "data", dataVolume: { name: "${NAME}-data" } });
    devices.disks.push({ name: "data", disk: { bus: "virtio" } });
  });
  expect((await scenario.up()).status.awaitingRestart).toBe(1);
  expect((await scenario.up()).status.awaitingRestart).toBe(1);

  scenario.configure(RESTART);
  let reads = 0;
  proxy.decide = async ({ url }) => {
    if (!url.pathname.endsWith("virtualmachines/run-1") || ++reads !== 5) return;
    expect(kubevirt.restarts).toEqual([]);
    kubevirt.importing.clear();
    await kubevirt.reconcile(scenario.nameOf("run-1"));
  };
  await scenario.up();
  expect((await scenario.instance("run-1")).spec.volumes.map(({ name }) => name)).toContain("data");
});

test("cloud-init on a disk that persists leaves the VM awaiting a restart that is not made", async () => {
  const scenario = await adoptedVms("init", ["run-1"], RESTART);
  await scenario.changeTemplate(({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "locale: C\n"));
  await scenario.up();
  await scenario.shows("run-1", "RestartRequired");
  expect(await scenario.up()).toMatchObject({ changed: [], status: { awaitingRestart: 1 } });
  expect(kubevirt.restarts).toEqual([]);
});

test("a canary whose hotplug has no condition yet does not pass", async () => {
  const scenario = await adoptedVms("late", ["run-1", "run-2"], { rollout: { timeoutSeconds: 2 } });
  kubevirt.hotplugUnnoticed.add("late/run-1");
  await scenario.changeTemplate(moreMemory);
  expect(await refusal(scenario.up())).toContain("late/run-1: its live update did not finish");
  expect(await scenario.each(memory)).toEqual({ "run-1": "2Gi", "run-2": "2Gi" });
});

test("a saved plan's change reaches new VMs, but only the VMs that it names are restarted", async () => {
  const scenario = await adoptedVms("review", ["run-1"], RESTART);
  const original = scenario.template;
  await scenario.changeTemplate(addRng);
  const preview = { steps: [], messages: [], errors: [], propagation: [(await scenario.preview()).report] };
  const report = combineReports("plan", [stackReport("plan", "test", preview)]);
  for (const format of FORMATS)
    expect(render(report, format)).toMatch(/(1 VM to restart:|"restarts": \[)\s+"?review\/run-1/);
  const file = join(site.dir, "plan.json");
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
  expect([kubevirt.restarts, await scenario.each(hasRng)]).toEqual([
    ["review/run-1"],
    { "run-1": true, "run-2": true },
  ]);
});

test("a guest that is paused after the plan named it is not restarted", async () => {
  const scenario = await adoptedVms("race", ["run-1"], RESTART);
  await scenario.changeTemplate(addRng);
  proxy.decide = async (request) => {
    if (!isWrite(request)) return;
    proxy.decide = () => undefined;
    await kubevirt.pause(scenario.nameOf("run-1"));
  };
  expect([(await scenario.up()).status.awaitingRestart, kubevirt.restarts]).toEqual([1, []]);
});
