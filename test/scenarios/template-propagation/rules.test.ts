// The manual's recipes for rules, as they are printed there, and rules beside the other sources.
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { explainVm, readStatus } from "../../../components/template-propagation/report/inspect/index.ts";
import { readVmSchema } from "../../../components/template-propagation/sources/rules/vm-schema.ts";
import { INSTANCES, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { importedVm } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { blocks } from "../../support/docs.ts";
import { hasShared } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";
import { addRng, Scenario, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { domainOf, edit, specOf } from "../../support/template-propagation/merging.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site, ["networks"]));
  if (hasShared) await until("the server to publish the VM schema", () => readVmSchema(cluster.api));
});

const RECIPES = blocks("docs/guides/rules.md", "yaml").map(
  (text) => parse(text).config["shiftyard:templatePropagation"],
);
const MACHINE_TYPE = {
  name: "machine",
  set: { "domain.machine.type": "pc-q35-rhel9.6.0" },
  allow: ["machineType"],
};

const stored = (stack) => ({
  name: "templates",
  owner: "shiftyard/test/templates",
  args: { ...stack.args, cluster: stack.login },
  kept: stack.state.get("memory")?.inputs.kept,
});

/** Imports VMs, each with what its owner has changed since. Those named `run-...` run. */
async function imported(namespace, owners, options = {}) {
  const get = (name) => cluster.api.get(VMS, { namespace, name });
  for (const [name, change] of Object.entries(owners)) {
    const runs = name.startsWith("run-");
    const vm = importedVm(`${namespace}/${name}`, { ...options, ...(runs && { runStrategy: "Always" }) });
    await cluster.apply(edit(vm, change));
    if (runs) await until(`${name} to run`, async () => (await get(name)).status?.ready);
  }
  return async (pick) => {
    const vms = await Promise.all(Object.keys(owners).map(get));
    return Object.fromEntries(vms.map((vm) => [vm.metadata.name, pick(vm)]));
  };
}

const asImported = () => {};
const network = (namespace, name) => ({
  apiVersion: "k8s.cni.cncf.io/v1",
  kind: "NetworkAttachmentDefinition",
  metadata: { namespace, name },
});

describe("the recipe", () => {
  const CASES = {
    "machine-type": {
      owners: {
        "run-8": asImported,
        seven: ({ domain }) => (domain.machine.type = "pc-q35-rhel7.6.0"),
        nine: ({ domain }) => (domain.machine.type = "pc-q35-rhel9.4.0"),
      },
      pick: (vm) => domainOf(vm).machine.type,
      expected: { "run-8": "pc-q35-rhel9.6.0", seven: "pc-q35-rhel9.6.0", nine: "pc-q35-rhel9.4.0" },
    },
    migrate: {
      owners: { "run-a": asImported, chosen: ({ spec }) => (spec.evictionStrategy = "None") },
      pick: (vm) => specOf(vm).evictionStrategy,
      expected: { "run-a": "LiveMigrateIfPossible", chosen: "None" },
    },
    vlan: {
      namespace: "shop",
      objects: ["vlan10", "vlan11", "vlan20"].map((name) => network("shop", name)),
      options: { networks: ["vlan11", "vlan10"] },
      owners: { a: asImported, short: ({ spec }) => (spec.networks[1].multus.networkName = "vlan10") },
      pick: (vm) => specOf(vm).networks.map(({ multus }) => multus.networkName),
      expected: { a: ["shop/vlan11", "shop/vlan20"], short: ["shop/vlan11", "shop/vlan20"] },
    },
    "new-nodes": {
      owners: {
        "run-web"({ vm, spec }) {
          vm.metadata.labels.tier = "web";
          Object.assign(spec, { nodeSelector: { rack: "a", zone: "b" }, tolerations: [{ key: "own" }] });
        },
        db: ({ spec }) => (spec.nodeSelector = { rack: "a" }),
      },
      pick: (vm) => [specOf(vm).nodeSelector, specOf(vm).tolerations],
      expected: {
        "run-web": [{ zone: "b" }, [{ key: "own" }, { key: "virt", operator: "Exists" }]],
        db: [{ rack: "a" }, undefined],
      },
    },
    backup: {
      owners: {
        "run-a": asImported,
        "by-hand": ({ vm }) => (vm.metadata.labels = {}),
        gitops: ({ vm }) => (vm.metadata.labels["argocd.argoproj.io/instance"] = "shop"),
      },
      pick: (vm) => vm.metadata.labels?.["backup.example.com/plan"],
      expected: { "run-a": "daily", "by-hand": undefined, gitops: undefined },
    },
  };

  test("of each of the five jobs is in the manual", () => {
    expect(RECIPES.map(({ rules }) => rules[0].name).sort()).toEqual(Object.keys(CASES).sort());
  });

  test.each(RECIPES.map((recipe) => [recipe.rules[0].name, recipe]))(
    "%s does its job in one up, and is undone",
    async (name, recipe) => {
      const { namespace = `recipe-${name}`, objects = [], owners, options, pick, expected } = CASES[name];
      for (const object of objects) await cluster.apply(object);
      const each = await imported(namespace, owners, options);
      const whole = () => each(({ metadata, spec }) => [metadata.labels, spec]);
      const before = await whole();
      const stack = new PropagationStack(cluster, { ...recipe, vms: { namespaces: [namespace] } });
      await stack.preview();
      expect(await whole()).toEqual(before);
      await stack.up();
      expect(await each(pick)).toEqual(expected);
      const events = await cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace });
      const writes = events.filter(({ message }) => message.startsWith("Updated from"));
      expect(new Set(writes.map(({ reason }) => reason))).toEqual(new Set(["RulesApplied"]));
      expect((await stack.up()).changed).toEqual([]);

      stack.args.rules = [{ ...recipe.rules[0], mode: "undo" }];
      await stack.up();
      expect(await whole()).toEqual(before);
      expect((await stack.up()).report.notes.join()).toContain(`(${name}) has nothing left to undo`);
    },
  );
});

test.skipIf(!hasShared)("a misspelt path fails the preview, by KubeVirt's own schema", async () => {
  const rules = [{ name: "typo", set: { evictionStratgy: "None", "domain.cpu.cores": "two" } }];
  const output = await refusal(new PropagationStack(cluster, { kinds: [], rules }).preview());
  expect(output).toMatch(/rules\[0\] \(typo\): .*Did you mean evictionStrategy\?\n.*must be a whole number/);
});

test("a Template's change and a rule's arrive in one write, with one restart", async () => {
  const scenario = await Scenario.create(cluster, "both");
  await scenario.add(["run-web"]);
  await scenario.up();
  const { generation } = (await scenario.vm("run-web")).metadata;
  await scenario.changeTemplate(addRng);
  const rules = [{ ...MACHINE_TYPE, namespaces: ["both"] }];
  scenario.configure({ rules, rollout: { restart: "ifRequired" } });
  const { report } = await scenario.up();
  expect(report.templates).toMatchObject([{ template: "both/app", restarts: ["both/run-web"] }]);
  expect((await scenario.vm("run-web")).metadata.generation).toBe(generation + 1);
  const instance = await cluster.api.get(INSTANCES, { namespace: "both", name: "run-web" });
  expect(instance.spec.domain).toMatchObject({ machine: { type: "pc-q35-rhel9.6.0" }, devices: { rng: {} } });
});

test("a rule is part of what a saved plan agrees to, also in a Template's rollout", async () => {
  const scenario = await Scenario.create(cluster, "version");
  await scenario.add(["web"]);
  const versionWith = async (...values) => {
    const rules = values.map((value) => ({ name: "a", namespaces: ["version"], set: { hostname: value } }));
    scenario.configure({ rules });
    return (await scenario.preview()).report.templates[0].version;
  };
  expect(new Set([await versionWith(), await versionWith("a"), await versionWith("b")]).size).toBe(3);
});

test("a report writes nothing and shows in status, and a rule that matches no VM gets a note", async () => {
  const each = await imported("audit", { a: asImported });
  const rules = [
    { ...MACHINE_TYPE, mode: "report" },
    { ...MACHINE_TYPE, name: "none", selector: "tier=none" },
  ];
  const stack = new PropagationStack(cluster, { rules, vms: { namespaces: ["audit"] } });
  const { report } = await stack.up();
  expect(report.templates).toMatchObject([{ pending: false, counts: { reported: 1, current: 0 } }]);
  expect(report.notes.join()).toContain("rules[1] (none) matches no VM");
  expect(await each((vm) => vm.metadata.annotations?.["shiftyard/rules"])).toEqual({ a: undefined });
  expect((await readStatus(stored(stack))).vms).toMatchObject([
    { vm: "audit/a", source: "rules", state: "behind" },
  ]);
});

describe("an imported VM that names a Template", () => {
  const naming =
    (namespace) =>
    ({ vm }) =>
      Object.assign(vm.metadata.labels, {
        "vm.kubevirt.io/template": "app",
        "vm.kubevirt.io/template.namespace": namespace,
      });

  test("gets a rule's changes, and none of the Template's", async () => {
    const rules = [{ ...MACHINE_TYPE, namespaces: ["named"], templates: ["named/app"] }];
    const scenario = await Scenario.create(cluster, "named", { rules });
    await imported("named", { a: naming("named") });
    await scenario.up();
    const vm = await scenario.vm("a");
    expect([domainOf(vm).machine.type, vm.metadata.annotations["shiftyard/base"]]).toEqual([
      "pc-q35-rhel9.6.0",
      undefined,
    ]);
  });

  test("has its differences from it counted by the plan and by status, and listed by explain", async () => {
    const scenario = await Scenario.create(cluster, "linked", { vms: { includeManaged: ["import"] } });
    await imported("linked", { a: naming("linked") });
    const { output } = await scenario.up();
    const { ownerChanges } = await explainVm(stored(scenario.stack), { namespace: "linked", name: "a" });
    expect(ownerChanges).toContainEqual({ path: "domain.memory.guest", from: "2Gi", to: "4Gi" });
    const words = `differs from the Template in ${ownerChanges.length} fields`;
    expect(output).toContain(words);
    expect((await readStatus(stored(scenario.stack))).vms[0].reason).toContain(words);
  });
});
