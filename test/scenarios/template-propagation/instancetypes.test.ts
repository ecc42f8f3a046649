// VMs follow their instancetypes and preferences.
import { beforeAll, describe, expect, test } from "vitest";
import { INSTANCES, REVISIONS } from "../../../components/template-propagation/vm/kinds.ts";
import { explainVm, readStatus } from "../../../components/template-propagation/report/inspect/index.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { isWrite } from "../../support/automation.ts";
import { addRng } from "../../support/template-propagation/fleet.ts";
import {
  InstancetypeScenario,
  startWithInstancetypes,
} from "../../support/template-propagation/instancetypes.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { recordedStates } from "../../support/template-propagation/recorded.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const RESTART = { rollout: { restart: "ifRequired", timeoutSeconds: 60 } };
const RNG = { devices: { preferredRng: {} } };
let cluster, kubevirt;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startWithInstancetypes(site));
});

const create = (namespace, settings, login) =>
  InstancetypeScenario.create(cluster, namespace, settings, login);
const restartsIn = (namespace) => kubevirt.restarts.filter((name) => name.startsWith(`${namespace}/`));

async function behindProxy(namespace, settings) {
  const proxy = await FaultProxy.start(site, cluster);
  return { proxy, scenario: await create(namespace, settings, { kubeconfig: proxy.kubeconfig }) };
}

describe("a move", () => {
  test("hot-plugs memory, keeps the old revision, and leaves the instancetype's name free to change", async () => {
    const scenario = await create("live", RESTART);
    await scenario.add(["run-a"]);
    const old = await scenario.revision("run-a");
    await scenario.setSize("4Gi");
    expect((await scenario.stack.up()).output).toMatch(
      /domain.memory.guest +2Gi -> 4Gi +instancetype live\/small: live/,
    );
    expect((await cluster.api.get(INSTANCES, scenario.key("run-a"))).status.memory.guestCurrent).toBe("4Gi");
    expect(restartsIn("live")).toEqual([]);
    expect(await cluster.api.get(REVISIONS, old.metadata)).toEqual(old);
    const { metadata, spec } = await scenario.vm("run-a");
    expect(spec.instancetype).toEqual({ kind: "VirtualMachineInstancetype", name: "small" });
    expect(Object.keys(metadata.annotations).filter((key) => key.startsWith("shiftyard/"))).toEqual([
      "shiftyard/changes",
    ]);

    await scenario.setSize("6Gi", {}, "large");
    await scenario.patch("run-a", { spec: { instancetype: { name: "large" } } });
    await scenario.settled("run-a");
    expect(await scenario.memory("run-a")).toBe("6Gi");
  });

  test("makes a revision like KubeVirt's recorded ones, as the simulator does", async () => {
    const scenario = await create("shape");
    await scenario.add(["a"]);
    const simulated = await scenario.revision("a");
    await scenario.setSize("4Gi");
    await scenario.stack.up();
    const shape = ({
      metadata: {
        name,
        labels,
        ownerReferences: [owner],
      },
      data,
      revision,
    }) => ({
      isNamedAsKubeVirtDoes:
        name ===
        [owner.name, data.metadata.name, "v1beta1", data.metadata.uid, data.metadata.generation].join("-"),
      labels: Object.keys(labels).sort(),
      owner: [owner.apiVersion, owner.kind, owner.controller],
      data: Object.keys(data).sort(),
      revision,
    });
    const recorded = shape(recordedStates().instancetype.revisions[0]);
    expect([simulated, await scenario.revision("a")].map(shape)).toEqual([recorded, recorded]);
  });

  test("is held as a whole, and leaves out what the VM sets itself", async () => {
    const scenario = await create("whole");
    await scenario.add(["plain"]);
    await scenario.add(
      ["own-bus"],
      ({ spec }) => (spec.template.spec.domain.devices.disks[0].disk = { bus: "sata" }),
    );
    await scenario.setPreference({ devices: { preferredDiskBus: "virtio", preferredRng: {} } });
    await scenario.setSize("1Gi");
    const { report } = await scenario.stack.up();
    const rows = ({ vms, changes }) => [
      vms.join(),
      changes.map(({ outcome, path, allow = [] }) => [outcome, path, ...allow].join(" ")).sort(),
    ];
    expect(Object.fromEntries(report.templates[0].groups.map(rows))).toEqual({
      "whole/own-bus": ["apply domain.devices.rng", "held domain.memory.guest lessMemory"],
      "whole/plain": [
        "held domain.devices.disks[root].device diskBus",
        "held domain.devices.rng diskBus",
        "held domain.memory.guest lessMemory",
      ],
    });
    expect((await scenario.revision("plain", "preference")).data.spec).toEqual({});
    expect(await scenario.memory("own-bus")).toBe("2Gi");
  });

  test("is held in preview where KubeVirt would refuse it, unless the other move makes it valid", async () => {
    const scenario = await create("refused");
    await scenario.add(["a"]);
    await scenario.add(["placed"], ({ spec }) => (spec.template.spec.nodeSelector = { rack: "1" }));
    await scenario.setPreference({ ...RNG, requirements: { memory: { guest: "4Gi" } } });
    expect((await scenario.stack.up()).output).toContain("the preference requires 4Gi of memory");
    await scenario.setSize("4Gi", { nodeSelector: { zone: "a" } });
    expect((await scenario.stack.up()).output).toContain("both the VM and the instancetype set nodeSelector");
    expect([await scenario.memory("a"), await scenario.memory("placed")]).toEqual(["4Gi", "2Gi"]);
    expect((await scenario.revision("a", "preference")).data.spec).toMatchObject(RNG);
  });

  test("respects a revision that the owner chose, a kept path, an opt-out and `names`", async () => {
    const scenario = await create("owners", { instancetypes: { names: ["small", "smal"] } });
    await scenario.add(["chosen", "kept", "out", "plain"]);
    const { name } = (await scenario.revision("chosen")).metadata;
    await scenario.patch("chosen", { spec: { instancetype: { revisionName: name } } });
    await scenario.patch("kept", { metadata: { annotations: { "shiftyard/keep": "domain.memory" } } });
    await scenario.patch("out", { metadata: { labels: { "shiftyard/propagate": "false" } } });
    await scenario.setSize("4Gi");
    await scenario.setPreference(RNG);
    const { output } = await scenario.stack.up();
    expect(output).toContain("the owner chose it with revisionName");
    expect(output).toContain("no instancetype or preference named smal is selected");
    expect(output).not.toContain("matches nothing");
    expect(
      await Promise.all(["chosen", "kept", "out", "plain"].map((each) => scenario.memory(each))),
    ).toEqual(["2Gi", "2Gi", "2Gi", "4Gi"]);
    expect((await scenario.revision("plain", "preference")).data.spec).toEqual({});
  });

  test("back to what the guest runs with is never held, and the other's restart is not forgotten", async () => {
    const scenario = await create("revert", { allow: ["tpm"] });
    await scenario.add(["run-a"]);
    await scenario.setPreference({ devices: { preferredTPM: {} } });
    await scenario.setSize("2Gi", { ioThreadsPolicy: "auto" });
    await scenario.stack.up();
    await scenario.settled("run-a");
    await scenario.setPreference({});
    scenario.configure(RESTART);
    await scenario.stack.up();
    expect(restartsIn("revert")).toEqual(["revert/run-a"]);
    const { domain } = (await cluster.api.get(INSTANCES, scenario.key("run-a"))).spec;
    expect([domain.ioThreadsPolicy, domain.devices.tpm]).toEqual(["auto", undefined]);
  });

  test("never names a revision that someone else made with other content", async () => {
    const scenario = await create("forged");
    await scenario.add(["a"]);
    const old = await scenario.revision("a");
    await cluster.apply({
      ...old,
      metadata: { ...old.metadata, name: old.metadata.name.replace(/1$/, "2") },
    });
    await scenario.setSize("4Gi");
    expect(await refusal(scenario.stack.up())).toContain("exists with other content or another owner");
    expect(await scenario.revision("a")).toEqual(old);
  });
});

describe("a VM with a Template too", () => {
  async function withTemplate(namespace) {
    const scenario = await create(namespace, { kinds: ["Template"], namespaces: [namespace], ...RESTART });
    const template = edit(sampleTemplate("app", namespace), ({ vm, domain, devices }) => {
      vm.metadata.labels["vm.kubevirt.io/template.namespace"] = namespace;
      vm.spec.instancetype = { kind: "VirtualMachineInstancetype", name: "small" };
      vm.spec.preference = { kind: "VirtualMachinePreference", name: "linux" };
      for (const field of ["cpu", "memory", "resources"]) delete domain[field];
      delete devices.rng;
    });
    await cluster.apply(
      template,
      edit(vmFrom(template, `${namespace}/run-a`), ({ vm }) => (vm.spec.runStrategy = "Always")),
    );
    await scenario.settled("run-a");
    await scenario.stack.up();
    return { scenario, template };
  }

  test("gets the changes of all three in one rollout, with one restart", async () => {
    const { scenario, template } = await withTemplate("three");
    await cluster.apply(edit(template, addRng));
    await scenario.setSize("4Gi", { ioThreadsPolicy: "auto" });
    await scenario.setPreference({ preferredSubdomain: "guests" });
    const { report } = await scenario.stack.up();
    expect(report.templates).toMatchObject([{ template: "three/app", restarts: ["three/run-a"] }]);
    expect(restartsIn("three")).toEqual(["three/run-a"]);
    expect((await cluster.api.get(INSTANCES, scenario.key("run-a"))).spec).toMatchObject({
      subdomain: "guests",
      domain: { ioThreadsPolicy: "auto", memory: { guest: "4Gi" }, devices: { rng: {} } },
    });
    expect((await scenario.stack.preview()).changed).toEqual([]);
  });

  test("takes the Template's other instancetype, and not a new revision of the old one", async () => {
    const { scenario, template } = await withTemplate("switch");
    await scenario.setSize("3Gi");
    await scenario.setSize("6Gi", {}, "large");
    await cluster.apply(edit(template, ({ vm }) => (vm.spec.instancetype.name = "large")));
    await scenario.stack.up();
    expect(await scenario.memory("run-a")).toBe("6Gi");
  });

  test("goes on with its instancetype when the Template is gone", async () => {
    const { scenario, template } = await withTemplate("orphan");
    await cluster.api.delete({ apiVersion: template.apiVersion, plural: "templates" }, template.metadata);
    await scenario.setSize("4Gi");
    expect((await scenario.stack.up()).output).toContain(
      "no Template is followed: their Template orphan/app is gone",
    );
    expect(await scenario.memory("run-a")).toBe("4Gi");
  });
});

test.each([0, 1, 2, 3])(
  "a run that dies after %i of its writes leaves no VM without its revisions, and the next one finishes",
  async (writes) => {
    const { proxy, scenario } = await behindProxy(`killed-${writes}`);
    await scenario.add(["a"]);
    await scenario.setSize("4Gi");
    await scenario.setPreference(RNG);
    let seen = 0;
    proxy.decide = (request) => (isWrite(request) && ++seen > writes ? 401 : undefined);
    await refusal(scenario.stack.up());
    expect([await scenario.revision("a"), await scenario.revision("a", "preference")]).not.toContain(
      undefined,
    );

    proxy.decide = () => undefined;
    await until("KubeVirt to see the spec", async () => {
      const { spec, status } = await scenario.vm("a");
      return [undefined, status.instancetypeRef.controllerRevisionRef.name].includes(
        spec.instancetype.revisionName,
      );
    });
    await scenario.stack.up();
    expect(await scenario.memory("a")).toBe("4Gi");
    expect(
      JSON.stringify(await scenario.vm("a").then(({ spec, metadata }) => [spec, metadata.annotations])),
    ).not.toMatch(/revisionName|shiftyard.revisions/);
    expect((await scenario.stack.preview()).changed).toEqual([]);
  },
);

test("before KubeVirt 1.5 the pin moves in the spec, and stays there", async ({ onTestFinished }) => {
  await kubevirt.configure({ version: "v1.4.0" });
  onTestFinished(() => kubevirt.configure({ version: "v1.9.0" }));
  const scenario = await create("older");
  await scenario.add(["a"]);
  for (const size of ["4Gi", "6Gi"]) {
    await scenario.setSize(size);
    await scenario.stack.up();
    expect(await scenario.memory("a")).toBe(size);
  }
  expect((await scenario.vm("a")).spec.instancetype.revisionName).toMatch(/^a-small-v1beta1-.*-3$/);
  expect((await scenario.stack.preview()).changed).toEqual([]);
});

test("outside the window a running VM's move waits, and no revision is made for it", async () => {
  const hour = (ahead) => `${String((new Date().getUTCHours() + ahead) % 24).padStart(2, "0")}:00`;
  const scenario = await create("window", {
    rollout: { window: { from: hour(3), until: hour(4), timeZone: "UTC" } },
  });
  await scenario.add(["run-a", "stopped"]);
  await scenario.setSize("4Gi");
  expect((await scenario.stack.up()).report.templates[0].waiting.updates).toEqual(["window/run-a"]);
  expect([await scenario.memory("run-a"), await scenario.memory("stopped")]).toEqual(["2Gi", "4Gi"]);
  const revisions = await cluster.api.list(REVISIONS, { namespace: "window" });
  expect(revisions.filter(({ metadata }) => metadata.name.startsWith("run-a-small-"))).toHaveLength(1);
});

test("status and explain name a VM's instancetype, and the object that a held change comes from", async () => {
  const scenario = await create("asked");
  await scenario.add(["a"]);
  await scenario.setPreference({ devices: { preferredTPM: {} } });
  const stored = {
    name: "templates",
    owner: "shiftyard/test/templates",
    args: { ...scenario.stack.args, cluster: scenario.stack.login },
  };
  expect((await readStatus(stored)).vms).toMatchObject([
    { vm: "asked/a", source: "VirtualMachineInstancetype/asked/small", state: "held" },
  ]);
  const { base, changes } = await explainVm(stored, scenario.key("a"));
  expect(base).toBeUndefined();
  expect(changes).toMatchObject([{ source: "VirtualMachinePreference/asked/linux", allow: ["tpm"] }]);
});
