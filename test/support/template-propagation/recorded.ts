// What the real KubeVirt did with changes to running VMs, as inputs and expectations.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { sameJson } from "../../../components/platform/json.ts";
import { readDocuments } from "../../../components/platform/yaml.ts";
import { kindOf } from "../../../sandbox/cluster.ts";
import { USUAL_CONFIGURATION } from "../../../sandbox/kubevirt/crds.ts";
import { whyRefused, withDefaults } from "../../../sandbox/kubevirt/rules/admission.ts";
import { sync } from "../../../sandbox/kubevirt/rules/controller.ts";
import { causeOf } from "./causes.ts";

const [BASE, CHANGES, STATES] = ["base", "changes", "states"].map(
  (name) => readDocuments(join(import.meta.dirname, `../../fixtures/kubevirt/${name}.yaml`), "recording")[0],
);

const USUAL_OUTCOME = {
  restartRequired: false,
  instanceChanged: [],
  hotplugPending: [],
  observedGenerationCaughtUp: true,
  desiredGenerationCaughtUp: true,
};

/** The `vm`, `instance` and `revisions` that the server held in a recording. */
const heldIn = (name, { held }) =>
  JSON.parse(JSON.stringify(setFields(BASE.booted, held)).replaceAll("${NAME}", name));

export const STRATEGIES = ["LiveUpdate", "Stage"];

/** `{ vm, instance, revisions }` by name. */
export const recordedStates = () =>
  Object.fromEntries(Object.entries(STATES).map(([name, state]) => [name, heldIn(name, state)]));

/** The cluster-wide instancetypes and preferences that the recordings name. */
export const CATALOG = [
  ["Instancetype", "small", { cpu: { guest: 1 }, memory: { guest: "2Gi" } }],
  ["Instancetype", "large", { cpu: { guest: 2 }, memory: { guest: "4Gi" } }],
  ["Preference", "bios", { devices: { preferredDiskBus: "virtio" } }],
  ["Preference", "efi", { firmware: { preferredEfi: { secureBoot: false } } }],
].map(([kind, name, spec]) => ({
  apiVersion: "instancetype.kubevirt.io/v1beta1",
  kind: `VirtualMachineCluster${kind}`,
  metadata: { name, uid: randomUUID(), generation: 1 },
  spec,
}));

/** A copy with values set by JSON pointer. Null removes, and `${NAME}` is the VM's name. */
export const withFields = (vm, fields) =>
  setFields(vm, JSON.parse(JSON.stringify(fields ?? {}).replaceAll("${NAME}", vm.metadata.name)));

function setFields(original, fields = {}) {
  const copy = structuredClone(original);
  for (const [pointer, value] of Object.entries(fields)) {
    const keys = pointer
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/"));
    const last = keys.pop();
    const parent = keys.reduce((object, key) => (object[key] ??= {}), copy);
    if (value !== null) parent[last] = value;
    else if (Array.isArray(parent)) parent.splice(Number(last), 1);
    else delete parent[last];
  }
  return copy;
}

/** The VM that all recordings start from, as it is sent to the server. */
export const recordedVm = (name, setup = {}, namespace = "team") =>
  withFields({ ...BASE.sent, metadata: { ...BASE.sent.metadata, namespace, name } }, setup);

/** One VM under the simulator's rules, with no API server. */
export class SimulatedVm {
  vm;
  instance;
  objects = structuredClone(CATALOG);
  #attached;

  constructor(vm, settings = {}, circumstances = {}) {
    this.settings = { ...USUAL_CONFIGURATION, ...settings };
    this.circumstances = circumstances;
    const refusal = this.write({ ...vm, metadata: { ...vm.metadata, uid: randomUUID() } });
    if (refusal) throw new Error(refusal);
  }

  find = (kind, { name }) =>
    this.objects.find((object) => kindOf(object).plural === kind.plural && object.metadata.name === name);

  /** Gives the webhook's refusal, if any. */
  write(sent) {
    const vm = withDefaults(sent, this.vm);
    const refusal = whyRefused(vm, this.vm, this.settings, this.find);
    if (refusal) return refusal;
    const generation = (this.vm?.metadata.generation ?? 0) + (sameJson(vm.spec, this.vm?.spec) ? 0 : 1);
    this.vm = { ...vm, metadata: { ...vm.metadata, generation } };
    this.settle();
  }

  change(fields) {
    return this.write(withFields(this.vm, fields));
  }

  restart() {
    this.vm.status.stateChangeRequests = [{ action: "Start" }];
    this.instance = undefined;
    this.settle();
  }

  settle() {
    for (let passes = 0; passes < 20; passes++) {
      const next = sync({ vm: this.vm, instance: this.instance, attached: this.#attached }, this);
      const exists = ({ metadata }) => this.objects.some((object) => object.metadata.name === metadata.name);
      this.objects.push(...next.revisions.filter((revision) => !exists(revision)));
      const [before, after] = [
        [this.vm, this.instance],
        [next.vm, next.stop ? undefined : next.instance],
      ];
      [this.vm, this.instance] = after.map((object) => object && JSON.parse(JSON.stringify(object)));
      this.#attached = next.attached;
      if (sameJson(before, after)) return;
    }
    throw new Error(`${this.vm.metadata.name} does not settle.`);
  }
}

/** A row's VM, booted and settled, just before its `fields` are applied. */
export function replay(row, strategy) {
  const simulated = new SimulatedVm(
    recordedVm(row.name, row.setup),
    { strategy },
    { unmigratable: !row.migratable },
  );
  simulated.change(row.earlier);
  return simulated;
}

/**
 * Each row: the VM `before` and `after` the change, its `instance` before, the `objects` that it needs, and what
 * KubeVirt `did`. VM and instance were recorded under LiveUpdate only, so under Stage they are the simulator's.
 */
export function recordedChanges(strategy) {
  return Object.entries(CHANGES).map(([name, recorded]) => {
    const row = { name, migratable: true, ...recorded, ...heldIn(name, recorded) };
    const simulated = replay(row, strategy);
    const { vm: before, instance } = strategy === "LiveUpdate" ? structuredClone(row) : simulated;
    // The simulator's revisions, under the names that this VM knows them by.
    const objects = JSON.parse(
      [
        ...["instancetypeRef", "preferenceRef"].map((ref) =>
          [simulated.vm, before].map(({ status }) => status[ref]?.controllerRevisionRef.name),
        ),
        [simulated.vm.metadata.uid, before.metadata.uid],
      ].reduce(
        (text, [from, to]) => (from ? text.replaceAll(from, to) : text),
        JSON.stringify(simulated.objects),
      ),
    );
    const after = withFields(before, row.fields);
    return {
      name,
      strategy,
      migratable: row.migratable,
      before,
      instance,
      objects,
      after,
      did: { ...USUAL_OUTCOME, ...row[strategy] },
      row,
    };
  });
}

/** The outcome of an accepted change, in the form of a row's `did`. */
export function outcomeOf(vm, instanceBefore, instance) {
  const condition = (object, type) =>
    object.status.conditions.find((one) => one.type === type && one.status === "True");
  const leaves = (value, path) =>
    typeof value === "object" && Object.keys(value).length > 0
      ? Object.entries(value).flatMap(([key, item]) => leaves(item, `${path}/${key.replaceAll("/", "~1")}`))
      : [[path, JSON.stringify(value)]];
  const [was, is] = [instanceBefore, instance].map(({ metadata, spec }) => {
    // The recording leaves out KubeVirt's own annotations.
    const annotations = Object.entries(metadata.annotations).filter(
      ([key]) => !key.startsWith("kubevirt.io/"),
    );
    const shown = {
      metadata: { labels: metadata.labels ?? {}, annotations: Object.fromEntries(annotations) },
      spec,
    };
    return new Map(leaves(shown, ""));
  });
  return {
    accepted: true,
    restartRequired: Boolean(condition(vm, "RestartRequired")),
    cause: causeOf(condition(vm, "RestartRequired")?.message),
    failure: causeOf(condition(vm, "Failure")?.message),
    instanceChanged: [...new Set([...was.keys(), ...is.keys()])]
      .filter((path) => was.get(path) !== is.get(path))
      .sort(),
    hotplugPending: ["HotVCPUChange", "HotMemoryChange"].filter((type) => condition(instance, type)),
    observedGenerationCaughtUp: vm.status.observedGeneration === vm.metadata.generation,
    desiredGenerationCaughtUp: vm.status.desiredGeneration === vm.metadata.generation,
  };
}
