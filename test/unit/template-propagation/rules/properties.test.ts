import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileRules } from "../../../../components/template-propagation/sources/rules/compile.ts";
import { covers } from "../../../../components/template-propagation/sources/rules/paths.ts";
import { changedPaths } from "../../../../components/template-propagation/vm/model/changed-paths.ts";
import { toModel } from "../../../../components/template-propagation/vm/model/model.ts";
import { importedVm, sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  applyRules,
  edit,
  propagate,
  ruleSource,
  stored,
} from "../../../support/template-propagation/merging.ts";

const RUNS = {
  seed: Number(process.env.SHIFTYARD_SEED ?? 27),
  numRuns: process.env.SHIFTYARD_SOAK ? 400 : 60,
};
const TEMPLATE = sampleTemplate();
const NETWORK = "networks[*].multus.networkName";
// With `noUndo`, a rule may replace what it cannot give back.
const HOLDS = ALL_HOLDS.filter((kind) => kind !== "noUndo");
const oneOf = fc.constantFrom;

const OWNER_EDITS = [
  ({ spec }) => (spec.evictionStrategy = "None"),
  ({ spec }) => (spec.nodeSelector = { rack: "a", "example.com/zone": "b" }),
  ({ spec }) =>
    (spec.tolerations = [{ key: "a", value: "1" }, { key: "b" }, { key: "a", value: "2" }, { key: "c" }]),
  ({ spec }) => (spec.dnsConfig = { searches: ["own.example"] }),
  ({ devices }) => (devices.tpm = {}),
  ({ devices }) => (devices.tpm = { ...devices.tpm, enabled: true }),
  ({ domain }) => (domain.features = { hyperv: { vapic: {} } }),
  ({ vm }) => (vm.metadata.labels.tier = "web"),
  ({ vm }) => (vm.metadata.annotations = { ...vm.metadata.annotations, note: "the owner's words" }),
];
const BASES = [
  importedVm("shop/a"),
  importedVm("shop/b", { networks: ["vlan10", "vlan20", "vlan10"], machineType: "pc-q35-rhel9.6.0" }),
  adopted(vmFrom(TEMPLATE, "shop/c"), TEMPLATE),
];
const vms = fc
  .tuple(oneOf(...BASES), fc.subarray(OWNER_EDITS))
  .map(([vm, edits]) => edits.reduce((result, change) => edit(result, change), vm));

const setting = (path, ...values) => values.map((value) => ({ set: { [path]: value } }));
const ACTIONS = [
  ...setting("evictionStrategy", "None", "LiveMigrate"),
  ...setting(NETWORK, "shop/vlan10", "shop/vlan20"),
  ...setting("domain.machine.type", "pc-q35-rhel9.6.0"),
  ...setting("domain.memory.guest", "4096Mi", "8Gi"),
  ...setting("domain.cpu", { cores: 2, dedicatedCpuPlacement: false }),
  ...setting("domain.clock.utc", {}),
  ...setting("domain.devices.tpm", {}, { persistent: true }),
  ...setting("domain.devices.tpm.persistent", true, false),
  ...setting("domain.features.hyperv.spinlocks.spinlocks", 8191),
  ...setting("domain.devices.disks[*].disk.bus", "sata"),
  ...setting("domain.devices.interfaces[*].model", "e1000e"),
  ...setting("tolerations[*].tolerationSeconds", 60),
  ...setting("nodeSelector.rack", "a", "b"),
  ...setting("metadata.labels.tier", "web", "db"),
  ...setting("metadata.annotations.note", "one text", "another text"),
  ...["b", "d"].map((key) => ({ add: { tolerations: [{ key, operator: "Exists" }] } })),
  ...["a.example", "b.example"].map((name) => ({ add: { "dnsConfig.searches": [name] } })),
  ...[
    ["nodeSelector"],
    ["nodeSelector.rack"],
    ["tolerations[a]"],
    ["tolerations[b]"],
    ["tolerations"],
    ["domain.devices.tpm"],
    ["domain.features.hyperv.vapic"],
    ["metadata.labels.tier"],
    ["networks[net-0]", "domain.devices.interfaces[net-0]"],
  ].map((remove) => ({ remove })),
];
const CHOICES = [
  {},
  {},
  { selector: "tier=web" },
  { selector: "tier!=web" },
  { where: { [NETWORK]: "*10" } },
  { where: { [NETWORK]: "*20" } },
  { where: { "domain.machine.type": "*rhel8*" } },
  { where: { evictionStrategy: "None" } },
];

const rule = fc
  .tuple(
    oneOf(...CHOICES),
    fc.array(oneOf(...ACTIONS), { minLength: 1, maxLength: 3 }),
    oneOf("write", "write", "ifUnset", "report"),
  )
  .map(([choice, actions, mode]) => {
    const all = Object.assign({}, choice, ...actions);
    return { ...all, mode: all.remove && mode === "ifUnset" ? "write" : mode };
  });
const ruleLists = fc
  .array(rule, { minLength: 1, maxLength: 5 })
  .map((rules) => rules.map((each, index) => ({ ...each, name: `rule-${index}` })));

function run(vm, rules, settings) {
  const plan = vm.metadata.labels.vmID
    ? applyRules(vm, rules, settings)
    : propagate(vm, TEMPLATE, { rules, ...settings });
  expect(plan.leftAlone).toBeUndefined();
  // KubeVirt writes a size back in its shortest form.
  return {
    ...plan,
    vm: stored(
      edit(plan.vm, ({ domain }) => (domain.memory.guest = domain.memory.guest.replace("4096Mi", "4Gi"))),
    ),
  };
}

/** KubeVirt does not tell these maps from absent ones when they are empty. Lists keep their order. */
const withoutEmptyMaps = (vm) =>
  JSON.parse(JSON.stringify(vm), (key, value) =>
    /^(annotations|resources)$/.test(key) && Object.keys(value).length === 0 ? undefined : value,
  );

test("applying any rules and then undoing them gives every VM back as it was", async () => {
  let changed = 0;
  const property = fc.property(vms, ruleLists, fc.nat(5), fc.nat(5), (vm, rules, first, undoneFirst) => {
    const undoing = (some) => rules.map((each) => (some.includes(each) ? { ...each, mode: "undo" } : each));
    // The rules arrive in two runs, and are undone in two.
    const applied = [rules.slice(0, first + 1), rules].reduce(
      (now, some) => run(now, some, { allow: HOLDS }).vm,
      vm,
    );
    const undone = [rules.slice(undoneFirst), rules].reduce(
      (now, some) => run(now, undoing(some), { allow: HOLDS }).vm,
      applied,
    );
    changed += Number(JSON.stringify(applied.spec) !== JSON.stringify(vm.spec));
    expect(withoutEmptyMaps(undone)).toEqual(withoutEmptyMaps(vm));
  });
  await fc.assert(property, RUNS);
  expect(changed).toBeGreaterThan(RUNS.numRuns / 3);
});

test("a second run changes nothing, whatever is held, and whatever the owner has edited", async () => {
  const settings = fc.record({ allow: oneOf([], HOLDS), onConflict: oneOf("keepVm", "useTemplate") });
  const property = fc.property(
    vms,
    ruleLists,
    settings,
    oneOf(...OWNER_EDITS),
    (vm, rules, settings, change) => {
      const first = run(vm, rules, settings).vm;
      expect(run(first, rules, settings).patch).toBeUndefined();
      const edited = run(edit(first, change), rules, settings).vm;
      expect(run(edited, rules, settings).patch).toBeUndefined();
    },
  );
  await fc.assert(property, RUNS);
});

test("a VM's plan does not depend on the VMs that came before it", async () => {
  const property = fc.property(vms, ruleLists, (vm, rules) => {
    const source = ruleSource("rules", rules);
    const planOf = (each, settings) => {
      const { patch, changes } = applyRules(each, rules, { allow: HOLDS, ...settings });
      return { patch, changes };
    };
    const alike = [vm, applyRules(vm, rules, { allow: HOLDS }).vm].flatMap((each) => [
      each,
      ...OWNER_EDITS.map((change) => edit(each, change)),
    ]);
    expect(alike.map((each) => planOf(each, { source }))).toEqual(alike.map((each) => planOf(each)));
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 5 });
});

test("a forged record fails no run, and reaches no field that the rules do not name", async () => {
  const KEYS = [
    "name",
    "key",
    "multus",
    "networkName",
    "bus",
    "persistent",
    "(source)",
    "(binding)",
    "toString",
  ];
  const { junk } = fc.letrec((tie) => ({
    junk: fc.oneof(
      { maxDepth: 3 },
      oneOf("", "x", "4Gi", 0, -1, 1e308, true, null),
      fc.array(tie("junk"), { maxLength: 2 }),
      fc.dictionary(oneOf(...KEYS), tie("junk"), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));
  const forgery = fc.oneof(
    { weight: 4, arbitrary: junk.map((was) => (field) => ({ ...field, was })) },
    fc
      .tuple(oneOf("value", "made", "at", "hidden"), junk)
      .map(([key, it]) => (field) => ({ ...field, [key]: it })),
    fc.tuple(oneOf(...KEYS, "hostname"), fc.nat(2), junk).map(([key, up, was]) => ({ rule, path }) => ({
      rule,
      path: [...path.slice(0, path.length - up), key],
      was,
    })),
  );
  let written = 0;
  const property = fc.property(vms, ruleLists, forgery, fc.nat(), fc.nat(5), (vm, rules, forge, at, kept) => {
    const applied = run(vm, rules, { allow: HOLDS }).vm;
    const { fields = [] } = JSON.parse(applied.metadata.annotations?.["shiftyard/rules"] ?? "{}");
    const forged = edit(applied, ({ vm }) => {
      const all = fields.map((field, index) => (index === at % fields.length ? forge(field) : field));
      const record = JSON.stringify({ format: 1, fields: all });
      vm.metadata.annotations = { ...vm.metadata.annotations, "shiftyard/rules": record };
    });
    const next = rules.map((each, index) => (index < kept - 2 ? each : { ...each, mode: "undo" }));
    // These throw on an error of Shiftyard's own, which is what would fail a run.
    const plan = vm.metadata.labels.vmID
      ? applyRules(forged, next, { allow: HOLDS })
      : propagate(forged, TEMPLATE, { rules: next, allow: HOLDS });
    const named = compileRules(next).flatMap(({ actions }) => actions.map(({ path }) => path));
    const changed = changedPaths(toModel(forged), toModel(plan.vm));
    written += Number(changed.length > 0);
    // A map or list comes and goes with the last field in it.
    const isNamed = (place) => named.some((path) => covers(path.slice(0, place.length), place));
    expect(changed.filter((place) => !isNamed(place))).toEqual([]);
  });
  await fc.assert(property, RUNS);
  expect(written).toBeGreaterThan(RUNS.numRuns / 10);
});
