// Policies, the window, and what a VM's owner sees of a change.
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { stackPlan } from "../../../automation/ci/plan-file.ts";
import { stackReport } from "../../../automation/ci/result.ts";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { setClock } from "../../support/clock.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt, proxy;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
  proxy = await FaultProxy.start(site, cluster);
});
beforeEach(() => {
  kubevirt.refuse = proxy.decide = () => undefined;
  kubevirt.restarts.length = 0;
});
afterEach(() => vi.restoreAllMocks());

const isWrite = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");
const label = (scenario, name, labels) => scenario.patch(name, { metadata: { labels } });
const eventsIn = (namespace) => cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace });

async function adoptedVms(namespace, names, settings = {}) {
  const scenario = await Scenario.create(cluster, namespace, settings, { kubeconfig: proxy.kubeconfig });
  await scenario.add(names);
  await scenario.up();
  return scenario;
}

describe("policies", () => {
  test("firmware goes to the pilot ring, which alone is restarted, and stays held for the rest", async () => {
    const policies = [{ selector: "ring=0", allow: ["firmware"], restart: "ifRequired" }];
    const scenario = await adoptedVms("ring", ["run-pilot", "run-rest"], { policies });
    await label(scenario, "run-pilot", { ring: "0" });
    await scenario.changeTemplate(({ domain, devices }) => {
      domain.firmware = { bootloader: { efi: { secureBoot: false } } };
      devices.rng = {};
    });
    const { status } = await scenario.up();
    const hasEfi = (domain) => domain.firmware?.bootloader?.efi !== undefined;
    expect(await scenario.each(hasEfi)).toEqual({ "run-pilot": true, "run-rest": false });
    expect([kubevirt.restarts, status]).toMatchObject([["ring/run-pilot"], { held: 1, awaitingRestart: 1 }]);
    expect((await scenario.preview()).changed).toEqual([]);
  });

  test("VMs whose only change is ignored are current, and their plan is not printed", async () => {
    const policies = [{ templates: ["ignored/app"], ignore: ["domain.devices.tpm"] }];
    const scenario = await adoptedVms("ignored", ["one"], { policies });
    await scenario.changeTemplate(({ devices }) => (devices.tpm = {}));
    const { status, output } = await scenario.up();
    expect([status, output]).toMatchObject([{ held: 0, current: 1 }, ""]);
  });

  test("onConflict goes by each VM's last policy, in the plan and in the rollout", async () => {
    const scenario = await adoptedVms("conflicts", ["forced", "kept", "strict"]);
    for (const name of ["forced", "kept", "strict"]) {
      await label(scenario, name, { role: name });
      await scenario.patch(name, { spec: { template: { spec: { domain: { memory: { guest: "3Gi" } } } } } });
    }
    await scenario.changeTemplate(moreMemory);
    const force = { selector: "role=forced", onConflict: "useTemplate" };
    scenario.configure({ policies: [{ selector: "role!=kept", onConflict: "fail" }, force] });
    expect(await refusal(scenario.up())).toMatch(
      /policies\[0\]\.onConflict is fail.* 1 VM \(conflicts\/strict\)/,
    );

    await scenario.changeTemplate(addRng);
    scenario.configure({ onConflict: "fail", policies: [{ onConflict: "keepVm" }, force] });
    await scenario.up();
    expect(await scenario.each((domain) => [memory(domain), hasRng(domain)])).toEqual({
      forced: ["4Gi", true],
      kept: ["3Gi", true],
      strict: ["3Gi", true],
    });
  });

  test("preview points out a policy, a Template and an ignored path that match nothing", async () => {
    const policies = [
      { namespaces: ["typos"], selector: "rign=0", allow: ["tpm"] },
      { templates: ["typos/app", "typos/ap"], ignore: ["domain.memory", "domain.memroy"] },
    ];
    const { report } = await (await adoptedVms("typos", ["one"], { policies })).preview();
    expect(report.notes).toEqual([
      "templatePropagation.policies[0] matches no VM that is followed. Check its namespaces and selector, or remove it.",
      "templatePropagation.policies[1].templates: there is no Template typos/ap.",
      "templatePropagation.policies[1].ignore: no Template that it matches has domain.memroy. Write it as the plan prints it.",
    ]);
  });

  test("a VM with shiftyard/no-restart takes changes, and is restarted only once that is gone", async () => {
    const names = ["run-annotated", "run-labelled"];
    const scenario = await adoptedVms("no-restart", names, { policies: [{ restart: "ifRequired" }] });
    await label(scenario, "run-labelled", { "shiftyard/no-restart": "true" });
    await scenario.patch("run-annotated", { metadata: { annotations: { "shiftyard/no-restart": "yes" } } });
    await scenario.changeTemplate(addRng);
    expect((await scenario.up()).output).toContain("not restarted: the VM has shiftyard/no-restart");
    expect([kubevirt.restarts, Object.values(await scenario.each(hasRng))]).toEqual([[], [true, true]]);
    expect((await scenario.preview()).changed).toEqual([]);

    await label(scenario, "run-labelled", { "shiftyard/no-restart": "false" });
    await scenario.up();
    expect(kubevirt.restarts).toEqual(["no-restart/run-labelled"]);
  });
});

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
    const scenario = await adoptedVms("live", ["run-1", "stopped"], { rollout: { window } });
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
    const scenario = await adoptedVms("staged", ["run-1", "run-2"], settings);
    await scenario.changeTemplate(addRng);
    scenario.stack.limits = { reviewed: stackPlan("test", {}, runOf(await scenario.preview())).templates };
    await scenario.up();
    expect([kubevirt.restarts, Object.values(await scenario.each(hasRng))]).toEqual([[], [true, true]]);
    const { output, report } = await expectNothingPending(scenario);
    expect([output, report.templates[0].restarts]).toEqual([expect.stringContaining("2 restarts wait"), []]);

    setClock(SATURDAY);
    await scenario.up();
    expect(kubevirt.restarts).toEqual(["staged/run-1", "staged/run-2"]);
    await expectNothingPending(scenario);
  });

  test("a VM whose first change waits gets its base meanwhile", async () => {
    setClock(THURSDAY);
    const scenario = await adoptedVms("first", ["stopped"], settings);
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
    const scenario = await adoptedVms("refused", ["run-1", "run-2"], settings);
    await scenario.changeTemplate(moreMemory);
    kubevirt.refuse = ({ metadata }) => (metadata.name === "run-1" ? "over quota" : undefined);
    const [{ counts, waiting }] = (await scenario.preview()).report.templates;
    expect([counts.held, waiting.updates]).toEqual([1, ["refused/run-2"]]);
  });

  test.each([
    ["a restart", "end-restart", addRng, ({ url }) => url.pathname.endsWith("/restart"), ["run-1"], 2],
    ["a write that needs a restart", "end-write", addRng, isWrite, [], 3],
    ["a live update", "end-live", moreMemory, isWrite, [], 2],
  ])("if it closes during %s, nothing more begins, and the next opening does the rest", async (...row) => {
    const [, namespace, change, closesIt, restarted, waiting] = row;
    setClock(THURSDAY);
    const names = ["run-1", "run-2", "run-3"];
    const scenario = await adoptedVms(namespace, names, settings);
    await scenario.changeTemplate(change);
    setClock(NEARLY_CLOSED);
    proxy.decide = (request) => void (closesIt(request) && setClock(CLOSED));
    const { output } = await scenario.up();
    expect(output).toContain("rollout.window has closed");
    expect(output).toContain(`${waiting} waiting for the window`);
    expect(kubevirt.restarts).toEqual(restarted.map((name) => `${namespace}/${name}`));
    expect(await scenario.each(memory)).toMatchObject({ "run-2": "2Gi", "run-3": "2Gi" });
    await expectNothingPending(scenario);

    proxy.decide = () => undefined;
    setClock(NEXT_SATURDAY);
    expect((await scenario.up()).status).toMatchObject({ current: 3, awaitingRestart: 0 });
    expect(kubevirt.restarts).toHaveLength(change === addRng ? 3 : 0);
  });

  test.each([
    ["a live update", "retry-live", moreMemory, isWrite],
    ["a restart", "retry-restart", addRng, ({ url }) => url.pathname.endsWith("/restart")],
  ])(
    "%s that a busy server puts off is not sent again once it has closed",
    async (_, namespace, change, isIt) => {
      setClock(NEARLY_CLOSED);
      const scenario = await adoptedVms(namespace, ["run-1"], settings);
      await scenario.changeTemplate(change);
      setClock(NEARLY_CLOSED);
      proxy.decide = (request) => {
        if (!isIt(request)) return undefined;
        setClock(CLOSED);
        proxy.decide = () => undefined;
        return 429;
      };
      expect((await scenario.up()).output).toContain("1 waiting for the window");
      expect([kubevirt.restarts, await scenario.each(memory)]).toEqual([[], { "run-1": "2Gi" }]);
    },
  );

  test.each([
    ["is not begun in its last minute", "01:59:10", "01:59:10", 1, 0, "is about to close"],
    ["has its restart before it closes", "01:58:00", "01:59:31", 2, 1, "1 restarted"],
    ["is reported if it closes before the restart", "01:58:00", "02:00:00", 2, 0, "might evict it for its"],
  ])("a hotplug on a VM that cannot migrate %s", async (_, start, atWrite, sockets, restarts, said) => {
    const namespace = `hotplug-${atWrite.replaceAll(":", "")}`;
    const scenario = await adoptedVms(namespace, ["run-1"], settings);
    kubevirt.unmigratable.add(`${namespace}/run-1`);
    await kubevirt.reconcile({ namespace, name: "run-1" });
    const cannotMigrate = ({ type, status }) => type === "LiveMigratable" && status === "False";
    await until("its condition", async () =>
      (await scenario.vm("run-1")).status.conditions.some(cannotMigrate),
    );
    await scenario.changeTemplate(({ domain }) => (domain.cpu.sockets = 2));
    setClock(`2026-01-11T${start}Z`);
    proxy.decide = (request) => void (isWrite(request) && setClock(`2026-01-11T${atWrite}Z`));
    expect((await scenario.up()).output).toContain(said);
    expect(await scenario.each(({ cpu }) => cpu.sockets)).toEqual({ "run-1": sockets });
    expect(kubevirt.restarts).toHaveLength(restarts);

    proxy.decide = () => undefined;
    setClock(NEXT_SATURDAY);
    await scenario.up();
    expect(kubevirt.restarts).toHaveLength(1);
  });
});

describe("the record", () => {
  test("a change, its masked record and its base are one request, and an Event follows", async () => {
    const scenario = await adoptedVms("record", ["one"]);
    await scenario.changeTemplate(({ domain, spec }) => {
      domain.memory.guest = "4Gi";
      spec.volumes.find((volume) => volume.cloudInitNoCloud).cloudInitNoCloud.userData += "\ntoken: hunter22";
    });
    proxy.requests.length = 0;
    await scenario.up();
    expect(proxy.requests.filter(isWrite)).toHaveLength(1);
    const { metadata } = await scenario.vm("one");
    const made = { time: expect.any(String), stack: "shiftyard/test/templates" };
    expect(readChangeRecord(metadata)).toEqual([
      { ...made, path: "domain.memory.guest", from: "2Gi", to: "4Gi" },
      { ...made, path: expect.stringContaining("volumes["), from: "(hidden)", to: "(hidden)" },
    ]);
    expect(await eventsIn("record")).toMatchObject([
      {
        reason: "TemplatePropagated",
        involvedObject: { uid: metadata.uid },
        message: expect.stringContaining("memory"),
      },
    ]);
  });

  test("a login that may not make Events is refused once, and the run says nothing of it", async () => {
    const scenario = await adoptedVms("no-events", ["one", "two"], { rollout: { concurrency: 1 } });
    const rules = [{ apiGroups: ["kubevirt.io", "template.openshift.io"], resources: ["*"], verbs: ["*"] }];
    await cluster.user("no-events", { "*": rules });
    const token = await cluster.tokenOf("default", "no-events");
    scenario.stack.login.kubeconfig = await cluster.writeKubeconfig("no-events", token, proxy.server);
    await scenario.changeTemplate(moreMemory);
    proxy.requests.length = 0;
    const { output, status } = await scenario.up();
    expect([status.updated, await eventsIn("no-events")]).toEqual([2, []]);
    expect(proxy.requests.filter(({ url }) => url.pathname.endsWith("/events"))).toHaveLength(1);
    expect(output).not.toContain("Event");
  });

  test("a VM with no room for the record takes its change without one", async () => {
    const scenario = await adoptedVms("full", ["one"]);
    const used = Object.entries((await scenario.vm("one")).metadata.annotations)
      .flat()
      .join("").length;
    await scenario.patch("one", { metadata: { annotations: { a: "x".repeat(256 * 1024 - used - 140) } } });
    await scenario.changeTemplate(moreMemory);
    await scenario.up();
    expect(await scenario.each((domain, vm) => [memory(domain), readChangeRecord(vm.metadata)])).toEqual({
      one: ["4Gi", []],
    });
  });
});
