// Each row of docs/reference/rollouts.md: what the plan says, and what the simulated KubeVirt of that release does.
import { describe, expect, test } from "vitest";
import { sameJson } from "../../../../components/platform/json.ts";
import { KubeError } from "../../../../components/platform/kube/transport.ts";
import { KubeVirtReader } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { settingsOf } from "../../../../components/template-propagation/kubevirt/settings.ts";
import { condition } from "../../../../components/template-propagation/vm/status.ts";
import { kubeVirtObject } from "../../../../sandbox/kubevirt/crds.ts";
import { adopted, ALL_HOLDS, edit, propagate } from "../../../support/template-propagation/merging.ts";
import { recordedVm, SimulatedVm } from "../../../support/template-propagation/recorded.ts";

const LIVE_UPDATE = { featureGates: ["VMLiveUpdateFeatures"] };

const sockets = ({ domain }) => (domain.cpu.sockets *= 2);
const memory = ({ domain }) => (domain.memory.guest = "4Gi");
const multiqueue = ({ devices }) => (devices.networkInterfaceMultiqueue = true);
const toleration = ({ spec }) => (spec.tolerations = [{ key: "vms", operator: "Exists" }]);
const rng = ({ devices }) => (devices.rng = {});
const network = ({ spec }) => (spec.networks.at(-1).multus.networkName = "b");
const nic = ({ spec, devices }) => {
  devices.interfaces.push({ name: "extra", bridge: {} });
  spec.networks.push({ name: "extra", multus: { networkName: "a" } });
};
const disk = ({ spec, devices }) => {
  devices.disks.push({ name: "hot", disk: { bus: "scsi" } });
  spec.volumes.push({ name: "hot", persistentVolumeClaim: { claimName: "hot", hotpluggable: true } });
};

/** A running VM on a cluster with this KubeVirt. `shown` is what its KubeVirt object says, or null for no right. */
function running({ setup = () => {}, unmigratable, shown = {}, preference, ...configuration }) {
  const first = { ...edit(recordedVm("vm"), setup), apiVersion: "kubevirt.io/v1", kind: "VirtualMachine" };
  let template = { kind: "Template", metadata: { name: "app" }, objects: [first] };
  const simulated = new SimulatedVm(adopted(first, template), configuration, { unmigratable });
  if (preference) simulated.objects.find(({ metadata }) => metadata.name === "efi").spec = preference;
  const api = {
    async list({ plural }) {
      if (!shown) throw new KubeError("forbidden", 403, "");
      return plural === "kubevirts" ? [kubeVirtObject({ ...simulated.settings, ...shown })] : [];
    },
    get: async (kind, name) =>
      kind.plural === "virtualmachineinstances" ? simulated.instance : simulated.find(kind, name),
  };
  const reader = new KubeVirtReader(api);
  const plan = (change, restart = "never") => {
    template = edit(template, change);
    const { vm } = simulated;
    return reader.withFacts(vm, (facts) => propagate(vm, template, { facts, allow: ALL_HOLDS, restart }));
  };
  return { simulated, reader, plan };
}

/** What became of a write. */
function outcomeIn(simulated, vm) {
  const before = simulated.instance;
  before.metadata.uid = "booted";
  expect(simulated.write(vm)).toBeUndefined();
  const { metadata, spec, status } = simulated.instance;
  if (metadata.uid !== "booted") return "evicted";
  if (condition(simulated.vm, "RestartRequired")) return "restart";
  const isPending = ["HotVCPUChange", "HotMemoryChange", "MigrationRequired"].some((type) =>
    condition(simulated.vm, type),
  );
  if (isPending || status.interfaces.length < spec.networks.length) return "never ends";
  return sameJson(before.spec, spec) ? "next start" : "live";
}

function forecastIn({ impact, restart }) {
  if (impact.restart === "urgent") return "stuck";
  return restart.due ? "restart" : impact.live.length > 0 ? "live" : "next start";
}

describe("the plan says what KubeVirt does", () => {
  const GATED = { featureGates: ["DeclarativeHotplugVolumes"] };

  test.each([
    ["a toleration", toleration, { version: "v1.3.1", ...LIVE_UPDATE }, "restart"],
    ["a toleration", toleration, { version: "v1.4.0", ...LIVE_UPDATE }, "live"],
    ...Object.entries({
      "v1.3.1": "restart",
      "v1.4.0": "restart",
      "v1.4.1": "live",
      "v1.5.1": "restart",
      "v1.5.2": "live",
    }).map(([version, outcome]) => [
      "more sockets with multiqueue",
      sockets,
      { version, ...LIVE_UPDATE, setup: multiqueue },
      outcome,
    ]),
    ["a NIC", nic, { version: "v1.3.1", ...LIVE_UPDATE }, "restart"],
    ["a NIC", nic, { version: "v1.6.0" }, "live"],
    ["another network", network, { version: "v1.7.4", setup: nic }, "restart"],
    ["another network", network, { version: "v1.8.0", setup: nic }, "restart"],
    [
      "another network",
      network,
      { version: "v1.8.0", setup: nic, featureGates: ["LiveUpdateNADRef"] },
      "live",
    ],
    ["another network", network, { version: "v1.9.0", setup: nic }, "live"],
    ["a hotpluggable disk", disk, { version: "v1.5.3" }, "next start"],
    ["a hotpluggable disk", disk, { version: "v1.5.3", strategy: "Stage" }, "restart"],
    ["a hotpluggable disk", disk, { version: "v1.6.2", strategy: "Stage", ...GATED }, "restart"],
    ["a hotpluggable disk", disk, { version: "v1.6.3", strategy: "Stage", ...GATED }, "live"],
    ["a hotpluggable disk", disk, { version: "v1.8.4" }, "next start"],
    ["a hotpluggable disk", disk, { version: "v1.8.4", shown: null }, "next start"],
    ["a hotpluggable disk", disk, { version: "v1.9.0" }, "live"],
  ])("with %s (row %#)", async (_name, change, cluster, outcome) => {
    const { simulated, plan } = running(cluster);
    const planned = await plan(change);
    expect([forecastIn(planned), outcomeIn(simulated, planned.vm)]).toEqual([outcome, outcome]);
  });

  test.each([
    ["v1.6.3", "restart"],
    ["v1.6.4", "live"],
    ["v1.7.0", "restart"],
    ["v1.7.1", "live"],
  ])("with more sockets beside the revert of a staged change, on %s: %s", async (version, outcome) => {
    const { simulated, plan } = running({ version });
    simulated.write((await plan(rng)).vm);
    const planned = await plan((parts) => [delete parts.devices.rng, sockets(parts)]);
    expect([forecastIn(planned), outcomeIn(simulated, planned.vm)]).toEqual([outcome, outcome]);
  });

  test("with a new NIC, whose model only the preference gives", async () => {
    const { simulated, plan } = running({ preference: { devices: { preferredInterfaceModel: "virtio" } } });
    simulated.write((await plan(({ vm }) => (vm.spec.preference = { name: "efi" }))).vm);
    simulated.restart();
    const planned = await plan(nic);
    expect([forecastIn(planned), outcomeIn(simulated, planned.vm)]).toEqual(["restart", "restart"]);
    expect(planned.impact.mayAct).toBe(true);
  });
});

describe.each([
  [
    "another network on a guest that cannot migrate",
    network,
    { setup: nic, unmigratable: true },
    "cannotMigrate",
    "never ends",
  ],
  [
    "the same under Evict",
    network,
    { setup: nic, unmigratable: true, workloadUpdateMethods: ["LiveMigrate", "Evict"] },
    "cannotMigrate",
    "evicted",
  ],
  [
    "more sockets with no workloadUpdateMethods",
    sockets,
    { workloadUpdateMethods: undefined },
    "noMigrations",
    "never ends",
  ],
  [
    "more memory with no workloadUpdateMethods",
    memory,
    { workloadUpdateMethods: [] },
    "noMigrations",
    "never ends",
  ],
  ["more memory with Evict alone", memory, { workloadUpdateMethods: ["Evict"] }, "noMigrations", "evicted"],
  ["a NIC with Evict alone", nic, { workloadUpdateMethods: ["Evict"] }, "noMigrations", "evicted"],
  ["a NIC on 1.5", nic, { version: "v1.5.3" }, "noNicMigration", "never ends"],
  [
    "more memory where the settings cannot be read",
    memory,
    { workloadUpdateMethods: ["Evict"], shown: null },
    "settingsUnknown",
    "evicted",
  ],
])("%s", (_name, change, cluster, kind, outcome) => {
  test("is held", async () => {
    const { changes, patch } = await running(cluster).plan(change);
    expect([[...new Set(changes.map((each) => each.kind))], patch?.spec]).toEqual([[kind], undefined]);
  });

  test("comes with a canary and a restart, where one is allowed", async () => {
    const { simulated, plan } = running(cluster);
    const planned = await plan(change, "ifRequired");
    expect(planned).toMatchObject({
      impact: { mayAct: true },
      restart: { planned: true, unannounced: true },
    });
    expect([forecastIn(planned), outcomeIn(simulated, planned.vm)]).toEqual(["stuck", outcome]);
  });
});

test("the restart for a hotplug that never ends is resumed by the next run", async () => {
  const { simulated, plan } = running({ workloadUpdateMethods: [] });
  const { vm } = await plan(memory, "ifRequired");
  simulated.instance.metadata.uid = "booted";
  vm.metadata.annotations["shiftyard/restart"] = `needed:${vm.metadata.uid}:booted`;
  simulated.write(vm);
  expect((await plan(() => {}, "ifRequired")).restart).toMatchObject({ resumes: true, unannounced: true });
});

test.each([
  ["a later release", { version: "v1.10.0" }, "has KubeVirt 1.10.0"],
  ["an earlier release", { version: "v1.2.2", ...LIVE_UPDATE }, "has KubeVirt 1.2.2"],
  ["no release", { version: "sha256:0a1b" }, "does not say which release"],
  ["no right", null, "may not list kubevirts.kubevirt.io"],
])("with %s the plan says so, no write is inert, and a restart may follow", async (_name, shown, note) => {
  expect((await running({ shown }).plan(rng)).impact.mayAct).toBe(true);
  const { reader, plan } = running({ shown });
  const { impact } = await plan(({ spec }) => (spec.nodeSelector = { zone: "a" }));
  expect([impact.restart, reader.notes[0]]).toEqual(["possible", expect.stringContaining(note)]);
});

test("a known release gets no note, and a staged change is inert there", async () => {
  const { reader, plan } = running({ version: "v1.9.7" });
  expect([(await plan(rng)).impact.mayAct, reader.notes]).toEqual([false, []]);
});

test.each([
  [{ version: "v1.9.0", strategy: "Stage" }, "Stage"],
  [{ version: "v1.5.2" }, "Stage"],
  [{ version: "v1.6.0" }, "LiveUpdate"],
  [{ version: "v1.10.0" }, "LiveUpdate"],
  [{ version: "v1.4.1", strategy: "LiveUpdate" }, "Stage"],
  [{ version: "v1.4.1", strategy: "LiveUpdate", ...LIVE_UPDATE }, "LiveUpdate"],
  [{ version: "v1.5.0", strategy: "LiveUpdate" }, "LiveUpdate"],
  [{ version: "sha256:0a1b" }, undefined],
])("the strategy of %j is %s", (configuration, expected) => {
  expect(settingsOf(kubeVirtObject(configuration)).strategy).toBe(expected);
});

test.each([
  [{ version: "v1.5.3", referencePolicy: "expand" }, false],
  [{ version: "v1.5.3", referencePolicy: "expand", featureGates: ["InstancetypeReferencePolicy"] }, true],
  [{ version: "v1.6.0", referencePolicy: "expandAll" }, true],
  [{ version: "v1.9.0", referencePolicy: "reference" }, false],
])("%j expands instancetypes: %s", (configuration, expected) => {
  expect(settingsOf(kubeVirtObject(configuration)).expandsMatchers).toBe(expected);
});

test.each([{ disabledFeatureGates: ["DeclarativeHotplugVolumes"] }, { featureGates: ["HotplugVolumes"] }])(
  "1.9 with %j plugs in no volume of a VM's",
  (developerConfiguration) => {
    const spec = { configuration: { developerConfiguration } };
    expect(settingsOf({ spec, status: { observedKubeVirtVersion: "v1.9.0" } }).plugsVolumes).toBe(false);
  },
);

test.each([
  ["a digest", "sha256:0a1b", "v1.5.3-12-g0a1b", undefined, "Stage"],
  ["its product's version", "v4.19.2", "v1.5.3-12-g0a1b", undefined, "Stage"],
  ["a tag without the v", "1.5.3-150700.3.5", "v0.0.0-master+0a1b", undefined, "Stage"],
  ["an upgrade under way", "v1.5.3", "v1.6.0", undefined, "Stage"],
  ["no version at all", "latest", "v0.0.0-master+0a1b", { kind: "noRelease" }, undefined],
])("the release of a build with %s", (_name, observedKubeVirtVersion, operatorVersion, doubt, strategy) => {
  const status = { observedKubeVirtVersion, operatorVersion };
  expect(settingsOf({ status })).toMatchObject({ doubt, strategy });
});
