// Each remedy that `explain` offers for a change is carried out, and the VM is planned again.
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseNode } from "../../../components/template-propagation/kubevirt/placement.ts";
import { NO_FACTS } from "../../../components/template-propagation/kubevirt/reader.ts";
import { REASONS, remediesFor } from "../../../components/template-propagation/vm/reasons/reasons.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { propagateBeside } from "../../support/template-propagation/listings.ts";
import { adopted, domainOf, edit, factsOn } from "../../support/template-propagation/merging.ts";
import { pinnedVm, planMove } from "../../support/template-propagation/moves.ts";

const A = sampleTemplate();
const POLICY = { selector: "", allow: [], ignore: [] };
const ANY_DISK = { allow: ["addDisk", "removeDisk"] };

/** A VM made from `from` and then edited by its `owner`, beside `objects`, whose Template then gets a `change`. */
function situation({ from = A, change, owner = () => {}, objects = [], settings = {}, ...rest }) {
  const vm = edit(adopted(vmFrom(from, "team/web"), from), owner);
  return { vm, template: edit(from, change), objects, settings, ...rest };
}

/** With `specs`, it is the VM's instancetype that has changed, from the first of them to the second. */
const plan = ({ vm, template, objects, settings, specs }) =>
  specs
    ? planMove(vm, { instancetype: specs }, settings)
    : propagateBeside(objects ?? undefined, vm, template, settings);
const size = (guest, more = {}) => ({ cpu: { guest: 1 }, memory: { guest }, ...more });
const move = (specs, owner = () => {}, settings = {}) => ({
  change() {},
  vm: edit(pinnedVm(["instancetype"]), owner),
  specs,
  settings,
});
const GROWS = [size("2Gi"), size("4Gi")];
const gpu = ({ devices }) => (devices.gpus = [{ name: "card", deviceName: "example.com/card" }]);
const onNodes = (...zones) => ({
  ...factsOn(),
  nodes: () => zones.map((zone) => parseNode({ metadata: { name: zone, labels: { zone } } })),
});
const memory = (size) => (parts) => (parts.domain.memory.guest = size);
const keeping = (path) => (parts) => ((parts.vm.metadata.annotations ??= {})["shiftyard/keep"] = path);
const secretDisk = (name) => (parts) => {
  parts.devices.disks.push({ name, disk: {} });
  parts.spec.volumes.push({ name, secret: { secretName: "x", optional: true } });
};
const dataDisk = (name) => (parts) => {
  parts.devices.disks.push({ name: "data", disk: {} });
  parts.spec.volumes.push({ name: "data", dataVolume: { name } });
  parts.vm.spec.dataVolumeTemplates.push({
    metadata: { name },
    spec: { source: { blank: {} }, storage: {} },
  });
};
const dropDisk = ({ devices, spec }) => [devices.disks, spec.volumes].forEach((list) => list.pop());
const sized = (name) => (parts) => {
  delete parts.domain.cpu;
  delete parts.domain.memory;
  parts.vm.spec.instancetype = { name };
};
const SIZED = edit(A, sized("small"));
const knowing = (...names) => ({
  ...factsOn(),
  matched: (_, { name }) =>
    names.includes(name) ? { spec: { cpu: { guest: 1 }, memory: { guest: "2Gi" } } } : { missing: name },
});
const needsAccount = (parts) => (parts.spec.serviceAccountName = "x");
const ACCOUNT = { kind: "ServiceAccount", metadata: { name: "x" } };
const service = (selector) => ({ kind: "Service", metadata: { name: "web" }, spec: { selector } });
const SERVICE = service({ "kubevirt.io/domain": "web" });
const dropLabel = ({ vm }) => delete vm.spec.template.metadata.labels["kubevirt.io/domain"];
const running =
  (migratable) =>
  ({ vm }) => {
    vm.spec.runStrategy = "Always";
    vm.status = { ready: true, conditions: [{ type: "LiveMigratable", status: migratable }] };
  };

const MEMORY_RULE = { name: "memory", set: { "domain.memory.guest": "8Gi" } };
const noChange = () => {};

const SITUATIONS = [
  ["setByRule", { change: memory("4Gi"), settings: { rules: [MEMORY_RULE] } }],
  ["reportOnly", { change: noChange, settings: { rules: [{ ...MEMORY_RULE, mode: "report" }] } }],
  ["instancetypeForbids", { from: SIZED, change: noChange, settings: { rules: [MEMORY_RULE] } }],
  [
    "ignoredByPolicy",
    { change: memory("4Gi"), settings: { policies: [{ ...POLICY, ignore: ["domain.memory.guest"] }] } },
  ],
  ["keptByOwner", { change: memory("4Gi"), owner: keeping("domain.memory.guest") }],
  ["keptByOwner", { change: dropDisk, owner: keeping("volumes[cloudinit]"), settings: ANY_DISK }],
  ["changedByOwner", { change: memory("4Gi"), owner: memory("3Gi") }],
  ["removedByOwner", { change: memory("4Gi"), owner: (parts) => delete parts.domain.memory }],
  ["needsAllow", { change: (parts) => (parts.devices.tpm = {}) }],
  ["needsAllow", { change: dropDisk }],
  [
    "lessThroughput",
    {
      from: edit(A, (parts) => (parts.devices.blockMultiQueue = true)),
      change: (parts) => delete parts.devices.blockMultiQueue,
      owner: (parts) => (parts.domain.cpu.sockets = 8),
    },
  ],
  ["sizingSwitch", { change: sized("small") }],
  [
    "unknownParameter",
    {
      change({ template, vm }) {
        template.parameters.push({ name: "ZONE", required: true });
        vm.metadata.labels.zone = "${ZONE}";
      },
    },
  ],
  ["diskNameTaken", { change: dataDisk("${NAME}-data"), owner: secretDisk("data"), settings: ANY_DISK }],
  ["sharedDataVolume", { change: dataDisk("shared"), settings: ANY_DISK }],
  [
    "frozenByRevision",
    {
      from: SIZED,
      change: sized("large"),
      owner: (parts) => (parts.vm.spec.instancetype.revisionName = "chosen"),
      settings: { facts: knowing("small", "large") },
    },
  ],
  ["missingInstancetype", { from: SIZED, change: sized("large"), settings: { facts: knowing("small") } }],
  ["cannotMigrate", { change: (parts) => (parts.domain.cpu.sockets = 2), owner: running("False") }],
  [
    "noMigrations",
    {
      change: memory("4Gi"),
      owner: running("True"),
      settings: { facts: factsOn({ workloadUpdateMethods: [] }) },
    },
  ],
  [
    "noNicMigration",
    {
      change({ devices, spec }) {
        devices.interfaces.push({ name: "lan", bridge: {} });
        spec.networks.push({ name: "lan", multus: { networkName: "lan" } });
      },
      owner: running("True"),
      objects: [{ kind: "NetworkAttachmentDefinition", metadata: { name: "lan" } }],
      settings: { facts: factsOn({ version: "v1.5.3" }) },
    },
  ],
  ["settingsUnknown", { change: memory("4Gi"), owner: running("True"), settings: { facts: NO_FACTS } }],
  [
    "overcommittedPassthrough",
    {
      change: memory("4Gi"),
      owner: (parts) => gpu(parts) && (parts.domain.resources = { requests: { memory: "2Gi" } }),
    },
  ],
  ["blocksDrain", { change: ({ spec }) => (spec.evictionStrategy = "LiveMigrate"), owner: gpu }],
  [
    "noNode",
    { change: ({ spec }) => (spec.nodeSelector = { zone: "b" }), settings: { facts: onNodes("a") } },
  ],
  ["needsAllow", move([size("2Gi"), size("1Gi")])],
  ["wholeRevision", move([size("2Gi"), size("1Gi", { ioThreadsPolicy: "auto" })])],
  [
    "keptByOwner",
    move([size("2Gi"), size("4Gi", { ioThreadsPolicy: "auto" })], keeping("domain.memory.guest")),
  ],
  ["ignoredByPolicy", move(GROWS, undefined, { policies: [{ ...POLICY, ignore: ["spec.instancetype"] }] })],
  ["chosenRevision", move(GROWS, ({ vm }) => (vm.spec.instancetype.revisionName = "instancetype-chosen"))],
  ["missingRevision", move([undefined, size("4Gi")])],
  [
    "revisionRefused",
    move([size("2Gi"), size("4Gi", { schedulerName: "a" })], ({ spec }) => (spec.schedulerName = "b")),
  ],
  ["revisionsFrozen", move(GROWS, undefined, { facts: factsOn({ referencePolicy: "expand" }) })],
  ["settingsUnknown", move(GROWS, undefined, { facts: NO_FACTS })],
  [
    "dependsOnWithheld",
    {
      from: edit(A, (parts) => (parts.domain.resources = { limits: { memory: "2Gi" } })),
      change: (parts) => (parts.domain.resources.limits.memory = memory("4Gi")(parts)),
      owner: keeping("domain.resources"),
    },
  ],
  ["missingObject", { change: needsAccount }],
  [
    "perhapsMissingObject",
    { change: (parts) => needsAccount(parts) && parts.template.objects.push(ACCOUNT), objects: null },
  ],
  ["deselected", { change: dropLabel, objects: [SERVICE] }],
  [
    "perhapsDeselected",
    { change: (parts) => dropLabel(parts) && parts.template.objects.push(SERVICE), objects: null },
  ],
  [
    "windowClosed",
    { change: memory("4Gi"), owner: running("True"), settings: { context: { isWindowClosed: () => true } } },
  ],
  ["recordOnly", { change: memory("4Gi"), settings: { recordOnly: true } }],
  [
    "brokenRule",
    { change: memory("4Gi"), owner: (parts) => (parts.domain.resources = { limits: { memory: "3Gi" } }) },
  ],
  [
    "noRoom",
    { change: memory("4Gi"), owner: (parts) => (parts.vm.metadata.annotations.log = "x".repeat(262_000)) },
  ],
];

const onVm = (now, change) => ({ vm: edit(now.vm, change) });
const withSettings = (now, more) => ({ settings: { ...now.settings, ...more } });
/** The value after `key:` in a remedy, read as YAML, as if it had been pasted. */
const pasted = (text, key) => parse(new RegExp(`${key}: (\\[.*\\]|\\{.*\\}|\\w+)`).exec(text)[1]);
const named = (text) => /^take (\S+),/.exec(text)[1];
const asTemplate = (now) =>
  onVm(now, ({ vm }) => {
    const { spec } = vmFrom(now.template, "team/web");
    Object.assign(vm.spec, { instancetype: spec.instancetype });
    Object.assign(domainOf(vm), { cpu: undefined, memory: undefined }, domainOf({ spec }));
  });

const inRule = (key) => (now, text) =>
  withSettings(now, { rules: [{ ...now.settings.rules[0], [key]: pasted(text, key) }] });

const CARRY_OUT = {
  dropRule: inRule("mode"),
  writeMode: inRule("mode"),
  passOverInstancetypes: inRule("where"),
  allow: (now, text) => withSettings(now, { allow: pasted(text, "allow") }),
  ignore: (now, text) => withSettings(now, { policies: [{ ...POLICY, ignore: pasted(text, "ignore") }] }),
  useTemplate: (now, text) => withSettings(now, { onConflict: pasted(text, "onConflict") }),
  keep: (now, text) => onVm(now, keeping(/add (\S+) to its/.exec(text)[1])),
  stopIgnoring: (now, text) =>
    withSettings(now, {
      policies: now.settings.policies.map((each) => ({
        ...each,
        ignore: each.ignore.filter((path) => path !== named(text)),
      })),
    }),
  stopKeeping: (now, text) =>
    onVm(now, keeping(now.vm.metadata.annotations["shiftyard/keep"].replace(named(text), ""))),
  byHand: asTemplate,
  switchByHand: asTemplate,
  parameterDefault: (now) => ({
    template: edit(now.template, ({ template }) => (template.parameters.at(-1).value = "a")),
  }),
  renameDisk: (now) => ({
    template: JSON.parse(JSON.stringify(now.template).replaceAll('"data"', '"more"')),
  }),
  nameDataVolume: () => ({ template: edit(A, dataDisk("${NAME}-data")) }),
  clearRevisionName: (now) => onVm(now, ({ vm }) => delete vm.spec.instancetype.revisionName),
  createInstancetype: (now) => withSettings(now, { facts: knowing("small", "large") }),
  createObjects: () => ({ objects: [ACCOUNT] }),
  changeSelectors: () => ({ objects: [service({ "vm.kubevirt.io/name": "web" })] }),
  widerLogin: () => ({ objects: [ACCOUNT] }),
  stopOrRestart: (now, text) => withSettings(now, { restart: pasted(text, "restart") }),
  liftOther: (now) => onVm(now, keeping("")),
  meetRule: (now) => onVm(now, ({ domain, spec }) => [delete domain.resources, delete spec.schedulerName]),
  requestAllMemory: (now) => onVm(now, ({ domain }) => delete domain.resources.requests.memory),
  restoreRevision: () => ({ specs: GROWS }),
  enableMigrations: (now, text) =>
    withSettings(now, { facts: factsOn({ workloadUpdateMethods: pasted(text, "workloadUpdateMethods") }) }),
  referencePolicy: (now, text) =>
    withSettings(now, { facts: factsOn({ referencePolicy: pasted(text, "referencePolicy") }) }),
  readKubeVirt: (now) => withSettings(now, { facts: factsOn() }),
  addNode: (now) => withSettings(now, { facts: onNodes("a", "b") }),
  makeRoom: (now) => onVm(now, ({ vm }) => delete vm.metadata.annotations.log),
  stopRecordOnly: (now) => withSettings(now, { recordOnly: false }),
  runInWindow: (now) => withSettings(now, { context: {} }),
};

describe.each(SITUATIONS)("%s", (kind, given) => {
  test.each(REASONS[kind].remedies.map((remedy, index) => [remedy, index]))(
    "is lifted by %s",
    async (remedy, index) => {
      const now = situation(given);
      const before = await plan(now);
      const change = before.changes.find((each) => (each.kind ?? before.blockedBy[0]?.kind) === kind);
      const text = remediesFor(kind, change)[index];
      const after = await plan({ ...now, ...CARRY_OUT[remedy](now, text) });
      const outcome = { keep: "pinned", ignore: "ignored" }[remedy] ?? "apply";
      // A change that was made by hand, or that now has another path, is no longer listed.
      expect([outcome, undefined]).toContain(after.changes.find(({ path }) => path === change.path)?.outcome);
      expect(after.blockedBy).toEqual([]);
      if (outcome === "apply") expect(after.changes.filter((each) => each.kind)).toEqual([]);
    },
  );
});
