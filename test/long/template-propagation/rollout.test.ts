// Rollouts over many running VMs and several Templates. All run in this process.
import { expect, test } from "vitest";
import { INSTANCES, VM_ACTIONS } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { isPatch, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts();

const FIVE = ["run-1", "run-2", "run-3", "run-4", "run-5"];

test("ifRequired restarts only the running VMs that need it, also for a change from an earlier run", async () => {
  const scenario = await lab.adopted("later", ["run-needs", "run-restarted", "stopped"]);
  await scenario.changeTemplate(addRng);
  const { status } = await scenario.up();
  expect([lab.kubevirt.restarts, status.awaitingRestart]).toEqual([[], 2]);

  // This owner restarts by themselves, and then stages a change of their own, which is not Shiftyard's to force.
  const name = { namespace: "later", name: "run-restarted" };
  const old = (await lab.cluster.api.get(INSTANCES, name)).metadata.uid;
  await lab.cluster.api.update(VM_ACTIONS, name, {}, { subresource: "restart" });
  await until(
    "a new instance",
    async () => ((await lab.cluster.api.get(INSTANCES, name))?.metadata.uid ?? old) !== old,
  );
  await scenario.patch("run-restarted", { spec: { template: { spec: { domain: { cpu: { cores: 2 } } } } } });
  await scenario.add(["run-new"]);
  lab.kubevirt.restarts.length = 0;

  scenario.configure({ rollout: { restart: "ifRequired" } });
  expect((await scenario.up()).output).toContain("1 to restart");
  expect(lab.kubevirt.restarts).toEqual(["later/run-needs"]);
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a live change goes to the canary first and then in batches, and needs a restart only where it is staged", async () => {
  const scenario = await lab.adopted("live", [...FIVE, "stopped"], {
    rollout: { restart: "ifRequired", batchSize: 2 },
  });
  lab.proxy.requests.length = 0;
  await scenario.changeTemplate(moreMemory);
  const { output } = await scenario.up();
  expect(output).toContain("canary: live/run-1");
  expect(output).toContain("batch 2 of 2: live/run-4, live/run-5");
  expect(lab.proxy.requests.find(isPatch).url.pathname).toMatch(/run-1$/);
  expect([lab.kubevirt.restarts, new Set(Object.values(await scenario.each(memory)))]).toEqual([
    [],
    new Set(["4Gi"]),
  ]);

  await lab.kubevirt.configure({ strategy: "Stage" });
  await scenario.changeTemplate(({ domain }) => (domain.cpu.sockets = 2));
  await scenario.up();
  expect(lab.kubevirt.restarts.toSorted()).toEqual(FIVE.map((name) => `live/${name}`));
});

test("one Template's failure does not keep the next from its turn, and a VM that was down anyway stops nothing", async () => {
  const scenario = await lab.adopted("turns", ["a-first", "refused", "run-down", "run-well"], {
    rollout: {
      restart: "ifRequired",
    },
  });
  const other = sampleTemplate("other", "turns");
  await lab.cluster.apply(other, vmFrom(other, "turns/other"));
  await scenario.up();
  lab.kubevirt.stalled.add("turns/run-down");
  await lab.kubevirt.reconcile({ namespace: "turns", name: "run-down" });
  lab.kubevirt.refuse = (vm) => (vm.metadata.name === "refused" ? "over quota" : undefined);
  await Promise.all([scenario.changeTemplate(addRng), lab.cluster.apply(edit(other, addRng))]);

  const output = await refusal(scenario.up());
  expect(output).toContain("turns/app: 1 VM failed.");
  expect(Object.entries(await scenario.each(hasRng)).filter(([, has]) => !has)).toEqual([["refused", false]]);
  expect(lab.kubevirt.restarts).toEqual(["turns/run-well", "turns/run-down"]);
});

test("a refused canary is replaced by the next, and one whose live update is stuck stops every rerun", async () => {
  const scenario = await lab.adopted("stuck", ["a-sample", "run-1", "run-2", "run-3"], {
    rollout: { timeoutSeconds: 2 },
  });
  lab.kubevirt.refuse = (vm) => (vm.metadata.name === "run-1" ? "over quota" : undefined);
  lab.kubevirt.hotplugStalled.add("stuck/run-2");
  await scenario.changeTemplate(moreMemory);
  expect(await refusal(scenario.up())).toContain("stuck/run-2: its live update did not finish");
  expect((await scenario.up()).status).toMatchObject({ held: 4 });
  expect(Object.values(await scenario.each(memory))).toEqual(["2Gi", "2Gi", "2Gi", "2Gi"]);
});

test("rollout.maxFailures counts across a component's Templates", async () => {
  const scenario = await lab.adopted("shared", ["run-1"], {
    rollout: { timeoutSeconds: 1, onFailure: "leave" },
  });
  const other = edit(sampleTemplate("other", "shared"), ({ vm }) => (vm.spec.runStrategy = "Always"));
  await lab.cluster.apply(other, vmFrom(other, "shared/run-2"));
  await until("run-2 to run", async () => (await scenario.vm("run-2")).status?.ready);
  await scenario.up();
  for (const name of ["run-1", "run-2"]) lab.kubevirt.hotplugStalled.add(`shared/${name}`);
  await Promise.all([scenario.changeTemplate(moreMemory), lab.cluster.apply(edit(other, moreMemory))]);

  expect(await refusal(scenario.up())).toContain(
    "1 VM still waiting, because rollout.maxFailures (1) was reached",
  );
  expect(Object.values(await scenario.each(memory)).sort()).toEqual(["2Gi", "4Gi"]);
});
