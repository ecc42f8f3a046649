// The plan against what the cluster's own KubeVirt and OpenShift then do.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { INSTANCES, REVISIONS, TEMPLATES, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { USUAL_CONFIGURATION } from "../../../sandbox/kubevirt/crds.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { isWrite } from "../../support/automation.ts";
import {
  addRng,
  hasRng,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { InstancetypeScenario } from "../../support/template-propagation/instancetypes.ts";
import { domainOf } from "../../support/template-propagation/merging.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const RESTART = { rollout: { restart: "ifRequired", timeoutSeconds: 60 } };
let cluster, kubevirt;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site, ["instancetypes"]));
});
afterEach(async () => {
  kubevirt.refuse = () => undefined;
  kubevirt.restarts.length = 0;
  await kubevirt.configure({ ...USUAL_CONFIGURATION, referencePolicy: undefined });
});

/** By VM, the kinds of reason for which something is withheld. */
const reasonsIn = ({ report }) =>
  Object.fromEntries(
    report.templates
      .flatMap(({ groups }) => groups)
      .flatMap(({ vms, blockedKind, changes }) =>
        vms.map((vm) => [
          vm.split("/")[1],
          [...new Set([blockedKind, ...changes.map(({ kind }) => kind)])].filter(Boolean).join(),
        ]),
      ),
  );

async function adoptedVms(namespace, names, settings) {
  const scenario = await Scenario.create(cluster, namespace, settings);
  await scenario.add(names);
  await scenario.up();
  return scenario;
}

test("without LiveMigrate a hotplug is held, until a restart may bring it", async () => {
  await kubevirt.configure({ workloadUpdateMethods: undefined });
  const scenario = await adoptedVms("methods", ["run-1", "stopped"]);
  await scenario.changeTemplate(moreMemory);
  expect(reasonsIn(await scenario.up())).toEqual({ "run-1": "noMigrations", stopped: "" });

  scenario.configure(RESTART);
  await scenario.up();
  const { status } = await cluster.api.get(INSTANCES, { namespace: "methods", name: "run-1" });
  expect([kubevirt.restarts, status.memory.guestCurrent]).toEqual([["methods/run-1"], "4Gi"]);
});

test("a placement is checked against the Nodes that run VMs, and a login that may not list them is told", async () => {
  const node = (name, labels) => ({ apiVersion: "v1", kind: "Node", metadata: { name, labels } });
  await cluster.apply(node("worker", { "kubevirt.io/schedulable": "true" }), node("master", { zone: "b" }));
  const scenario = await adoptedVms("nodes", ["web"]);
  await scenario.changeTemplate(({ spec }) => (spec.nodeSelector = { zone: "b" }));
  expect(reasonsIn(await scenario.preview())).toEqual({ web: "noNode" });

  const rule = (group, resource) => ({
    apiGroups: [group],
    resources: [resource],
    verbs: ["get", "list", "patch"],
  });
  scenario.stack.state.clear();
  scenario.stack.login.kubeconfig = await cluster.user("no-nodes", {
    nodes: [rule("template.openshift.io", "templates"), rule("kubevirt.io", "virtualmachines")],
  });
  const preview = await scenario.preview();
  expect([reasonsIn(preview), preview.output]).toEqual([
    { web: "" },
    expect.stringContaining("may not list nodes"),
  ]);
});

describe("a move to a new revision", () => {
  const create = (...args) => InstancetypeScenario.create(cluster, ...args);

  test("is tried on the server, for the rules that only the server has", async () => {
    const scenario = await create("paged");
    const setSize = (guest) => scenario.setSize(guest, { memory: { guest, hugepages: { pageSize: "1Gi" } } });
    await setSize("1Gi");
    await scenario.add(["cache"]);
    await setSize("1536Mi");
    const run = await scenario.stack.up();
    expect([reasonsIn(run), await scenario.memory("cache")]).toEqual([{ cache: "serverRefuses" }, "1Gi"]);
    expect(run.output).toContain("is not a multiple of the page size");
    expect(await cluster.api.list(REVISIONS, { namespace: "paged" })).toHaveLength(2);
  });

  test("is not held by a webhook that objects only to the copy which is tried", async () => {
    const scenario = await create("policed");
    await scenario.add(["a"]);
    kubevirt.refuse = ({ spec }) => (spec.instancetype ? undefined : "each VM needs an instancetype");
    await scenario.setSize("4Gi");
    await scenario.stack.up();
    expect(await scenario.memory("a")).toBe("4Gi");
  });

  test("is held under the reference policy expand, where KubeVirt would not record it", async () => {
    const scenario = await create("expand");
    await scenario.add(["a"]);
    await kubevirt.configure({ referencePolicy: "expand" });
    await scenario.setSize("4Gi");
    expect(reasonsIn(await scenario.stack.up())).toEqual({ a: "revisionsFrozen" });
    expect((await scenario.vm("a")).spec.instancetype.revisionName).toBeUndefined();
  });

  test("that changes only a disk which the VM does not list awaits its restart, and gets it", async () => {
    const allow = ["diskBus"];
    const scenario = await create("implicit", { allow });
    await scenario.add(["run-a"], (vm) => delete domainOf(vm).devices.disks);
    await scenario.setPreference({ devices: { preferredDiskBus: "virtio" } });
    await scenario.stack.up();
    expect((await scenario.stack.preview()).report.templates[0].counts.awaitingRestart).toBe(1);

    scenario.configure({ allow, ...RESTART });
    await scenario.stack.up();
    await scenario.setPreference({ devices: { preferredDiskBus: "scsi" } });
    await scenario.stack.up();
    const { spec } = await cluster.api.get(INSTANCES, scenario.key("run-a"));
    expect([kubevirt.restarts.length, spec.domain.devices.disks[0].disk.bus]).toEqual([2, "scsi"]);
    expect((await scenario.stack.preview()).changed).toEqual([]);
  });

  test("passes over a VM that its owner deletes and makes again meanwhile", async () => {
    const proxy = await FaultProxy.start(site, cluster);
    const scenario = await create("again", {}, { kubeconfig: proxy.kubeconfig });
    await scenario.add(["a"]);
    await scenario.setSize("4Gi");
    proxy.decide = async (request) => {
      if (!isWrite(request) || request.url.searchParams.has("dryRun")) return;
      proxy.decide = () => undefined;
      await cluster.api.delete(VMS, scenario.key("a"));
      await scenario.add(["a"]);
    };
    await scenario.stack.up();
    const [vm, revision] = [await scenario.vm("a"), await scenario.revision("a")];
    expect([revision.metadata.ownerReferences[0].uid, vm.metadata.annotations]).toEqual([
      vm.metadata.uid,
      undefined,
    ]);
  });
});

describe("OpenShift", () => {
  const MARKS = {
    labels: {
      "app.kubernetes.io/managed-by": "ssp-operator",
      "template.kubevirt.io/type": "base",
      team: "a",
    },
    annotations: {
      "operator-sdk/primary-resource": "openshift-cnv/ssp",
      "operator-sdk/primary-resource-type": "SSP.ssp.kubevirt.io",
    },
  };
  const marked = (name, namespace) => ({ ...sampleTemplate(name), metadata: { name, namespace, ...MARKS } });
  function stackOf(template, settings = {}) {
    const file = join(site.folder("files"), "template.yaml");
    writeFileSync(file, stringify(template));
    return new PropagationStack(cluster, { files: [file], ...settings });
  }

  test("stores a Template from a file just as it is applied, so that no later run finds a difference", async ({
    onTestFinished,
  }) => {
    const template = { ...sampleTemplate("app", "zeros"), message: "", labels: {} };
    template.parameters = [
      ...template.parameters,
      { name: "ZONE", value: "", required: false, generate: "", hint: "x" },
    ];
    await cluster.apply({ ...template, metadata: { namespace: "zeros", name: "raw" } });
    const raw = await cluster.api.get(TEMPLATES, { namespace: "zeros", name: "raw" });
    expect([raw.parameters.at(-1), raw.message, raw.labels]).toEqual([
      { name: "ZONE" },
      undefined,
      undefined,
    ]);

    const apply = vi.spyOn(cluster, "apply");
    onTestFinished(() => apply.mockRestore());
    await stackOf(template).up();
    expect(await cluster.api.get(TEMPLATES, template.metadata)).toMatchObject(apply.mock.lastCall[0]);
  });

  test("keeps its stock Templates, whatever adopt says", async () => {
    await cluster.apply(marked("stock", "openshift"));
    for (const adopt of [false, true])
      expect(await refusal(stackOf(marked("stock", "openshift"), { adopt }).preview())).toContain(
        "Template openshift/stock belongs to the SSP operator",
      );
  });

  test("does not take a renamed export for one of them", async () => {
    await stackOf(marked("copy", "copies")).up();
    const { metadata } = await cluster.api.get(TEMPLATES, { namespace: "copies", name: "copy" });
    expect(metadata.labels).toEqual({ "template.kubevirt.io/type": "vm", team: "a" });
    expect(Object.keys(metadata.annotations).filter((key) => key in MARKS.annotations)).toEqual([]);
  });

  test("takes no write to a VM that breaks a rule of its Template already, so none is planned", async () => {
    const scenario = await Scenario.create(cluster, "validated");
    await scenario.changeTemplate((parts) => {
      parts.vm.metadata.labels["vm.kubevirt.io/template.namespace"] = "validated";
      moreMemory(parts);
    });
    const shrink = ({ domain }) => (domain.memory.guest = "3Gi");
    await scenario.add(["a-large"]);
    await scenario.add(["small"], shrink);
    await scenario.up();
    await scenario.add(["new-small"], shrink);
    const rule = {
      name: "memory",
      rule: "integer",
      path: "jsonpath::.spec.domain.memory.guest",
      min: 2 ** 32,
    };
    await scenario.changeTemplate((parts) => {
      parts.template.metadata.annotations = {
        validations: JSON.stringify([{ ...rule, message: "too little" }]),
      };
      addRng(parts);
    });
    await expect(scenario.patch("small", { metadata: { labels: { a: "b" } } })).rejects.toThrow("too little");
    expect(reasonsIn(await scenario.up())).toEqual({
      "a-large": "",
      small: "brokenRule",
      "new-small": "brokenRule",
    });
    expect(await scenario.each(hasRng)).toEqual({ "a-large": true, small: false, "new-small": false });
  });
});
