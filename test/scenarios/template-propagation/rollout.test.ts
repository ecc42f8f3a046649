import { beforeAll, beforeEach, expect, test } from "vitest";
import { INSTANCES, VM_ACTIONS } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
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
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
useIdleClock();
let cluster, kubevirt, proxy;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
  proxy = await FaultProxy.start(site, cluster);
});
beforeEach(async () => {
  await kubevirt.configure({ strategy: "LiveUpdate" });
  kubevirt.refuse = () => undefined;
  kubevirt.restarts.length = proxy.requests.length = proxy.peakWrites = 0;
  proxy.decide = () => undefined;
});

const FIVE = ["run-1", "run-2", "run-3", "run-4", "run-5"];
const isWrite = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");

async function adoptedVms(namespace, names, rollout = {}) {
  const scenario = await Scenario.create(cluster, namespace, { rollout }, { kubeconfig: proxy.kubeconfig });
  await scenario.add(names);
  await scenario.up();
  return scenario;
}

test("when the second of five never gets Ready, the other three are untouched until another try is asked for", async () => {
  const rollout = { restart: "ifRequired", batchSize: 1, timeoutSeconds: 2, onFailure: "leave" };
  const scenario = await adoptedVms("stall", FIVE, rollout);
  await scenario.changeTemplate(addRng);
  proxy.decide = ({ url }) =>
    void (url.pathname.endsWith("run-2/restart") && kubevirt.stalled.add("stall/run-2"));

  const output = await refusal(scenario.up());
  expect(output).toContain("stall/run-2: no new instance became Ready after its restart within 2 s");
  expect(output).toContain("3 VMs left untouched");
  // A rerun must not go on to break one more VM each time.
  expect((await scenario.up()).status).toMatchObject({ held: 3 });
  expect(Object.values(await scenario.each(hasRng))).toEqual([true, true, false, false, false]);

  kubevirt.stalled.clear();
  await kubevirt.reconcile({ namespace: "stall", name: "run-2" });
  scenario.configure({ rollout: { ...rollout, retry: 1 } });
  const { status } = await scenario.up();
  expect(kubevirt.restarts).toEqual(FIVE.map((name) => `stall/${name}`));
  expect(status).toMatchObject({ current: 5, awaitingRestart: 0 });
  expect((await scenario.preview()).changed).toEqual([]);
});

test("ifRequired restarts only the running VMs that need it, also for a change from an earlier run", async () => {
  const scenario = await adoptedVms("later", ["run-needs", "run-restarted", "stopped"]);
  await scenario.changeTemplate(addRng);
  const { status } = await scenario.up();
  expect([kubevirt.restarts, status.awaitingRestart]).toEqual([[], 2]);

  // This owner restarts by themselves, and then stages a change of their own, which is not Shiftyard's to force.
  const name = { namespace: "later", name: "run-restarted" };
  const old = (await cluster.api.get(INSTANCES, name)).metadata.uid;
  await cluster.api.update(VM_ACTIONS, name, {}, { subresource: "restart" });
  await until(
    "a new instance",
    async () => ((await cluster.api.get(INSTANCES, name))?.metadata.uid ?? old) !== old,
  );
  await scenario.patch("run-restarted", { spec: { template: { spec: { domain: { cpu: { cores: 2 } } } } } });
  await scenario.add(["run-new"]);
  kubevirt.restarts.length = 0;

  scenario.configure({ rollout: { restart: "ifRequired" } });
  expect((await scenario.up()).output).toContain("1 to restart");
  expect(kubevirt.restarts).toEqual(["later/run-needs"]);
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a live change goes to the canary first and then in batches, and needs a restart only where it is staged", async () => {
  const scenario = await adoptedVms("live", [...FIVE, "stopped"], { restart: "ifRequired", batchSize: 2 });
  proxy.requests.length = 0;
  await scenario.changeTemplate(moreMemory);
  const { output } = await scenario.up();
  expect(output).toContain("canary: live/run-1");
  expect(output).toContain("batch 2 of 2: live/run-4, live/run-5");
  expect(proxy.requests.find(isWrite).url.pathname).toMatch(/run-1$/);
  expect([kubevirt.restarts, new Set(Object.values(await scenario.each(memory)))]).toEqual([
    [],
    new Set(["4Gi"]),
  ]);

  await kubevirt.configure({ strategy: "Stage" });
  await scenario.changeTemplate(({ domain }) => (domain.cpu.sockets = 2));
  await scenario.up();
  expect(kubevirt.restarts.toSorted()).toEqual(FIVE.map((name) => `live/${name}`));
});

test("a VM that the server refuses fails the run by name, the rest go on, and a revert undoes them", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `vm-${index + 10}`);
  const scenario = await adoptedVms("refusal", names, { concurrency: 2 });
  const original = scenario.template;
  const before = await scenario.each((_domain, vm) => vm.spec);
  kubevirt.refuse = (vm) => (vm.metadata.name === "vm-15" ? "over quota" : undefined);
  proxy.peakWrites = 0;
  await scenario.changeTemplate(addRng);
  expect(await refusal(scenario.up())).toMatch(/refusal\/vm-15: the server refuses it: .*over quota/);
  expect(Object.entries(await scenario.each(hasRng)).filter(([, has]) => !has)).toEqual([["vm-15", false]]);
  expect(proxy.peakWrites).toBe(2);

  await cluster.apply(original);
  await scenario.up();
  expect(await scenario.each((_domain, vm) => vm.spec)).toEqual(before);
});

test("an edit that races with the write is read again and kept, and a change that the plan lacked is not made", async () => {
  const scenario = await adoptedVms("race", ["racing", "unplanned"]);
  scenario.configure({ onConflict: "useTemplate", allow: ["lessMemory"] });
  await scenario.changeTemplate(moreMemory);
  const edits = { racing: { cpu: { sockets: 3 } }, unplanned: { memory: { guest: "3Gi" } } };
  proxy.decide = async (request) => {
    const name = request.url.pathname.split("/").at(-1);
    if (!isWrite(request) || !edits[name]) return;
    const domain = edits[name];
    delete edits[name];
    await scenario.patch(name, { spec: { template: { spec: { domain } } } });
  };
  await scenario.up();
  expect(await scenario.each((domain) => [domain.cpu.sockets, memory(domain)])).toEqual({
    racing: [3, "4Gi"],
    unplanned: [1, "3Gi"],
  });
});

test("a write and a restart whose answers are lost are each made once", async () => {
  const scenario = await adoptedVms("lost", ["run-1", "stopped"], { restart: "ifRequired" });
  await scenario.changeTemplate(addRng);
  const unanswered = new Set(["restart", "stopped"]);
  proxy.decide = ({ method, url }) =>
    method !== "GET" && !url.searchParams.has("dryRun") && unanswered.delete(url.pathname.split("/").at(-1))
      ? "lostReply"
      : undefined;
  await scenario.up();
  expect([unanswered.size, await scenario.each(hasRng), kubevirt.restarts]).toEqual([
    0,
    { "run-1": true, stopped: true },
    ["lost/run-1"],
  ]);
  expect((await scenario.preview()).changed).toEqual([]);
});

test("one Template's failure does not keep the next from its turn, and a VM that was down anyway stops nothing", async () => {
  const scenario = await adoptedVms("turns", ["a-first", "refused", "run-down", "run-well"], {
    restart: "ifRequired",
  });
  const other = sampleTemplate("other", "turns");
  await cluster.apply(other, vmFrom(other, "turns/other"));
  await scenario.up();
  kubevirt.stalled.add("turns/run-down");
  await kubevirt.reconcile({ namespace: "turns", name: "run-down" });
  kubevirt.refuse = (vm) => (vm.metadata.name === "refused" ? "over quota" : undefined);
  await Promise.all([scenario.changeTemplate(addRng), cluster.apply(edit(other, addRng))]);

  const output = await refusal(scenario.up());
  expect(output).toContain("turns/app: 1 VM failed.");
  expect(Object.entries(await scenario.each(hasRng)).filter(([, has]) => !has)).toEqual([["refused", false]]);
  expect(kubevirt.restarts).toEqual(["turns/run-well", "turns/run-down"]);
});

test("a refused canary is replaced by the next, and one whose live update is stuck stops every rerun", async () => {
  const scenario = await adoptedVms("stuck", ["a-sample", "run-1", "run-2", "run-3"], { timeoutSeconds: 2 });
  kubevirt.refuse = (vm) => (vm.metadata.name === "run-1" ? "over quota" : undefined);
  kubevirt.hotplugStalled.add("stuck/run-2");
  await scenario.changeTemplate(moreMemory);
  expect(await refusal(scenario.up())).toContain("stuck/run-2: its live update did not finish");
  expect((await scenario.up()).status).toMatchObject({ held: 4 });
  expect(Object.values(await scenario.each(memory))).toEqual(["2Gi", "2Gi", "2Gi", "2Gi"]);
});

test("a failure is reported by the run in which it happened, and not once nothing is left to do", async () => {
  const scenario = await adoptedVms("once", ["a-first", "refused"]);
  kubevirt.refuse = (vm) => (vm.metadata.name === "refused" ? "over quota" : undefined);
  await scenario.changeTemplate(addRng);
  expect(await refusal(scenario.up())).toContain("once/app: 1 VM failed.");

  // The refused VM is now the dry run's sample, so it is held, and the rollout keeps its last outputs.
  expect(await scenario.up()).toMatchObject({ changed: [], status: { held: 1 } });
  expect(scenario.stack.state.get("rollout-once/app").outputs.failure.message).toContain("over quota");
});

test("rollout.maxFailures counts across a component's Templates", async () => {
  const scenario = await adoptedVms("shared", ["run-1"], { timeoutSeconds: 1, onFailure: "leave" });
  const other = edit(sampleTemplate("other", "shared"), ({ vm }) => (vm.spec.runStrategy = "Always"));
  await cluster.apply(other, vmFrom(other, "shared/run-2"));
  await until("run-2 to run", async () => (await scenario.vm("run-2")).status?.ready);
  await scenario.up();
  for (const name of ["run-1", "run-2"]) kubevirt.hotplugStalled.add(`shared/${name}`);
  await Promise.all([scenario.changeTemplate(moreMemory), cluster.apply(edit(other, moreMemory))]);

  expect(await refusal(scenario.up())).toContain(
    "1 VM left untouched, because rollout.maxFailures (1) was reached",
  );
  expect(Object.values(await scenario.each(memory)).sort()).toEqual(["2Gi", "4Gi"]);
});
