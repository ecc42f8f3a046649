import { expect, test } from "vitest";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { isPatch, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts();

const FIVE = ["run-1", "run-2", "run-3", "run-4", "run-5"];

test("when the second of five never gets Ready, the other three are untouched until another try is asked for", async () => {
  const rollout = { restart: "ifRequired", batchSize: 1, timeoutSeconds: 2, onFailure: "leave" };
  const scenario = await lab.adopted("stall", FIVE, { rollout });
  await scenario.changeTemplate(addRng);
  lab.proxy.decide = ({ url }) =>
    void (url.pathname.endsWith("run-2/restart") && lab.kubevirt.stalled.add("stall/run-2"));

  const output = await refusal(scenario.up());
  expect(output).toContain("stall/run-2: no new instance became Ready after its restart within 2 s");
  expect(output).toContain("3 VMs still waiting");
  // A rerun must not go on to break one more VM each time.
  expect((await scenario.up()).status).toMatchObject({ held: 3 });
  expect(Object.values(await scenario.each(hasRng))).toEqual([true, true, false, false, false]);

  lab.kubevirt.stalled.clear();
  await lab.kubevirt.reconcile({ namespace: "stall", name: "run-2" });
  scenario.configure({ rollout: { ...rollout, retry: 1 } });
  const { status } = await scenario.up();
  expect(lab.kubevirt.restarts).toEqual(FIVE.map((name) => `stall/${name}`));
  expect(status).toMatchObject({ current: 5, awaitingRestart: 0 });
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a VM that the server refuses fails the run by name, the rest go on, and a revert undoes them", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `vm-${index + 10}`);
  const scenario = await lab.adopted("refusal", names, { rollout: { concurrency: 2 } });
  const original = scenario.template;
  const before = await scenario.each((_domain, vm) => vm.spec);
  lab.kubevirt.refuse = (vm) => (vm.metadata.name === "vm-15" ? "over quota" : undefined);
  lab.proxy.peakWrites = 0;
  await scenario.changeTemplate(addRng);
  expect(await refusal(scenario.up())).toMatch(/refusal\/vm-15: the server refuses it: .*over quota/);
  expect(Object.entries(await scenario.each(hasRng)).filter(([, has]) => !has)).toEqual([["vm-15", false]]);
  expect(lab.proxy.peakWrites).toBe(2);

  await lab.cluster.apply(original);
  await scenario.up();
  expect(await scenario.each((_domain, vm) => vm.spec)).toEqual(before);
});

test("an edit that races with the write is read again and kept, and a change that the plan lacked is not made", async () => {
  const scenario = await lab.adopted("race", ["racing", "unplanned"]);
  scenario.configure({ onConflict: "useTemplate", allow: ["lessMemory"] });
  await scenario.changeTemplate(moreMemory);
  const edits = { racing: { cpu: { sockets: 3 } }, unplanned: { memory: { guest: "3Gi" } } };
  lab.proxy.decide = async (request) => {
    const name = request.url.pathname.split("/").at(-1);
    if (!isPatch(request) || !edits[name]) return;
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
  const scenario = await lab.adopted("lost", ["run-1", "stopped"], { rollout: { restart: "ifRequired" } });
  await scenario.changeTemplate(addRng);
  const unanswered = new Set(["restart", "stopped"]);
  lab.proxy.decide = ({ method, url }) =>
    method !== "GET" && !url.searchParams.has("dryRun") && unanswered.delete(url.pathname.split("/").at(-1))
      ? "lostReply"
      : undefined;
  await scenario.up();
  expect([unanswered.size, await scenario.each(hasRng), lab.kubevirt.restarts]).toEqual([
    0,
    { "run-1": true, stopped: true },
    ["lost/run-1"],
  ]);
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a failure is reported by the run in which it happened, and not once nothing is left to do", async () => {
  const scenario = await lab.adopted("once", ["a-first", "refused"]);
  lab.kubevirt.refuse = (vm) => (vm.metadata.name === "refused" ? "over quota" : undefined);
  await scenario.changeTemplate(addRng);
  expect(await refusal(scenario.up())).toContain("once/app: 1 VM failed.");

  // The refused VM is now the dry run's sample, so it is held, and the rollout keeps its last outputs.
  expect(await scenario.up()).toMatchObject({ changed: [], status: { held: 1 } });
  expect(scenario.stack.state.get("rollout-once/app").outputs.failure.message).toContain("over quota");
});
