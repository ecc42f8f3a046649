import { expect, test } from "vitest";
import { addRng } from "../../support/template-propagation/fleet.ts";
import { made, PATIENT, planned, runs, useGuests } from "../../support/template-propagation/guests.ts";

const lab = useGuests(["operations"]);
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
