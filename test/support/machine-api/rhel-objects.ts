// Machine API objects for tests of RhelWorkers' pure functions.
import { parse } from "yaml";
import { manifestOf } from "../../../components/machine-api/clones/manifest.ts";
import { parseMachine, parseMachineSet } from "../../../components/machine-api/objects.ts";
import { cloneSettings } from "../../../components/rhel-workers/plan/clone-settings.ts";
import { makePlan } from "../../../components/rhel-workers/plan/plan.ts";
import { resolveConfig } from "../../../components/rhel-workers/config/resolve.ts";
import { sampleSet } from "../../../sandbox/machine-api/objects.ts";

export const STACK = "shiftyard/test/rhel";
export const AMI = "ami-0810081008100810a";

export const source = (zone) => `sandbox-x7k2p-worker-us-east-1${zone}`;
export const clone = (zone) => `${source(zone)}-rhel`;
export const awsOf = (set) => set.spec.template.spec.providerSpec.value;

export const specOf = (config = {}) => resolveConfig({ ami: { id: AMI }, keyName: "ops", ...config });

/** A worker set in a zone, after `edit` has changed it. */
export function worker(zone, replicas = 1, edit = () => undefined) {
  const set = structuredClone(sampleSet(zone, replicas));
  edit(set, awsOf(set));
  return set;
}

/** What the playbook makes of a set. */
export function playbookClone(original) {
  const set = JSON.parse(JSON.stringify(original));
  const name = (set.metadata.name += "-rhel");
  for (const labels of [set.spec.selector.matchLabels, set.spec.template.metadata.labels]) {
    labels["machine.openshift.io/cluster-api-machineset"] = name;
  }
  Object.assign(awsOf(set), { ami: { id: AMI }, keyName: "ops" });
  return set;
}

export const parsedSet = (set) =>
  parseMachineSet({ ...set, metadata: { uid: set.metadata.name, ...set.metadata } });

export function planOf(sets, config = {}, { stack = STACK, matching } = {}) {
  return makePlan(specOf(config), { owner: stack, sets: sets.map(parsedSet), machines: [], matching });
}

/** The clones that an `up` would leave on a cluster with these sets. */
export function clonesOf(sets, config = {}, { stack = STACK, image = { id: AMI } } = {}) {
  const { clones } = planOf(sets, config, { stack });
  return clones.map((one) => manifestOf(one, cloneSettings(specOf(config), stack, image, "ops")));
}

/** The host names of each group of an inventory. */
export function groupsIn(inventory) {
  const { new_workers, workers } = parse(inventory, { logLevel: "error" }).all.children;
  return { new_workers: Object.keys(new_workers.hosts), workers: Object.keys(workers.hosts) };
}

/** If the status has a `nodeRef`, that Node is Ready. */
export function machine(set, name, status, metadata = {}) {
  const parsed = parseMachine({
    metadata: { name, ownerReferences: [{ uid: set }], ...metadata },
    spec: { providerSpec: { value: { ami: { id: AMI } } } },
    status,
  });
  return { ...parsed, node: parsed.node && { ...parsed.node, ready: true } };
}

/** A Machine with a Ready Node, as the set's controller makes it. */
export function machineFrom(set, name = "old") {
  const { metadata, spec } = set.spec.template;
  const ownerReferences = [{ uid: set.metadata.name }];
  const made = parseMachine({
    metadata: { ...metadata, name, ownerReferences },
    spec,
    status: running(name),
  });
  return { ...made, node: { name, ready: true } };
}

export const provisioned = (dns) => ({
  phase: "Provisioned",
  addresses: [{ type: "InternalDNS", address: dns }],
});
export const running = (dns) => ({ ...provisioned(dns), phase: "Running", nodeRef: { name: dns } });
