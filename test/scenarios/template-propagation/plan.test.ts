import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { TEMPLATES, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { unpack } from "../../../components/template-propagation/plan/packing.ts";
import { installKubeVirtCrds } from "../../../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { borrowCluster } from "../../support/cluster.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { domainOf, edit } from "../../support/template-propagation/merging.ts";
import { realTemplate } from "../../support/oc-process.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";
import { hasShared, SHARED, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
});

const generations = (_domain, vm) => [vm.metadata.generation, vm.metadata.annotations?.["shiftyard/base"]];
const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const READ = [
  rule("template.openshift.io", "templates", "list"),
  rule("kubevirt.io", "virtualmachines", "get", "list"),
];

test("a VM that was restored from a snapshot is named, and brought up to date again", async () => {
  const scenario = await Scenario.create(cluster, "restored");
  await scenario.add(["web"]);
  await scenario.up();
  const { spec } = await scenario.vm("web");
  await scenario.changeTemplate(moreMemory);
  await scenario.up();
  const annotations = { "restore.kubevirt.io/lastRestoreUID": "nightly-1" };
  await scenario.patch("web", { metadata: { annotations }, spec });

  const { output } = await scenario.preview();
  expect(output).toMatch(/2Gi -> 4Gi.*\n +warning: restored from a snapshot/);
  await scenario.up();
  expect(await scenario.each(memory)).toEqual({ web: "4Gi" });
  expect((await scenario.preview()).changed).toEqual([]);
});

test("preview shows the plan and writes nothing, up applies it, and destroy leaves the VMs", async () => {
  const scenario = await Scenario.create(cluster, "straight");
  await scenario.add(["web-1", "run-web-2"]);
  await scenario.add(["db"], ({ domain }) => (domain.memory.guest = "8Gi"));
  await scenario.up();
  // This VM is never seen with the old Template, so its base can only come from the stack's memory.
  await scenario.add(["late"]);
  await scenario.changeTemplate((parts) => [moreMemory(parts), addRng(parts), (parts.devices.tpm = {})]);

  const before = await scenario.each(generations);
  const { output, report } = await scenario.preview();
  expect(output).toContain("straight/app: 4 VMs, 4 to update, 1 in conflict, 4 held");
  expect(output).toMatch(/3 VMs +straight\/late, straight\/run-web-2, straight\/web-1\n/);
  expect(output).toMatch(
    /~ domain\.memory\.guest +2Gi -> 4Gi +needs restart \(1 running\): another change needs one/,
  );
  expect(output).toMatch(/! domain\.devices\.tpm +\{\} +encrypted disks may not unlock; allow: \[tpm\]/);
  expect(await scenario.each(generations)).toEqual(before);
  expect(report.templates[0].groups.flatMap(({ vms }) => vms)).toHaveLength(4);

  const { status } = await scenario.up();
  expect(await scenario.each(memory)).toEqual({ db: "8Gi", late: "4Gi", "run-web-2": "4Gi", "web-1": "4Gi" });
  expect(status).toEqual({
    vms: 4,
    current: 0,
    updated: 4,
    conflict: 1,
    held: 4,
    awaitingRestart: 1,
  });
  expect(kubevirt.restarts).toEqual([]);
  expect((await scenario.preview()).changed).toEqual([]);

  const after = await scenario.each(generations);
  await scenario.stack.destroy();
  expect(await scenario.each(generations)).toEqual(after);
});

test("an outdated VM that appears later is named, and history in a release bundle gives it a base", async () => {
  const scenario = await Scenario.create(cluster, "outdated");
  const versioned =
    (version) =>
    ({ vm }) =>
      (vm.metadata.labels["vm.kubevirt.io/template.version"] = version);
  const old = edit(scenario.template, versioned("v1"));
  await scenario.changeTemplate((parts) => [moreMemory(parts), versioned("v2")(parts)]);
  await scenario.add(["current"]);
  await scenario.up();

  await cluster.apply(vmFrom(old, "outdated/restored"));
  expect(await scenario.preview()).toMatchObject({
    changed: [],
    output: expect.stringMatching(/outdated\/restored\s+base unknown/),
  });

  const list = { kind: "List", items: [{ ...old, metadata: { name: "app" } }] };
  const documents = [{ kind: "ConfigMap" }, sampleTemplate("unrelated"), list];
  const bundle = join(site.folder("history"), "old.yaml");
  writeFileSync(bundle, `\uFEFF${documents.map((document) => JSON.stringify(document)).join("\r\n---\r\n")}`);
  scenario.configure({ history: [bundle] });
  expect((await scenario.up()).output).toMatch(/1 VM +outdated\/restored\n/);
  expect(await scenario.each(memory)).toEqual({ current: "4Gi", restored: "4Gi" });
});

test("VMs that cannot be followed are reported, one that the server would refuse is held, and the rest go on", async () => {
  const scenario = await Scenario.create(cluster, "mixed", {
    links: [{ selector: "legacy", template: "mixed/app" }],
  });
  const marked =
    (metadata) =>
    ({ vm }) =>
      Object.assign(vm.metadata, metadata);
  await scenario.add(["a-refused", "fine"]);
  await scenario.add(["unlabelled"], marked({ labels: { legacy: "true" } }));
  await scenario.add(["broken"], marked({ annotations: { "shiftyard/base": "{" } }));
  await scenario.add(
    ["orphan"],
    marked({ labels: { "vm.kubevirt.io/template": "gone", "vm.kubevirt.io/template.namespace": "mixed" } }),
  );
  await scenario.add(
    ["pooled"],
    marked({
      ownerReferences: [
        { apiVersion: "v1", kind: "VirtualMachinePool", name: "p", uid: "1", controller: true },
      ],
    }),
  );
  await scenario.up();

  kubevirt.refuse = (vm) =>
    vm.metadata.name === "a-refused" && hasRng(vm.spec.template.spec.domain)
      ? "no entropy for generated-for-a-refused"
      : undefined;
  await scenario.changeTemplate(addRng);
  const { output } = await scenario.up();
  expect(await scenario.each(hasRng)).toEqual({
    "a-refused": false,
    broken: false,
    fine: true,
    orphan: false,
    pooled: false,
    unlabelled: true,
  });
  expect(output).toMatch(
    /mixed\/a-refused\n.*not applied\n.*held, because the server refuses it: .*no entropy for \(hidden\)/,
  );
  expect(output).toMatch(/mixed\/broken\s+cannot be merged: its shiftyard\/base is damaged/);
  expect(output).toMatch(/mixed\/orphan\s+their Template mixed\/gone is gone/);
  expect(output).toMatch(/mixed\/pooled\s+a controller/);
  expect((await scenario.preview()).changed).toEqual([]);
});

test("a link with no namespace is ambiguous even when the other Template of that name is outside the stack's namespaces", async () => {
  const scenario = await Scenario.create(cluster, "doubt");
  await scenario.changeTemplate(
    ({ template, vm }) => (template.metadata.name = vm.metadata.labels["vm.kubevirt.io/template"] = "twin"),
  );
  await cluster.apply(sampleTemplate("twin", "openshift"));
  await scenario.add(["which"]);
  expect((await scenario.preview()).output).toMatch(
    /doubt\/which\s+could mean doubt\/twin or openshift\/twin/,
  );
});

test("rights in one namespace are enough, and a reader's preview says that it skipped the dry run", async () => {
  const scenario = await Scenario.create(cluster, "tenant");
  await scenario.add(["web"]);
  scenario.stack.login.kubeconfig = await cluster.user("reader", { tenant: READ });
  expect((await scenario.preview()).output).toContain(
    "dry run was skipped where this login may not patch VMs",
  );
  const refused = await refusal(scenario.up());
  expect(refused).toContain("reader may not patch virtualmachines.kubevirt.io in namespace tenant");

  scenario.stack.login.kubeconfig = await cluster.user("writer", {
    tenant: [...READ, rule("kubevirt.io", "virtualmachines", "patch")],
  });
  await scenario.changeTemplate(moreMemory);
  await scenario.up();
  expect(await scenario.each(memory)).toEqual({ web: "4Gi" });
});

test("onConflict: fail stops the run before any write, and a number written as ${N} is reported", async () => {
  const scenario = await Scenario.create(cluster, "strict", { onConflict: "fail" });
  await scenario.add(["plain"]);
  await scenario.add(["edited"], ({ domain }) => (domain.memory.guest = "8Gi"));
  await scenario.up();
  await scenario.changeTemplate(moreMemory);
  expect(await refusal(scenario.up())).toContain("(strict/edited) have changed domain.memory.guest");
  expect(await scenario.each(memory)).toEqual({ edited: "8Gi", plain: "2Gi" });

  await scenario.changeTemplate(({ domain, template }) => [
    (domain.cpu.cores = "${N}"),
    template.parameters.push({ name: "N", value: "2" }),
  ]);
  expect((await scenario.preview()).output).toContain(
    'Template strict/app: domain.cpu.cores is "${N}", which always gives text. Write "${{N}}"',
  );
});

test("each Template with VMs gets a rollout of its own, and one with no VM in it gets none", async () => {
  const scenario = await Scenario.create(cluster, "several");
  const other = sampleTemplate("other", "several");
  const noVm = { ...sampleTemplate("no-vm", "several"), objects: [{ kind: "Service" }] };
  await cluster.apply(other, vmFrom(other, "several/second"), noVm);
  await scenario.add(["first"]);
  expect((await scenario.up()).changed).toEqual(["memory", "rollout-several/app", "rollout-several/other"]);
});

test("a stack refuses another cluster, until it is moved on purpose", async () => {
  const scenario = await Scenario.create(cluster, "home");
  await scenario.up();
  const other = await borrowCluster(site);
  await installKubeVirtCrds(other);
  scenario.stack.login.kubeconfig = other.kubeconfig;
  const refused = await refusal(scenario.preview());
  expect(refused).toContain(`this stack belongs to ${cluster.server}`);

  scenario.stack.login.moveTo = /set cluster\.moveTo to "(.*)"/.exec(refused)[1];
  await scenario.up();
  expect(await other.api.list(TEMPLATES)).toEqual([]);
});

describe.skipIf(!hasShared)("exported VMs", () => {
  const exported = (name) => sharedDocuments(`kubevirt/vms/${name}.yaml`)[0];
  const ORANGE = "centos-stream9-orange-butterfly-22";
  const LAVENDER = "centos-stream9-lavender-manatee-97";
  const names = [ORANGE, LAVENDER, "ag-prov-test-1", "centos-stream9-aqua-gull-95", "ls-vm-from-template"];
  const get = (name) => cluster.api.get(VMS, exported(name).metadata);

  test("each is adopted, updated, reported or ignored as it should be, and the password shows nowhere", async () => {
    const small = realTemplate("centos-stream9-server-small.v0.32.2.cluster.yaml");
    await cluster.apply(
      small,
      realTemplate("centos-stream9-server-tiny.v0.31.1.cluster.yaml"),
      ...names.map(exported),
    );
    const before = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await get(name)])));
    const vms = { namespaces: ["default", "openshift"] };
    const stack = new PropagationStack(cluster, { vms });
    const first = await stack.up();
    expect(first.output).toMatch(/default\/centos-stream9-lavender-manatee-97\s+base unknown.*v0\.29\.3/);
    expect(first.output).toMatch(/default\/ls-vm-from-template\s+base unknown.*v0\.34\.1/);
    expect(first.output).toContain("2 VMs of 2 Templates: 2 to adopt");
    for (const name of names) expect((await get(name)).spec).toEqual(before[name].spec);

    await cluster.apply(
      edit(small, ({ domain }) => [(domain.memory.guest = "4Gi"), (domain.cpu.sockets = 2)]),
    );
    const history = ["v0.29.3.cluster", "v0.34.1"].map((version) =>
      join(SHARED, `kubevirt/templates/centos-stream9-server-small.${version}.yaml`),
    );
    stack.args = { vms, history };
    const second = await stack.up();
    expect(second.output).toMatch(
      /= domain\.cpu\.sockets\s+4 kept\s+the owner changed it; the template says 2/,
    );

    const grown = (name, change = () => {}) =>
      edit(before[name], (parts) => [(parts.domain.memory.guest = "4Gi"), change(parts)]).spec;
    expect((await get(ORANGE)).spec).toEqual(grown(ORANGE));
    expect((await get("ls-vm-from-template")).spec).toEqual(
      grown("ls-vm-from-template", ({ domain }) => (domain.cpu.sockets = 2)),
    );
    const lavender = await get(LAVENDER);
    expect([lavender.spec.running, lavender.spec.runStrategy, domainOf(lavender).memory.guest]).toEqual([
      true,
      undefined,
      "4Gi",
    ]);
    expect((await get("ag-prov-test-1")).spec).toEqual(before["ag-prov-test-1"].spec);
    expect((await get("centos-stream9-aqua-gull-95")).metadata.annotations["shiftyard/base"]).toBeUndefined();

    const last = await stack.preview();
    expect(last.changed).toEqual([]);
    const packed = unpack(stack.state.get("memory").inputs.kept.templates);
    expect(JSON.stringify([first, second, last, [...stack.state], packed])).not.toContain("aaaa-bbbb-cccc");
  });
});
