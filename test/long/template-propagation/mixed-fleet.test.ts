// A new administrator's way through the fleet of 264 VMs: a first look, the first `up`, and a cluster upgrade.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import pLimit from "p-limit";
import { beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { render } from "../../../automation/ci/render.ts";
import { combineReports, stackReport } from "../../../automation/ci/result.ts";
import { explain, status } from "../../../automation/fleet/commands.ts";
import { forReasons } from "../../../automation/fleet/state-filter.ts";
import { planWhatIf, readStatus } from "../../../components/template-propagation/report/inspect/index.ts";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { mixedFleet } from "../../../sandbox/kubevirt/mixed-fleet.ts";
import { until } from "../../../sandbox/site.ts";
import { useSite } from "../../support/site.ts";
import { startVirtualization } from "../../support/template-propagation/fleet.ts";
import { PropagationStack, storedStack } from "../../support/template-propagation/propagation-stack.ts";

const site = useSite();
const fleet = mixedFleet();
let cluster, stack, firstLook, requests, before, recorded;

const specs = async () => (await cluster.api.list(VMS)).map(({ spec }) => spec);
const counted = (vms) =>
  Object.fromEntries(
    [...Map.groupBy(vms, ({ kind, state }) => kind ?? state)].map(([key, all]) => [key, all.length]),
  );

function fileWith(documents) {
  const path = join(site.folder("what-if"), "bundle.yaml");
  writeFileSync(path, documents.map((document) => stringify(document)).join("---\n"));
  return path;
}

beforeAll(async () => {
  ({ cluster } = await startVirtualization(site, ["instancetypes"]));
  await cluster.apply(...fleet.sources);
  await pLimit(8).map(fleet.vms, (vm) => cluster.apply(vm));
  await until("KubeVirt to have seen every VM", async () =>
    (await cluster.api.list(VMS)).every(
      ({ spec, status }) =>
        (spec.runStrategy !== "Always" || status?.ready) && (!spec.instancetype || status?.instancetypeRef),
    ),
  );
  const proxy = await FaultProxy.start(site, cluster);
  firstLook = await status({ kubeconfig: proxy.kubeconfig });
  requests = [...proxy.requests];

  const { recordOnly, ...section } = parse(firstLook.stacks[0].suggestion.stackFile).config[
    "shiftyard:templatePropagation"
  ];
  stack = new PropagationStack(cluster, { ...section, recordOnly });
  before = await specs();
  await stack.up();
  recorded = { specs: await specs(), vms: (await readStatus(storedStack(stack))).vms };
  stack.args = section;
  await cluster.apply(...fleet.ownEdit);
  await stack.up();
}, 300_000);

test("a first look needs only a kubeconfig, sends only reads, and accounts for every VM", () => {
  expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
  expect(counted(firstLook.stacks[0].vms)).toEqual({
    current: 112,
    managed: 6,
    unknownBase: 6,
    noTemplate: 140,
  });
  const text = render(firstLook, "text").replace(/kubeconfig: .*/, "kubeconfig: FILE");
  expect(text.slice(text.indexOf("\nNAMESPACE"))).toMatchSnapshot();
});

test("the config that a first look ends with follows the same VMs, and changes none", () => {
  const gist = (vms) => vms.map(({ vm, source, state }) => [vm, source, state]);
  expect(gist(recorded.vms)).toEqual(gist(firstLook.stacks[0].vms));
  expect(recorded.specs).toEqual(before);
});

test("a login with rights in one namespace sees its VMs, and is told which Templates it cannot read", async () => {
  const read = (...apiGroups) => [{ apiGroups, resources: ["*"], verbs: ["get", "list"] }];
  const kubeconfig = await cluster.user("tenant", {
    shop: read("kubevirt.io"),
    openshift: read("template.openshift.io"),
    "*": [{ apiGroups: [""], resources: ["namespaces"], verbs: ["list"] }],
  });
  const [{ vms, notes, suggestion }] = (await status({ kubeconfig })).stacks;
  expect(new Set(vms.map(({ vm }) => vm.split("/")[0]))).toEqual(new Set(["shop"]));
  expect(notes).toContain("This login may not list the Templates in golden, which VMs name.");
  expect(parse(suggestion.stackFile).config["shiftyard:templatePropagation"]).toMatchObject({
    namespaces: ["openshift"],
    vms: { namespaces: ["shop"] },
  });
});

test("explain needs no stack either, and refuses what is no VM's name", async () => {
  const { kubeconfig } = cluster;
  expect(await explain({ kubeconfig, vm: "billing/tuned-1" })).toMatchObject({
    source: "golden/app-server",
    state: "conflict",
  });
  expect(await explain({ kubeconfig, vm: "billing/manual-1" })).toMatchObject({ kind: "noTemplate" });
  for (const vm of ["billing/.", "billing/..", "./x", "billing/a/b", "billing/"])
    await expect(explain({ kubeconfig, vm })).rejects.toThrow("is not a VM's full name");
});

test("the plan of a cluster upgrade fits 40 lines of 100 columns, and its commands list the old holds", async () => {
  const { report } = await planWhatIf(storedStack(stack), [fileWith(fleet.upgrade)]);
  const run = { steps: [], propagation: [report], messages: [], errors: [] };
  const text = render(combineReports("plan", [stackReport("plan", "test", run)]), "text");
  expect(text).toMatchSnapshot();
  const lines = text.trimEnd().split("\n");
  expect(lines.length).toBeLessThanOrEqual(40);
  expect(lines.filter((line) => line.length > 100)).toEqual([]);

  const { vms } = await readStatus(storedStack(stack));
  const hints = [...text.matchAll(/(\d+) VMs .* --reason (\w+)/g)];
  expect(hints.map(([, , name]) => [name, forReasons(vms, [name]).length])).toEqual([
    ["tpm", 32],
    ["changedByOwner", 8],
  ]);
  expect(hints.map(([, n]) => Number(n))).toEqual([32, 8]);
});

test("what-if gives the plan that applying its file gives, and names each document that it passes over", async () => {
  const strangers = [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "web", name: "notes" } },
    { ...fleet.ownEdit[0], metadata: { namespace: "web", name: "unfollowed" } },
  ];
  const gist = ({ templates, leftAlone }) => ({
    leftAlone,
    templates: templates.map(({ template, counts, changeIds, restarts, groups }) => ({
      ...{ template, counts, changeIds, restarts },
      changes: groups
        .flatMap(({ vms, changes }) =>
          changes.map(({ id, outcome, effect }) => [vms, id, outcome, effect].join()),
        )
        .sort(),
    })),
  });
  const files = fc.tuple(fc.subarray(fleet.upgrade, { minLength: 1 }), fc.subarray(strangers));
  const isForetold = async ([documents, others]) => {
    const { report } = await planWhatIf(storedStack(stack), [fileWith([...documents, ...others])]);
    const passedOver = report.notes.find((note) => note.includes("passed over")) ?? "";
    const named = [...documents, ...others].filter(({ metadata }) => passedOver.includes(metadata.name));
    expect(named).toEqual(others);
    try {
      await cluster.apply(...documents);
      expect(gist(report)).toEqual(gist((await stack.preview()).report));
    } finally {
      await cluster.apply(...fleet.sources, ...fleet.ownEdit);
    }
  };
  await fc.assert(fc.asyncProperty(files, isForetold), {
    seed: 28,
    numRuns: 5,
    examples: [[[fleet.upgrade, strangers]]],
    endOnFailure: true,
  });
});
