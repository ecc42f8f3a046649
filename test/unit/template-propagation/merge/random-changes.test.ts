// The product's forecast and the simulator's rules were written apart, so each checks the other.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { applyMergePatch, sameJson } from "../../../../components/platform/json.ts";
import { condition } from "../../../../components/template-propagation/vm/status.ts";
import { KubeVirtReader } from "../../../../components/template-propagation/kubevirt/reader.ts";
import {
  cannotFinishLive,
  restartAnnotation,
} from "../../../../components/template-propagation/plan/one-vm/restarts.ts";
import { isInSpec } from "../../../../components/template-propagation/rollout/arrival.ts";
import { VmWaiter } from "../../../../components/template-propagation/rollout/wait-for-vm.ts";
import { WindowEnd } from "../../../../components/template-propagation/rollout/window-end.ts";
import { kubeVirtObject } from "../../../../sandbox/kubevirt/crds.ts";
import { adopted, ALL_HOLDS, edit, propagate, vmIn } from "../../../support/template-propagation/merging.ts";
import { SimulatedVm, STRATEGIES } from "../../../support/template-propagation/recorded.ts";
import { seededRandom, SEEDS } from "../../../support/faults.ts";

const claim = (name, more = {}) => ({ name, persistentVolumeClaim: { claimName: name, ...more } });

const TEMPLATE = {
  kind: "Template",
  metadata: { name: "app" },
  objects: [
    {
      apiVersion: "kubevirt.io/v1",
      kind: "VirtualMachine",
      metadata: { name: "vm" },
      spec: {
        runStrategy: "Always",
        template: {
          spec: {
            domain: {
              cpu: { sockets: 2, cores: 1, threads: 1 },
              memory: { guest: "2Gi" },
              devices: {
                disks: [{ name: "root", disk: { bus: "virtio" } }],
                interfaces: [{ name: "default", masquerade: {} }],
              },
            },
            networks: [{ name: "default", pod: {} }],
            volumes: [claim("root")],
          },
        },
      },
    },
  ],
};

const find = (list, name) => list.find((each) => each.name === name);
const flip = (object, key, value) => object && (object[key] ? delete object[key] : (object[key] = value));
const flipIn = (list, entry) => {
  const index = list.findIndex(({ name }) => name === entry.name);
  return index < 0 ? list.push(entry) : list.splice(index, 1);
};
const flipNic = ({ spec, devices }, name, binding) => [
  flipIn(devices.interfaces, { name, ...binding }),
  flipIn(spec.networks, { name, multus: { networkName: "a" } }),
];
const flipDisk = ({ spec, devices }, volume, device = { disk: { bus: "scsi" } }) => [
  flipIn(devices.disks, { name: volume.name, ...device }),
  flipIn(spec.volumes, volume),
];
const rename = (object, key) => object && (object[key] = object[key] === "a" ? "b" : "a");
const resize = ({ vm, domain }, change) =>
  vm.spec.instancetype
    ? (vm.spec.instancetype.name = vm.spec.instancetype.name === "small" ? "large" : "small")
    : change(domain);

/** Most undo themselves when they are made again. */
const CHANGES = {
  ...Object.fromEntries(
    [1, 2, 4, 16].map((n) => [`${n} sockets`, (parts) => resize(parts, ({ cpu }) => (cpu.sockets = n))]),
  ),
  ...Object.fromEntries(
    ["512Mi", "2Gi", "3G", "4Gi", "32Gi"].map((size) => [
      `${size} of memory`,
      (parts) => resize(parts, ({ memory }) => (memory.guest = size)),
    ]),
  ),
  cores: (parts) => resize(parts, ({ cpu }) => (cpu.cores = 3 - cpu.cores)),
  maxSockets: ({ domain }) => flip(domain.cpu, "maxSockets", 16),
  maxGuest: ({ domain }) => flip(domain.memory, "maxGuest", "32Gi"),
  hugepages: ({ domain }) => flip(domain.memory, "hugepages", { pageSize: "1Gi" }),
  cpuModel: ({ domain }) => flip(domain.cpu, "model", "host-model"),
  preference: ({ vm }) => flip(vm.spec, "preference", { name: "efi" }),
  idlePreference: ({ vm }) => flip(vm.spec, "preference", { name: "bios" }),
  rng: ({ devices }) => flip(devices, "rng", {}),
  evictionStrategy: ({ spec }) => flip(spec, "evictionStrategy", "LiveMigrate"),
  gracePeriod: ({ spec }) => flip(spec, "terminationGracePeriodSeconds", 180),
  nodeSelector: ({ spec }) => flip(spec, "nodeSelector", { zone: "a" }),
  tolerations: ({ spec }) => flip(spec, "tolerations", [{ key: "vms", operator: "Exists" }]),
  label: ({ vm }) => flip((vm.spec.template.metadata ??= {}), "labels", { tier: "web" }),
  bridge: (parts) => flipNic(parts, "lan", { bridge: {} }),
  sriov: (parts) => flipNic(parts, "fast", { sriov: {} }),
  plugin: (parts) => flipNic(parts, "other", { binding: { name: "macvtap" } }),
  link: ({ devices }) => flip(find(devices.interfaces, "lan"), "state", "down"),
  unplug: ({ devices }) => flip(find(devices.interfaces, "lan"), "state", "absent"),
  nicModel: ({ devices }) => flip(devices.interfaces.at(-1), "model", "e1000e"),
  network: ({ spec }) => rename(find(spec.networks, "lan")?.multus, "networkName"),
  disk: (parts) => flipDisk(parts, claim("data")),
  claim: ({ spec }) => rename(find(spec.volumes, "data")?.persistentVolumeClaim, "claimName"),
  hotplugDisk: (parts) => flipDisk(parts, claim("hot", { hotpluggable: true })),
  hotplugCdrom: (parts) => flipDisk(parts, claim("iso", { hotpluggable: true }), { cdrom: { bus: "sata" } }),
  hotplugClaim: ({ spec }) => rename(find(spec.volumes, "hot")?.persistentVolumeClaim, "claimName"),
  hotpluggable: ({ spec }) => flip(find(spec.volumes, "hot")?.persistentVolumeClaim, "hotpluggable", true),
  serial: ({ devices }) => flip(devices.disks.at(-1), "serial", "one"),
  volumeMigration: ({ vm }) => flip(vm.spec, "updateVolumesStrategy", "Migration"),
};

/** After these, an instance does not show what its VM said at the start, which is what KubeVirt compares with. */
const LEAVES_NO_TRACE =
  /^(max|cpuModel|preference|eviction|grace|bridge|sriov|plugin|unplug|hotplug|volumeMigration)/;

const KINDS = {
  amd64: () => {},
  arm64: ({ spec }) => (spec.architecture = "arm64"),
  instancetype: ({ vm, domain }) => [
    delete domain.cpu,
    delete domain.memory,
    (vm.spec.instancetype = { name: "small" }),
  ],
  devices: (parts) => ["bridge", "disk", "hotplugDisk"].forEach((name) => CHANGES[name](parts)),
};

const making = (names) => (parts) => names.forEach((name) => CHANGES[name](parts));

/** The cluster's API over one simulated VM. */
function apiOf(simulated, readsStrategy) {
  return {
    list: async ({ plural }) =>
      readsStrategy && plural === "kubevirts" ? [kubeVirtObject(simulated.settings)] : [],
    get: async (kind, name) => {
      if (kind.plural === "virtualmachines") return simulated.vm;
      if (kind.plural !== "virtualmachineinstances") return simulated.find(kind, name);
      simulated.instance.metadata.uid ??= randomUUID();
      return simulated.instance;
    },
    patch: async (_kind, _name, patch) => simulated.write(applyMergePatch(simulated.vm, patch)),
    update: async () => simulated.restart(),
  };
}

/** One run over the VM. Gives the promises that it broke. */
async function run(simulated, template, { by: restart, allow }, readsStrategy, exact) {
  const api = apiOf(simulated, readsStrategy);
  const { vm, instance } = simulated;
  instance.metadata.uid ??= randomUUID();
  const plan = await new KubeVirtReader(api).withFacts(vm, (facts) =>
    propagate(vm, template, { facts, restart, allow: allow ? ALL_HOLDS : [], onConflict: "useTemplate" }),
  );
  if (plan.leftAlone) return [plan.leftAlone];
  const { impact } = plan;
  const { mark: state, planned, due } = plan.restart;
  const mark = state && { state, instance: instance.metadata.uid };
  const annotations = state === undefined ? {} : restartAnnotation(vm.metadata, mark);
  // What the webhook refuses, the dry run holds.
  if (simulated.write(applyMergePatch(plan.vm, { metadata: { annotations } }))) return [];

  const waits = (each) => condition(each, "RestartRequired") || cannotFinishLive(each);
  const acted = !sameJson(instance.spec, simulated.instance.spec);
  const promises = {
    "an inert write leaves the guest alone": impact.mayAct || !acted,
    "nothing is left stuck without a warning":
      planned || /evict/.test(plan.warnings) || cannotFinishLive(vm) || !cannotFinishLive(simulated.vm),
    "a restart is foretold": !exact || waits(vm) || !waits(simulated.vm) || due,
    "a restart is named": !exact || restart === "never" || waits(vm) || !waits(simulated.vm) || planned,
    "no restart is foretold in vain": !exact || !due || waits(simulated.vm),
    "what is live arrives": !exact || waits(vm) || isInSpec(simulated.instance, impact.live),
  };
  if (impact.mayAct || planned) {
    const options = {
      vm,
      instance,
      plan,
      mayRestart: planned,
      timeoutSeconds: 0,
      windowEnd: new WindowEnd(undefined),
    };
    const result = await new VmWaiter(api, options).wait().catch((error) => error);
    promises[`the wait ends well: ${result.message}`] = !(result instanceof Error);
    promises["a due restart is made"] = !planned || !waits(simulated.vm);
  }
  return Object.keys(promises).filter((promise) => !promises[promise]);
}

/** A VM boots, and its owner or Template makes up to three rounds of changes. Gives the first thing to go wrong. */
async function story({ version = "v1.9.0", strategy, unmigratable, readsStrategy, kind, booted, rounds }) {
  let template = edit(edit(TEMPLATE, KINDS[kind]), making(booted));
  let simulated;
  try {
    const vm = { ...vmIn(template), metadata: { namespace: "team", name: "vm" } };
    simulated = new SimulatedVm(adopted(vm, template), { version, strategy }, { unmigratable });
  } catch {
    return [];
  }
  for (const [index, round] of rounds.entries()) {
    const { by, changes } = round;
    const exact = !rounds
      .slice(0, index)
      .some((each) => each.changes.some((name) => LEAVES_NO_TRACE.test(name)));
    if (by === "owner") {
      simulated.write(edit(simulated.vm, making(changes)));
      continue;
    }
    template = edit(template, making(changes));
    const broken = await run(simulated, template, round, readsStrategy, exact && readsStrategy);
    if (broken.length > 0) return broken.map((promise) => `round ${index + 1}: ${promise}`);
  }
  return [];
}

function randomStory(random) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  // From a few changes, so that some are made twice.
  const few = ["4 sockets", ...Array.from({ length: 3 }, () => pick(Object.keys(CHANGES)))];
  const some = (sizes) => [...new Set(Array.from({ length: pick(sizes) }, () => pick(few)))];
  return {
    strategy: pick([...STRATEGIES, "LiveUpdate"]),
    unmigratable: random() < 0.3,
    readsStrategy: random() < 0.8,
    kind: pick([...Object.keys(KINDS), "devices"]),
    booted: some([0, 1, 2]),
    rounds: Array.from({ length: 3 }, () => ({
      by: pick(["owner", "never", "never", "ifRequired"]),
      changes: some([1, 1, 2]),
      allow: random() < 0.7,
    })),
    version: pick(["v1.6.0", "v1.7.4", "v1.8.4", "v1.9.0", "v1.9.0"]),
  };
}

const PLAIN = { strategy: "LiveUpdate", readsStrategy: true, kind: "amd64", booted: [] };
const round = (by, ...changes) => ({ by, changes, allow: true });

test.each([
  ["a CD-ROM goes", { booted: ["hotplugCdrom"] }, [round("never", "hotplugCdrom")]],
  ["a NIC returns, down", { kind: "devices" }, [round("never", "bridge"), round("never", "bridge", "link")]],
  ["a hot-plugged NIC goes", {}, [round("never", "bridge"), round("never", "bridge", "4 sockets")]],
  ["a NIC is unplugged", { kind: "devices", unmigratable: true }, [round("never", "unplug")]],
  [
    "a staged disk is migrated",
    { booted: ["disk"] },
    [round("owner", "claim"), round("never", "volumeMigration")],
  ],
  ["a change is reverted on arm64", { kind: "arm64" }, [round("never", "rng"), round("ifRequired", "rng")]],
  [
    "the revert of a default frees a hotplug",
    { booted: ["gracePeriod"] },
    [round("never", "gracePeriod", "4 sockets"), round("never", "gracePeriod")],
  ],
  [
    "a revert frees a hotplug that cannot finish",
    { unmigratable: true },
    [round("never", "rng", "4 sockets"), round("never", "rng")],
  ],
  [
    "the revert of a default frees a hotplug that cannot finish",
    { unmigratable: true },
    [round("never", "cpuModel", "4 sockets"), round("never", "cpuModel")],
  ],
  [
    "a hotplug follows one that cannot finish",
    { unmigratable: true, booted: ["1 sockets"] },
    [round("owner", "2 sockets"), round("ifRequired", "4 sockets")],
  ],
  [
    "a hold rules out the restart that would end a hotplug",
    { unmigratable: true },
    [round("never", "plugin"), { ...round("ifRequired", "nicModel", "4 sockets"), allow: false }],
  ],
])("KubeVirt does what the plan says when %s", async (_name, start, rounds) => {
  expect(await story({ ...PLAIN, ...start, rounds })).toEqual([]);
});

test.each(SEEDS)("KubeVirt does what the plan says, whatever is changed (seed %i)", async (seed) => {
  const random = seededRandom(seed);
  for (const each of Array.from({ length: 40 }, () => randomStory(random)))
    expect(await story(each), JSON.stringify(each)).toEqual([]);
});
