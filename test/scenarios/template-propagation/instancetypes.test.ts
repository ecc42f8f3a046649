// VMs follow their instancetypes and preferences, on the real CRDs where those are at hand.
import { beforeAll, describe, expect, test } from "vitest";
import { leadUntilStopped } from "../../../automation/watch/leader-loop.ts";
import { Lease } from "../../../automation/watch/lease.ts";
import { Telemetry } from "../../../automation/watch/telemetry.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import {
  INSTANCETYPE_KINDS,
  templatePropagationSchema,
} from "../../../components/template-propagation/contract.ts";
import { INSTANCES, REVISIONS, VM_TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { explainVm, readStatus } from "../../../components/template-propagation/report/inspect/index.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { asVmTemplate, sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { capturedLog, isWrite, watcherLogin } from "../../support/automation.ts";
import { addRng, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { InstancetypeScenario } from "../../support/template-propagation/instancetypes.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { recordedStates } from "../../support/template-propagation/recorded.ts";
import { hasShared, sharedDocuments, sharedFiles } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const RESTART = { rollout: { restart: "ifRequired", timeoutSeconds: 60 } };
const RNG = { devices: { preferredRng: {} } };
let cluster, kubevirt;
beforeAll(async () => {
  const real = sharedFiles("kubevirt/crds")
    .filter((file) => file.startsWith("instancetype"))
    .flatMap((file) => sharedDocuments(`kubevirt/crds/${file}`));
  ({ cluster, kubevirt } = await startVirtualization(site, ["instancetypes", "vmTemplates"], real));
});

const create = (namespace, settings, login) =>
  InstancetypeScenario.create(cluster, namespace, settings, login);
const changesIn = ({ report }) =>
  report.templates.flatMap(({ groups }) => groups.flatMap(({ changes }) => changes));
const restartsIn = (namespace) => kubevirt.restarts.filter((name) => name.startsWith(`${namespace}/`));

async function behindProxy(namespace, settings) {
  const proxy = await FaultProxy.start(site, cluster);
  return { proxy, scenario: await create(namespace, settings, { kubeconfig: proxy.kubeconfig }) };
}

test.skipIf(!hasShared)(
  "VMs go from the older stock objects to the newer, windows.11 is held, and a second run writes nothing",
  async () => {
    const [older, newer] = ["v1.1.0", "v1.7.0"].map((release) =>
      sharedDocuments(`kubevirt/instancetypes/common-instancetypes.${release}.yaml`),
    );
    const { proxy, scenario } = await behindProxy("stock");
    await cluster.apply(...older);
    const preferences = ["rhel.9", "fedora", "windows.10", "windows.11"];
    for (const name of preferences)
      await scenario.add([name], ({ spec }) =>
        Object.assign(spec, { instancetype: { name: "cx1.large" }, preference: { name } }),
      );
    expect((await scenario.stack.up()).report.templates).toMatchObject([
      { pending: false, counts: { current: 4 } },
    ]);

    await cluster.apply(...newer);
    const result = await scenario.stack.up();
    const rows = changesIn(result).map(
      ({ source, outcome, path }) => `${source.split("/")[1]} ${outcome} ${path}`,
    );
    expect([...new Set(rows)].sort()).toEqual([
      "cx1.large apply domain.cpu.maxSockets",
      "fedora apply domain.devices.networkInterfaceMultiqueue",
      "rhel.9 apply spec.preference",
      "windows.10 apply spec.preference",
      "windows.11 held domain.devices.tpm.persistent",
      "windows.11 held domain.firmware.bootloader",
    ]);
    expect(result.output).toMatch(/allow: \[(tpm, firmware|firmware, tpm)\]/);
    const specOf = (release, name) => release.find(({ metadata }) => metadata.name === name).spec;
    for (const name of preferences) {
      expect((await scenario.revision(name)).data.spec).toEqual(specOf(newer, "cx1.large"));
      expect((await scenario.revision(name, "preference")).data.spec).toEqual(
        specOf(name === "windows.11" ? older : newer, name),
      );
    }

    proxy.requests.length = 0;
    expect((await scenario.stack.up()).changed).toEqual([]);
    expect(proxy.requests.filter(isWrite)).toEqual([]);
    const reads = proxy.requests.filter(({ url }) => url.pathname.includes("controllerrevisions"));
    expect(reads.map(({ url }) => url.searchParams.has("limit"))).toEqual([true]);

    scenario.configure({
      policies: [{ templates: ["VirtualMachineClusterPreference/windows.11"], allow: ["tpm", "firmware"] }],
    });
    await scenario.stack.up();
    expect((await scenario.revision("windows.11", "preference")).data.spec).toEqual(
      specOf(newer, "windows.11"),
    );
  },
);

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

test("the watcher follows the new kinds with its own roles, which grow only when those are turned on", async ({
  onTestFinished,
}) => {
  const scenario = await create("watched", { kinds: ["VirtualMachineTemplate"], namespaces: ["watched"] });
  await scenario.add(["run-a"]);
  const propagation = scenario.stack.args;
  const login = (user, settings) =>
    watcherLogin(cluster, user, { namespace: "watched", propagation: settings });
  const plain = new KubeApi({ kubeconfig: await login("plain", { namespaces: ["watched"] }) });
  for (const kind of [
    REVISIONS,
    VM_TEMPLATES[0],
    ...INSTANCETYPE_KINDS.filter(({ clusterWide }) => !clusterWide),
  ])
    await expect(plain.list(kind, { namespace: "watched" })).rejects.toMatchObject({ status: 403 });

  const kubeconfig = await login("watcher", propagation);
  scenario.stack.login = { kubeconfig };
  const [{ log, next, problems }, stop] = [capturedLog(), new AbortController()];
  const update = async () => ({ errors: [], propagation: [(await scenario.stack.up()).report] });
  const watcher = {
    config: { spec: templatePropagationSchema.parse(propagation), cluster: { kubeconfig } },
    resyncSeconds: 0,
    lease: new Lease(cluster.api, scenario.key("watcher"), log),
    log,
    telemetry: new Telemetry(),
    createRunner: () => ({ check: async () => {}, update }),
  };
  const ended = leadUntilStopped(watcher, stop.signal);
  onTestFinished(() => (stop.abort(), ended));
  const runFor = async (reason) => {
    while (!(await next("run finished")).reasons.includes(reason));
  };
  await runFor("start");
  await scenario.setSize("4Gi");
  await runFor("VirtualMachineInstancetype/watched/small changed");
  expect(await scenario.memory("run-a")).toBe("4Gi");
  await cluster.apply(asVmTemplate(sampleTemplate("new", "watched")));
  await runFor("VirtualMachineTemplate watched/new created");
  expect(problems()).toEqual([]);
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
