// What waits for the window, and what happens when it closes. All run in this process.
import { afterEach, describe, expect, test, vi } from "vitest";
import { stackPlan } from "../../../automation/ci/plan-file.ts";
import { stackReport } from "../../../automation/ci/result.ts";
import { until } from "../../../sandbox/site.ts";
import { setClock } from "../../support/clock.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { isPatch, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts();
afterEach(() => vi.restoreAllMocks());

describe("the window", () => {
  const window = { days: ["sat"], from: "22:00", until: "04:00", timeZone: "Europe/Riga" };
  const settings = { rollout: { window, restart: "ifRequired", batchSize: 1 } };
  const [THURSDAY, SATURDAY, NEXT_SATURDAY] = ["2026-01-08T12:00Z", "2026-01-10T20:00Z", "2026-01-17T20:00Z"];
  const [NEARLY_CLOSED, CLOSED] = ["2026-01-11T01:58Z", "2026-01-11T02:00Z"];
  const runOf = ({ report }) => ({ steps: [], messages: [], errors: [], propagation: [report] });

  async function expectNothingPending(scenario) {
    const preview = await scenario.preview();
    const results = ["plan", "drift"].map((command) => stackReport(command, "test", runOf(preview)).result);
    expect([preview.changed, results]).toEqual([[], ["unchanged", "unchanged"]]);
    return preview;
  }

  test("a live change waits for it, is neither pending nor drift, and stopped VMs go on", async () => {
    setClock(THURSDAY);
    const scenario = await lab.adopted("live", ["run-1", "stopped"], { rollout: { window } });
    await scenario.changeTemplate(moreMemory);
    expect((await scenario.up()).status).toMatchObject({ vms: 2, current: 1, updated: 1 });
    expect(await scenario.each(memory)).toEqual({ "run-1": "2Gi", stopped: "4Gi" });
    const { output, report } = await expectNothingPending(scenario);
    expect(output).toContain(
      "1 live update waits for rollout.window, until Sat 2026-01-10 22:00 Europe/Riga",
    );
    expect(report.templates[0].waiting).toMatchObject({
      until: "2026-01-10T20:00:00.000Z",
      updates: ["live/run-1"],
    });

    setClock(SATURDAY);
    expect((await scenario.up()).output).toContain(
      "rollout.window is open until Sun 2026-01-11 04:00 Europe/Riga",
    );
    expect(await scenario.each(memory)).toEqual({ "run-1": "4Gi", stopped: "4Gi" });
  });

  test("a staged change is written at once, and Thursday's saved plan restarts its VMs on Saturday", async () => {
    setClock(THURSDAY);
    const scenario = await lab.adopted("staged", ["run-1", "run-2"], settings);
    await scenario.changeTemplate(addRng);
    scenario.stack.limits = { reviewed: stackPlan("test", {}, runOf(await scenario.preview())).templates };
    await scenario.up();
    expect([lab.kubevirt.restarts, Object.values(await scenario.each(hasRng))]).toEqual([[], [true, true]]);
    const { output, report } = await expectNothingPending(scenario);
    expect([output, report.templates[0].restarts]).toEqual([expect.stringContaining("2 restarts wait"), []]);

    setClock(SATURDAY);
    await scenario.up();
    expect(lab.kubevirt.restarts).toEqual(["staged/run-1", "staged/run-2"]);
    await expectNothingPending(scenario);
  });

  test("a VM whose first change waits gets its base meanwhile", async () => {
    setClock(THURSDAY);
    const scenario = await lab.adopted("first", ["stopped"], settings);
    await scenario.add(["run-1"]);
    await scenario.changeTemplate(moreMemory);
    await scenario.up();
    const { metadata, spec } = await scenario.vm("run-1");
    expect([metadata.annotations["shiftyard/base"], memory(spec.template.spec.domain)]).toEqual([
      expect.stringContaining("2Gi"),
      "2Gi",
    ]);
    expect((await expectNothingPending(scenario)).report.templates[0].waiting.updates).toEqual([
      "first/run-1",
    ]);
  });

  test("a waiting change that the server would refuse is held beforehand", async () => {
    setClock(THURSDAY);
    const scenario = await lab.adopted("refused", ["run-1", "run-2"], settings);
    await scenario.changeTemplate(moreMemory);
    lab.kubevirt.refuse = ({ metadata }) => (metadata.name === "run-1" ? "over quota" : undefined);
    const [{ counts, waiting }] = (await scenario.preview()).report.templates;
    expect([counts.held, waiting.updates]).toEqual([1, ["refused/run-2"]]);
  });

  test.each([
    ["a restart", "end-restart", addRng, ({ url }) => url.pathname.endsWith("/restart"), ["run-1"], 2],
    ["a write that needs a restart", "end-write", addRng, isPatch, [], 3],
    ["a live update", "end-live", moreMemory, isPatch, [], 2],
  ])("if it closes during %s, nothing more begins, and the next opening does the rest", async (...row) => {
    const [, namespace, change, closesIt, restarted, waiting] = row;
    setClock(THURSDAY);
    const names = ["run-1", "run-2", "run-3"];
    const scenario = await lab.adopted(namespace, names, settings);
    await scenario.changeTemplate(change);
    setClock(NEARLY_CLOSED);
    lab.proxy.decide = (request) => void (closesIt(request) && setClock(CLOSED));
    const { output } = await scenario.up();
    expect(output).toContain("rollout.window has closed");
    expect(output).toContain(`${waiting} waiting for the window`);
    expect(lab.kubevirt.restarts).toEqual(restarted.map((name) => `${namespace}/${name}`));
    expect(await scenario.each(memory)).toMatchObject({ "run-2": "2Gi", "run-3": "2Gi" });
    await expectNothingPending(scenario);

    lab.proxy.decide = () => undefined;
    setClock(NEXT_SATURDAY);
    expect((await scenario.up()).status).toMatchObject({ current: 3, awaitingRestart: 0 });
    expect(lab.kubevirt.restarts).toHaveLength(change === addRng ? 3 : 0);
  });

  test.each([
    ["a live update", "retry-live", moreMemory, isPatch],
    ["a restart", "retry-restart", addRng, ({ url }) => url.pathname.endsWith("/restart")],
  ])(
    "%s that a busy server puts off is not sent again once it has closed",
    async (_, namespace, change, isIt) => {
      setClock(NEARLY_CLOSED);
      const scenario = await lab.adopted(namespace, ["run-1"], settings);
      await scenario.changeTemplate(change);
      setClock(NEARLY_CLOSED);
      lab.proxy.decide = (request) => {
        if (!isIt(request)) return undefined;
        setClock(CLOSED);
        lab.proxy.decide = () => undefined;
        return 429;
      };
      expect((await scenario.up()).output).toMatch(/\b1 (VM )?waiting for the window/);
      expect([lab.kubevirt.restarts, await scenario.each(memory)]).toEqual([[], { "run-1": "2Gi" }]);
    },
  );

  test.each([
    ["is not begun in its last minute", "01:59:10", "01:59:10", 1, 0, "is about to close"],
    ["has its restart before it closes", "01:58:00", "01:59:31", 2, 1, "1 restarted"],
    ["is reported if it closes before the restart", "01:58:00", "02:00:00", 2, 0, "might evict it for its"],
  ])("a hotplug on a VM that cannot migrate %s", async (_, start, atWrite, sockets, restarts, said) => {
    const namespace = `hotplug-${atWrite.replaceAll(":", "")}`;
    const scenario = await lab.adopted(namespace, ["run-1"], settings);
    lab.kubevirt.unmigratable.add(`${namespace}/run-1`);
    await lab.kubevirt.reconcile({ namespace, name: "run-1" });
    const cannotMigrate = ({ type, status }) => type === "LiveMigratable" && status === "False";
    await until("its condition", async () =>
      (await scenario.vm("run-1")).status.conditions.some(cannotMigrate),
    );
    await scenario.changeTemplate(({ domain }) => (domain.cpu.sockets = 2));
    setClock(`2026-01-11T${start}Z`);
    lab.proxy.decide = (request) => void (isPatch(request) && setClock(`2026-01-11T${atWrite}Z`));
    expect((await scenario.up()).output).toContain(said);
    expect(await scenario.each(({ cpu }) => cpu.sockets)).toEqual({ "run-1": sockets });
    expect(lab.kubevirt.restarts).toHaveLength(restarts);

    lab.proxy.decide = () => undefined;
    setClock(NEXT_SATURDAY);
    await scenario.up();
    expect(lab.kubevirt.restarts).toHaveLength(1);
  });
});
