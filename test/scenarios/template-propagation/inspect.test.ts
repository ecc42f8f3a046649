// What `shiftyard status`, `explain` and `plan --what-if` read, and how a whole fleet's plan reads.
import { join } from "node:path";
import { writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { exitCode } from "../../../automation/ci/exit-code.ts";
import { changesSince, stackPlan } from "../../../automation/ci/plan-file.ts";
import { combineReports, stackReport } from "../../../automation/ci/result.ts";
import { render } from "../../../automation/ci/render.ts";
import { inStates } from "../../../automation/fleet/state-filter.ts";
import {
  explainVm,
  planWhatIf,
  readStatus,
} from "../../../components/template-propagation/report/inspect/index.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { isWrite } from "../../support/automation.ts";
import {
  addRng,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { InstancetypeScenario } from "../../support/template-propagation/instancetypes.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { storedStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => ({ cluster } = await startVirtualization(site, ["instancetypes"])));

const VERSION = "vm.kubevirt.io/template.version";
const release = (version) => (parts) => (parts.vm.metadata.labels[VERSION] = version);
const addTpm = ({ devices }) => (devices.tpm = {});
const ownMemory = ({ domain }) => (domain.memory.guest = "8Gi");
const unlabelled = ({ vm }) => (vm.metadata.labels = {});

const stored = ({ stack }, kubeconfig?) => storedStack(stack, kubeconfig);
const explain = (fleet, name) => explainVm(stored(fleet), { namespace: fleet.namespace, name });
const textOf = (explanation) =>
  render({ format: 1, command: "explain", stack: "test", ...explanation }, "text");

function fileWith(...documents) {
  const path = join(site.folder("what-if"), "bundle.yaml");
  writeFileSync(path, documents.map((document) => stringify(document)).join("---\n"));
  return path;
}

test("status has a row for every VM, with the first state that applies, and needs only read rights", async () => {
  const fleet = await Scenario.create(cluster, "rows");
  await fleet.add(["run-waits", "behind"]);
  await fleet.add(["conflict"], ownMemory);
  await fleet.add(["held"], ({ vm }) => (vm.metadata.annotations = { "shiftyard/keep": "domain.memory" }));
  await fleet.add(["pinned"], ({ vm }) => (vm.metadata.annotations = { "shiftyard/keep": "domain" }));
  await fleet.add(["opted-out"], ({ vm }) => (vm.metadata.labels["shiftyard/propagate"] = "false"));
  await fleet.add(["plain"], unlabelled);
  await fleet.add(
    ["foreign"],
    ({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template.namespace"] = "openshift"),
  );
  await fleet.up();
  await fleet.changeTemplate(addRng);
  await fleet.up();
  await fleet.changeTemplate((parts) => [moreMemory(parts), addTpm(parts)]);

  const rules = [
    { apiGroups: ["template.openshift.io", "kubevirt.io"], resources: ["*"], verbs: ["get", "list"] },
  ];
  const reader = stored(fleet, await cluster.user("reader", { rows: rules }));
  const { vms } = await readStatus(reader);
  const tpm = "held: domain.devices.tpm (allow: [tpm])";
  expect(vms.flatMap(({ kind }) => kind ?? [])).toEqual(["templateNotFollowed", "optedOut", "noTemplate"]);
  expect(
    vms.map(({ vm, source, state, reason, awaitingRestart }) => [vm, source, state, reason, awaitingRestart]),
  ).toEqual([
    ["rows/behind", "rows/app", "behind", `due: domain.memory.guest; ${tpm}`, false],
    ["rows/conflict", "rows/app", "conflict", `in conflict: domain.memory.guest; ${tpm}`, false],
    ["rows/foreign", "openshift/app", "unlinked", "this stack does not follow its Template", false],
    ["rows/held", "rows/app", "held", `${tpm}; pinned: domain.memory.guest`, false],
    ["rows/opted-out", "rows/app", "leftAlone", "their owners opted out with shiftyard/propagate", false],
    ["rows/pinned", "rows/app", "current", expect.stringMatching(/^pinned: /), false],
    ["rows/plain", "", "unlinked", "it names no Template", false],
    ["rows/run-waits", "rows/app", "behind", `due: domain.memory.guest; ${tpm}`, true],
  ]);
  expect(inStates(vms, ["held"])).toMatchObject({
    vms: [{ vm: "rows/held" }],
    note: "Not shown: 3 VMs (rows/behind, rows/conflict, rows/run-waits) for which held applies too, but not first. Add --state behind,conflict.",
  });
  expect(inStates(vms, ["behind", "conflict", "held"]).note).toBeUndefined();
  expect(await explainVm(reader, { namespace: "rows", name: "run-waits" })).toEqual(
    await explain(fleet, "run-waits"),
  );
  expect((await fleet.preview()).report.templates[0].counts).toMatchObject({
    toUpdate: 2,
    awaitingRestart: 1,
  });
  await expect(readStatus(stored(fleet), ["other"])).rejects.toThrow(
    "reads no VMs in other. Use one of: rows.",
  );
});

test("status shows every VM that KubeVirt wants restarted, and whether Shiftyard is the cause", async () => {
  const fleet = await Scenario.create(cluster, "required");
  await fleet.add(["run-ours"]);
  await fleet.add(["run-theirs"], unlabelled);
  await fleet.add(["run-well"], unlabelled);
  await fleet.up();
  await fleet.changeTemplate(addRng);
  await fleet.up();
  await fleet.patch("run-theirs", { spec: { template: { spec: { domain: { devices: { rng: {} } } } } } });
  const causes = async () =>
    (await readStatus(stored(fleet))).vms.map(({ restartRequired }) => restartRequired);
  await expect.poll(causes, { timeout: 20_000 }).toEqual(["shiftyard", "other", undefined]);
});

test("recordOnly gives an old VM its base and nothing else, and its changes follow once that is removed", async () => {
  const fleet = await Scenario.create(cluster, "recording");
  await fleet.changeTemplate(release("v1"));
  await fleet.add(["old", "run-old"]);
  const settings = { history: [fileWith(fleet.template)], rollout: { restart: "ifRequired" } };
  await fleet.changeTemplate((parts) => [release("v2")(parts), moreMemory(parts)]);
  const specs = () => fleet.each((_, { metadata, spec }) => [metadata.labels, spec]);
  const before = await specs();
  fleet.configure({ ...settings, recordOnly: true });
  await fleet.up();
  expect([await specs(), (await fleet.preview()).changed]).toEqual([before, []]);
  expect(await explain(fleet, "old")).toMatchObject({
    withheld: ["recordOnly"],
    base: { release: "v1", recorded: true },
  });

  fleet.configure({});
  expect((await fleet.preview()).report.templates[0].counts).toMatchObject({ toUpdate: 2, held: 0 });
});

test("under a saved plan, a VM that needs another change is skipped and named, and the rest is done", async () => {
  const fleet = await Scenario.create(cluster, "reviewed");
  await fleet.add(["late"]);
  await fleet.up();
  await fleet.patch("late", { metadata: { labels: { "shiftyard/propagate": "false" } } });
  await fleet.changeTemplate(addRng);
  await fleet.add(["seen"]);
  await fleet.up();
  await fleet.changeTemplate(moreMemory);
  const plan = stackPlan("test", {}, { steps: [], propagation: [(await fleet.preview()).report] });
  await fleet.patch("late", { metadata: { labels: { "shiftyard/propagate": null } } });
  expect(changesSince(plan, {}, { steps: [], propagation: [(await fleet.preview()).report] })).toEqual([]);

  fleet.stack.limits = { reviewed: plan.templates };
  const { report } = await fleet.up();
  expect(await fleet.each(({ memory }) => memory.guest)).toEqual({ late: "2Gi", seen: "4Gi" });
  const applied = combineReports("apply", [
    stackReport("apply", "test", { steps: [], propagation: [report], messages: [], errors: [] }),
  ]);
  expect([exitCode(applied), render(applied, "text")]).toEqual([2, expect.stringContaining("reviewed/late")]);
});

test("status knows the versions that the stack remembers, and refuses another cluster", async () => {
  const fleet = await Scenario.create(cluster, "memory");
  await fleet.changeTemplate(release("v1"));
  await fleet.up();
  await fleet.add(["late"]);
  await fleet.changeTemplate(release("v2"));
  const states = async (stack) => (await readStatus(stack)).vms.map(({ state }) => state);
  const stack = stored(fleet);
  expect(await states(stack)).toEqual(["behind"]);
  expect(await states({ ...stack, kept: undefined })).toEqual(["leftAlone"]);
  const elsewhere = { ...stack, kept: { ...stack.kept, cluster: { server: "https://other", uid: "other" } } };
  await expect(states(elsewhere)).rejects.toThrow("this stack belongs to https://other");
  await expect(explainVm(elsewhere, { namespace: "memory", name: "none" })).rejects.toThrow(
    "this stack belongs to",
  );
});

test("explain tells what the owner changed, without secrets, and its remedies lift the hold and the conflict", async () => {
  const fleet = await Scenario.create(cluster, "story");
  await fleet.add(["db"], (parts) => {
    ownMemory(parts);
    parts.devices.interfaces[0].macAddress = "02:00:00:00:00:01";
    parts.spec.volumes[1].cloudInitNoCloud.userData = "password: marker-secret";
  });
  await fleet.up();
  await fleet.changeTemplate((parts) => [moreMemory(parts), addTpm(parts), addRng(parts)]);

  const before = await explain(fleet, "db");
  expect(before).toMatchObject({ state: "behind", base: { template: "story/app", recorded: true } });
  expect(before.ownerChanges).toEqual([
    { path: "domain.memory.guest", from: "2Gi", to: "8Gi" },
    { path: "volumes[cloudinit].source", from: "(hidden)", to: "(hidden)" },
  ]);
  expect(textOf(before)).toMatch(
    /Due\n +\+ domain.devices.rng[^]*Held\n +! domain.devices.tpm.*\n +-> set allow: \[tpm\][^]*In conflict\n +=.*8Gi kept[^]*onConflict: useTemplate/,
  );
  expect(JSON.stringify(before)).not.toContain("marker-secret");

  fleet.configure({
    policies: [{ namespaces: ["story"], allow: ["tpm", "lessMemory"], onConflict: "useTemplate" }],
  });
  await fleet.up();
  const after = await explain(fleet, "db");
  expect(after).toMatchObject({ state: "current", changes: [] });
  expect(textOf(after)).toMatch(
    /policies\[0\] +allow: \[tpm, lessMemory\][^]*by shiftyard\/test\/templates\n[^]*~ domain.memory.guest +8Gi -> 4Gi/,
  );
});

test("explain says why a VM is not followed, and the labels that it advises link it", async () => {
  const fleet = await Scenario.create(cluster, "loose");
  await fleet.add(["plain"], unlabelled);
  await fleet.add(["old"], release("v0.9.0"));
  expect(textOf(await explain(fleet, "plain"))).toContain(
    "it names no Template\n  -> oc label vm plain -n loose \\\n       vm.kubevirt.io/template=TEMPLATE vm.kubevirt.io/template.namespace=NAMESPACE",
  );
  expect(textOf(await explain(fleet, "old"))).toMatch(/base unknown.*v0\.9\.0.*\n.*\n.*ssp-operator/);
  await expect(explain(fleet, "none")).rejects.toThrow("has no VM loose/none");

  const labels = { "vm.kubevirt.io/template": "app", "vm.kubevirt.io/template.namespace": "loose" };
  await fleet.patch("plain", { metadata: { labels } });
  expect(await explain(fleet, "plain")).toMatchObject({
    state: "current",
    base: { recorded: false },
    advice: [],
  });
  fleet.configure({ vms: { selector: "ring=0" } });
  expect(await explain(fleet, "plain")).toMatchObject({
    state: "unlinked",
    reason: 'it does not match vms.selector, which is "ring=0"',
  });
});

test("while the window is closed, status and explain say what waits, and until when", async () => {
  const opens = new Date(Date.now() + 3 * 24 * 3600_000);
  const day = opens.toUTCString().slice(0, 3);
  const window = { days: [day.toLowerCase()], from: "22:00", until: "23:00", timeZone: "UTC" };
  const fleet = await Scenario.create(cluster, "closed", { rollout: { window, restart: "ifRequired" } });
  await fleet.add(["run-1"]);
  await fleet.up();
  const until = `rollout.window, until ${day} ${opens.toISOString().slice(0, 10)} 22:00 UTC`;
  await fleet.changeTemplate(moreMemory);
  expect((await readStatus(stored(fleet))).vms).toMatchObject([
    { state: "behind", reason: `waits for ${until}: domain.memory.guest`, awaitingRestart: false },
  ]);
  const text = textOf(await explain(fleet, "run-1"));
  expect(text).toMatch(/> domain.memory.guest.*\n +-> run `up` while rollout.window is open/);
  expect(text).toContain(until);

  // With a change that needs a restart, KubeVirt only stages the write, so that is made at once.
  await fleet.changeTemplate(addRng);
  await fleet.up();
  expect((await readStatus(stored(fleet))).vms).toMatchObject([
    { state: "current", reason: `its restart waits for ${until}`, awaitingRestart: true },
  ]);
  expect(textOf(await explain(fleet, "run-1"))).toContain(`1 restart waits for ${until}`);
});

test("a VM that is left alone keeps its old Template as its source, although a rule names a successor", async () => {
  const links = [{ selector: "app", template: "successor/next", override: true }];
  const fleet = await Scenario.create(cluster, "successor", { links });
  await cluster.apply(sampleTemplate("next", "successor"));
  await fleet.add(["moves"]);
  await fleet.add(["stays"], ({ vm }) => (vm.metadata.labels["shiftyard/propagate"] = "false"));
  expect((await readStatus(stored(fleet))).vms).toMatchObject([
    { source: "successor/next", state: "behind" },
    { source: "successor/app", state: "leftAlone" },
  ]);
});

test("a VM that follows only an instancetype has a row and an explanation too", async () => {
  const fleet = await InstancetypeScenario.create(cluster, "sized");
  await fleet.add(["a"]);
  await fleet.setSize("4Gi");
  const row = { vm: "sized/a", source: expect.stringContaining("Instancetype/"), state: "behind" };
  expect((await readStatus(stored(fleet), ["sized"])).vms).toMatchObject([row]);
  expect(await explain(fleet, "a")).toMatchObject({ ...row, ownerChanges: [], changes: [{ to: "4Gi" }] });
});

test("what-if plans a bundle as a preview does once it is on the cluster, and writes nothing", async () => {
  const fleet = await Scenario.create(cluster, "suppose");
  await fleet.add(["web", "run-web"]);
  await fleet.up();
  await fleet.add(["new"]);
  const change = (parts) => [moreMemory(parts), addTpm(parts)];
  const bundle = fileWith(
    { ...edit(fleet.template, change), metadata: { name: "app" } },
    sampleTemplate("app", "not-followed"),
    { apiVersion: "v1", kind: "ConfigMap" },
  );
  const proxy = await FaultProxy.start(site, cluster);
  const { report, findings } = await planWhatIf(stored(fleet, proxy.kubeconfig), [bundle]);
  expect([findings, proxy.requests.filter(isWrite)]).toEqual([[], []]);
  expect(report.notes.join()).toMatch(
    /follows 1 of the 3 documents.*over: Template not-followed\/app, ConfigMap.*No base is stored yet on 1 VM \(suppose\/new\)/,
  );
  await expect(planWhatIf(stored(fleet), [bundle, bundle])).rejects.toThrow("suppose/app is defined twice");
  expect((await planWhatIf(stored(fleet), [fileWith(sampleTemplate("app", "typo"))])).findings).toMatchObject(
    [
      {
        level: "warning",
        message: expect.stringContaining("follows none of the documents given"),
      },
    ],
  );

  await fleet.changeTemplate(change);
  expect(report.templates[0].counts.toUpdate).toBe(3);
  // The server sorts a Template's fields, and so the changes.
  const gist = ({ version, changeIds, counts, text }) => [
    version,
    changeIds,
    counts,
    text.split("\n").sort(),
  ];
  expect(report.templates.map(gist)).toEqual((await fleet.preview()).report.templates.map(gist));
});

test("a changed validation shows its rule, and the rollout's inputs show the changes, masked and free of any VM", async () => {
  const fleet = await Scenario.create(cluster, "inputs", {
    allow: ["lessMemory"],
    onConflict: "useTemplate",
  });
  const rule = {
    name: "memory",
    rule: "integer",
    path: "jsonpath::.spec.domain.memory.guest",
    message: "m".repeat(200),
  };
  const validations = (min) => (parts) =>
    (parts.vm.metadata.annotations = { "vm.kubevirt.io/validations": JSON.stringify([{ ...rule, min }]) });
  await fleet.changeTemplate(validations(1));
  await fleet.add(["db"], ownMemory);
  await fleet.up();
  await fleet.changeTemplate((parts) => {
    validations(2)(parts);
    moreMemory(parts);
    parts.spec.volumes[1].cloudInitNoCloud.userData += "root: marker-secret\n";
  });
  expect((await fleet.up()).output).toMatch(/8Gi -> 4Gi[^]*validations +rule memory: min 1 -> 2/);
  expect(fleet.stack.state.get("rollout-inputs/app").inputs.changes).toEqual({
    "revision 2": [
      "domain.memory.guest: 2Gi -> 4Gi",
      "metadata.annotations.vm.kubevirt.io/validations: rule memory: min 1 -> 2",
      "volumes[cloudinit].source: (hidden) -> (hidden)",
    ],
  });
  expect(textOf(await explain(fleet, "db"))).toMatch(
    /Shiftyard before[^]*validations +rule memory: min 1 -> 2/,
  );
});
