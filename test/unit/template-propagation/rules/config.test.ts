import { expect, test } from "vitest";
import { resolveConfig } from "../../../../components/template-propagation/config/resolve.ts";
import { compileRules } from "../../../../components/template-propagation/sources/rules/compile.ts";
import { VmSchema } from "../../../../components/template-propagation/sources/rules/vm-schema.ts";

const map = (properties) => ({ type: "object", properties });
const list = (properties) => ({ type: "array", items: map(properties) });
const [TEXT, NUMBER] = [{ type: "string" }, { type: "integer" }];
const spec = map({
  evictionStrategy: TEXT,
  nodeSelector: { type: "object", additionalProperties: TEXT },
  networks: list({ name: TEXT, multus: map({ networkName: TEXT }) }),
  tolerations: list({ key: TEXT, operator: { ...TEXT, enum: ["Exists", "Equal"] } }),
  domain: map({ cpu: map({ cores: NUMBER }), machine: map({ type: TEXT }) }),
});
const SCHEMA = new VmSchema(map({ template: map({ spec }) }));

const resolve = (args) => resolveConfig("templates", args, {});
const compile = (rule, schema) => compileRules(resolve({ rules: [{ name: "r", ...rule }] }).rules, schema);

test.each([
  [
    { set: { evictonStrategy: "None" } },
    "set evictonStrategy: a VM has no evictonStrategy. Did you mean evictionStrategy?",
  ],
  [{ set: { "machine.type": "q35" } }, "Did you mean domain.machine.type?"],
  [{ set: { "labels.tier": "web" } }, "Did you mean metadata.labels.tier?"],
  [{ set: { "domain.cpu": { core: 2 } } }, "Did you mean domain.cpu.cores?"],
  [{ remove: ["nodeselector.rack"] }, "Did you mean nodeSelector.rack?"],
  [
    { remove: ["evictionStrategy"], where: { "networks[*].multus.networkname": "a" } },
    "Did you mean networks[*].multus.networkName?",
  ],
  [{ add: { tolerations: [{ key: "a", operater: "Exists" }] } }, "Did you mean tolerations[*].operator?"],
  [{ add: { tolerations: [{ key: "a", operator: "Is" }] } }, "It must be one of Exists, Equal."],
  [{ set: { "domain.cpu.cores": "two" } }, "domain.cpu.cores cannot be two. It must be a whole number"],
  [{ add: { evictionStrategy: ["None"] } }, "It must be text"],
])("the cluster's schema refuses %j", (rule, message) => {
  expect(() => compile(rule, SCHEMA)).toThrow("templatePropagation.rules[0] (r): ");
  expect(() => compile(rule, SCHEMA)).toThrow(message);
});

test.each([
  [{ set: { "metadata.name": "a" } }, "it identifies the VM"],
  [{ set: { "domain.firmware": { uuid: "a" } } }, "it identifies the VM"],
  [{ remove: ["domain.devices.interfaces[*].macAddress"] }, "it identifies the VM"],
  [{ remove: ["domain.firmware"] }, "holds fields that no rule changes"],
  [{ set: { "spec.runStrategy": "Halted" } }, "never starts or stops"],
  [{ set: { spec: { running: false } } }, "never starts or stops"],
  [{ set: { "volumes[*].persistentVolumeClaim.claimName": "a" } }, "nor removes a disk"],
  [{ remove: ["domain.devices.disks[vol-0]"] }, "nor removes a disk"],
  [{ remove: ["dataVolumeTemplates"] }, "nor removes a disk"],
  [{ set: { "volumes[*].cloudInitNoCloud.userData": "hunter2" } }, "it may hold a secret"],
  [{ set: { readinessProbe: { httpGet: { httpHeaders: [{ value: "hunter2" }] } } } }, "it may hold a secret"],
  [{ set: { "metadata.labels.vm.kubevirt.io/template": "a" } }, "ties the VM to its Template"],
  [{ remove: ["metadata.annotations.shiftyard/keep"] }, "belongs to Shiftyard"],
  [{ remove: ["metadata.finalizers"] }, "only labels and annotations"],
  [{ remove: ["domain.machine.type"] }, "today's default"],
  [{ set: { tolerations: [{ key: "a" }] } }, "Use add and remove"],
  [{ set: { "tolerations[*].key": "a" } }, "it identifies the entry"],
  [{ set: { "networks[0].multus.networkName": "a" } }, "Write networks[*] or networks[NAME]"],
  [{ set: { "networks.multus.networkName": "a" } }, "networks is a list"],
  [{ set: { "accessCredentials[*].x": "a" } }, "Name it as a whole"],
  [{ set: { "domain..cpu": 1 } }, "is not a path"],
  [{ set: { "metadata.labels.backup": true } }, "Put it in quotes"],
  [{ set: { "domain.memory.guest": "4GB" } }, "is not a quantity"],
  [{ set: { "domain.cpu": { cores: null } } }, "domain.cpu.cores has no value"],
  [{ set: { evictionStrategy: null } }, "has no value"],
  [{ add: { networks: [{ pod: {} }] } }, "a name of its own"],
  [{ remove: ["hostname"], where: { hostname: [] } }, "takes a text"],
  [{ remove: ["hostname"], where: {} }, "is empty"],
  [{}, "changes nothing"],
  [{ mode: "undo" }, "names no path to undo"],
])("%j is refused on any cluster", (rule, message) => {
  expect(() => compile(rule)).toThrow(message);
  expect(() => compile(rule)).not.toThrow("hunter2");
});

test("a path may be written as the plan prints it, as the VM has it, or in full", () => {
  const paths = [
    "networks[a].source.multus.networkName",
    "networks[a].multus.networkName",
    "spec.template.spec.networks[a].multus.networkName",
  ].map((path) => compile({ set: { [path]: "b" } }, SCHEMA)[0].actions);
  expect(paths).toEqual([paths[0], paths[0], paths[0]]);
  const [{ actions }] = compile({ set: { "metadata.labels.backup.example.com/plan": "daily" } }, SCHEMA);
  expect(actions[0].path).toEqual(["metadata", "labels", "backup.example.com/plan"]);
});

test("two rules may not share a name", () => {
  const rule = { name: "r", remove: ["hostname"] };
  expect(() => resolve({ rules: [rule, rule] })).toThrow(
    'templatePropagation.rules[1].name: "r" is the name of',
  );
});

test("VMs are read only in the namespaces that the rules name", () => {
  const scope = (...rules) => resolve({ kinds: [], rules }).vmScope.namespaces;
  const inShop = { name: "a", namespaces: ["shop"], remove: ["hostname"] };
  expect([scope(inShop), scope(inShop, { name: "b", remove: ["hostname"] })]).toEqual([["shop"], null]);
});
