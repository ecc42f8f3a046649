import { expect, test, vi } from "vitest";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi, useGuests } from "../../support/template-propagation/guests.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";

const lab = useGuests(["operations"]);

const PATIENT = { timeoutSeconds: 60 };
const runs = (count) => Array.from({ length: count }, (_, index) => `run-${index + 1}`);
const short = (key) => key.split("/")[1];
const planned = ({ report }) => report.order.batches.map(({ vms }) => vms.map(short));
const made = ({ output }) =>
  [...output.matchAll(/: (?:canary|batch \d+ of \d+): (?!waiting for)(.*) \(/g)].map(([, names]) =>
    names.split(", ").map(short),
  );
const isWrite = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");
const inPod = (labels, spec = {}) => ({ spec: { template: { metadata: { labels }, spec } } });
const budget = (namespace, spec, metadata = {}) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { namespace, name: "budget", ...metadata },
  spec: { selector: { matchLabels: { tier: "db" } }, ...spec },
});

test("the canary is a VM whose health can be seen, and the plan names the others", async () => {
  const scenario = await lab.adopted("seen", runs(2), { blind: ["run-1"], rollout: PATIENT });
  await scenario.changeTemplate(addRng);
  const run = await scenario.up();
  expect([scenario.restarts(), run.report.order.unobservable]).toEqual([["run-2", "run-1"], ["seen/run-1"]]);
  expect(Object.keys((await scenario.vm("run-1")).metadata.annotations).sort()).toEqual([
    "shiftyard/base",
    "shiftyard/changes",
  ]);
});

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

test("peers by anti-affinity, label or budget are in different batches, as the plan shows", async () => {
  const rollout = { ...PATIENT, canary: 0, batchSize: 9, separateBy: "pair" };
  const scenario = await lab.adopted("peers", runs(7), { rollout });
  const term = { labelSelector: { matchLabels: { "vm.kubevirt.io/name": "run-2" } }, topologyKey: "node" };
  await scenario.patch(
    "run-1",
    inPod({}, { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } }),
  );
  for (const name of ["run-3", "run-4"]) await scenario.patch(name, { metadata: { labels: { pair: "a" } } });
  for (const name of ["run-5", "run-6", "run-7"]) await scenario.patch(name, inPod({ tier: "db" }));
  const owner = { apiVersion: "kubevirt.io/v1", kind: "VirtualMachineInstance", name: "run-5", uid: "1" };
  await lab.cluster.apply(
    budget("peers", { minAvailable: 1 }),
    budget("peers", { minAvailable: 3 }, { name: "kubevirt-disruption-budget-a", ownerReferences: [owner] }),
  );
  await scenario.changeTemplate(addRng);
  const run = await scenario.up();
  const order = [
    ["run-1", "run-3", "run-5", "run-6"],
    ["run-2", "run-4", "run-7"],
  ];
  expect([planned(run), made(run)]).toEqual([order, order]);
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

test("no VM is restarted during its migration, snapshot or export", async () => {
  const scenario = await lab.adopted("busy", runs(5), { rollout: PATIENT });
  const metadata = { namespace: "busy", name: "one" };
  lab.kubevirt.migrating.add("busy/run-1");
  await scenario.reconcile("run-1");
  await lab.cluster.apply(
    {
      apiVersion: "kubevirt.io/v1",
      kind: "VirtualMachineInstanceMigration",
      metadata,
      spec: { vmiName: "run-2" },
    },
    {
      apiVersion: "export.kubevirt.io/v1beta1",
      kind: "VirtualMachineExport",
      metadata,
      spec: { source: { kind: "VirtualMachine", name: "run-3" } },
    },
  );
  await scenario.changeTemplate(addRng);
  lab.proxy.decide = async ({ url }) => {
    if (!url.pathname.endsWith("virtualmachines/run-3")) return;
    const vms = { apiVersion: "kubevirt.io/v1", plural: "virtualmachines" };
    await lab.cluster.api.patch(
      vms,
      { ...metadata, name: "run-4" },
      { status: { snapshotInProgress: "one" } },
      { subresource: "status" },
    );
  };
  await scenario.up();
  expect([scenario.restarts(), runs(4).map((name) => lab.steps()[name][0].kind)]).toEqual([
    ["run-5"],
    Array(4).fill("busy"),
  ]);
});

test("a login that may not list budgets gets a note", async () => {
  const scenario = await lab.adopted("rights", runs(1));
  await scenario.changeTemplate(addRng);
  lab.proxy.decide = ({ url }) => (url.pathname.endsWith("poddisruptionbudgets") ? 403 : undefined);
  const { report, output } = await scenario.preview();
  expect([report.order.budgetsUnreadIn, output]).toEqual([
    ["rights"],
    expect.stringContaining("poddisruptionbudgets"),
  ]);
});

test("anyRequired restarts for an owner's edit, and leaves it in place if the guest dies", async () => {
  const scenario = await lab.adopted("any", runs(3));
  const stage = async (name, domain) => {
    await scenario.patch(name, inPod({}, { domain }));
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
  const [now, offset] = [Date.now.bind(Date), Date.parse("2026-01-11T03:00Z") - Date.now()];
  vi.spyOn(Date, "now").mockImplementation(() => now() + offset);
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
