// What each kind of change does to running guests. All run in this process.
import { beforeAll, expect, test } from "vitest";
import { addRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { CATALOG } from "../../support/template-propagation/recorded.ts";
import { planOf, RESTART, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts(["instancetypes"]);
beforeAll(() =>
  lab.cluster.apply(...CATALOG.map(({ metadata: { name }, ...rest }) => ({ ...rest, metadata: { name } }))),
);

const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const sized =
  (name) =>
  ({ vm, domain }) => [delete domain.cpu, delete domain.memory, (vm.spec.instancetype = { name })];

test("each change that acts on a guest goes through a canary and is seen there, under Stage too", async () => {
  const scenario = await lab.adopted("acts", ["run-1"], {
    allow: ["addDisk", "nicBinding", "otherHardware"],
  });
  await lab.kubevirt.configure({ strategy: "Stage" });
  await lab.cluster.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: scenario.nameOf("extra-run-1"),
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Gi" } } },
  });
  for (const change of [
    ({ spec, devices }) => [
      devices.interfaces.push({ name: "lan", bridge: {} }),
      spec.networks.push({ name: "lan", multus: { networkName: "a" } }),
    ],
    ({ spec }) => (spec.networks[1].multus.networkName = "b"),
    ({ devices }) => (devices.interfaces[1].state = "down"),
    ({ spec, devices }) => [
      devices.disks.push({ name: "extra", disk: { bus: "scsi" } }),
      spec.volumes.push({
        name: "extra",
        persistentVolumeClaim: { claimName: "extra-${NAME}", hotpluggable: true },
      }),
    ],
  ]) {
    await scenario.changeTemplate(change);
    const { output, status } = await scenario.up();
    expect([output, status.awaitingRestart]).toEqual([expect.stringContaining("canary: acts/run-1"), 0]);
    const [{ spec }, vm] = await Promise.all([scenario.instance("run-1"), scenario.vm("run-1")]);
    expect(spec).toMatchObject({
      networks: vm.spec.template.spec.networks,
      volumes: vm.spec.template.spec.volumes,
    });
  }
});

test("an inert change has no canary, and reads many instances with one list", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `run-${index}`);
  const scenario = await lab.adopted("inert", names);
  const instanceReads = () =>
    lab.proxy.requests.filter(({ url }) => url.pathname.includes("virtualmachineinstances"));
  await scenario.preview();
  expect(instanceReads()).toEqual([]);
  await scenario.changeTemplate(addRng);
  const { output, status } = await scenario.up();
  expect([output.includes("canary"), status.awaitingRestart]).toEqual([false, 12]);
  // The plan and the rollout each read eight by name, and then list.
  expect(instanceReads()).toHaveLength(18);
});

test("a misspelt instancetype is held in preview; where it cannot be read, its Failure fails the canary", async () => {
  const settings = { allow: ["otherHardware"] };
  const scenario = await lab.adopted("typo", ["run-1", "run-2"], settings, sized("small"));
  await scenario.changeTemplate(sized("larg"));
  const preview = await scenario.preview();
  expect([preview.output, planOf(preview).pending]).toEqual([
    expect.stringContaining("there is no virtualmachineclusterinstancetype larg"),
    false,
  ]);

  // A new stack, with only the rights that the first release asked for.
  scenario.stack.state.clear();
  scenario.stack.login.kubeconfig = await lab.cluster.user("released-rights", {
    typo: [
      rule("template.openshift.io", "templates", "list"),
      rule("kubevirt.io", "virtualmachines", "get", "list", "patch"),
      rule("kubevirt.io", "virtualmachineinstances", "get"),
    ],
  });
  expect(await refusal(scenario.up())).toMatch(/typo\/run-1: KubeVirt reports a Failure: .*"larg" not found/);
  expect(await scenario.each((_domain, vm) => vm.spec.instancetype.name)).toEqual({
    "run-1": "small",
    "run-2": "small",
  });

  await scenario.changeTemplate(sized("large"));
  expect((await scenario.up()).output).toContain("the two instancetypes were not compared");
  expect((await scenario.instance("run-2")).status.memory.guestCurrent).toBe("4Gi");
});

test("a login that may get instances but not list them plans and restarts many VMs", async () => {
  const names = Array.from({ length: 10 }, (_, index) => `run-${index}`);
  const scenario = await lab.adopted("unlisted", names, {
    rollout: { restart: "ifRequired", batchSize: 10 },
  });
  scenario.stack.state.clear();
  scenario.stack.login.kubeconfig = await lab.cluster.user("no-list", {
    unlisted: [
      rule("template.openshift.io", "templates", "list"),
      rule("kubevirt.io", "virtualmachines", "get", "list", "patch"),
      rule("kubevirt.io", "virtualmachineinstances", "get"),
      rule("subresources.kubevirt.io", "virtualmachines/restart", "update"),
    ],
  });
  await scenario.changeTemplate(addRng);
  const all = names.map((name) => `unlisted/${name}`);
  expect([planOf(await scenario.up()).restarts, lab.kubevirt.restarts.toSorted()]).toEqual([all, all]);
});

test("a new DataVolume is counted while it imports, and its restart is made afterwards", async () => {
  const scenario = await lab.adopted("import", ["run-1"], { allow: ["addDisk"] });
  lab.kubevirt.importing.add("import/run-1");
  await scenario.changeTemplate(({ vm, spec, devices }) => {
    const storage = { resources: { requests: { storage: "1Gi" } } };
    vm.spec.dataVolumeTemplates.push({
      metadata: { name: "${NAME}-data" },
      spec: { source: { blank: {} }, storage },
    });
    spec.volumes.push({ name: "data", dataVolume: { name: "${NAME}-data" } });
    devices.disks.push({ name: "data", disk: { bus: "virtio" } });
  });
  expect((await scenario.up()).status.awaitingRestart).toBe(1);
  expect((await scenario.up()).status.awaitingRestart).toBe(1);

  scenario.configure(RESTART);
  let reads = 0;
  lab.proxy.decide = async ({ url }) => {
    if (!url.pathname.endsWith("virtualmachines/run-1") || ++reads !== 5) return;
    expect(lab.kubevirt.restarts).toEqual([]);
    lab.kubevirt.importing.clear();
    await lab.kubevirt.reconcile(scenario.nameOf("run-1"));
  };
  await scenario.up();
  expect((await scenario.instance("run-1")).spec.volumes.map(({ name }) => name)).toContain("data");
});

test("a canary whose hotplug has no condition yet does not pass", async () => {
  const scenario = await lab.adopted("late", ["run-1", "run-2"], { rollout: { timeoutSeconds: 2 } });
  lab.kubevirt.hotplugUnnoticed.add("late/run-1");
  await scenario.changeTemplate(moreMemory);
  expect(await refusal(scenario.up())).toContain("late/run-1: its live update did not finish");
  expect(await scenario.each(memory)).toEqual({ "run-1": "2Gi", "run-2": "2Gi" });
});
