import { expect, test } from "vitest";
import { UndoStore } from "../../../components/template-propagation/plan/failures/undo.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { templates } from "../../../components/template-propagation/sources/templates/followed.ts";
import { VmScan } from "../../../components/template-propagation/plan/fleet/scan.ts";
import { templateVmsOf } from "../../../components/template-propagation/sources/templates/template-vm.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit } from "../../support/template-propagation/merging.ts";

const before = sampleTemplate();
const now = edit(before, ({ domain }) => (domain.memory.guest = "4Gi"));
const key = `openshift/${now.metadata.name}`;

/** Scans pages of VMs, for a stack that remembers the Template as it was before. */
async function scan(pages, others = []) {
  const entry = { key, live: now, served: templateVmsOf(now), desired: templateVmsOf(now), errors: [] };
  let plannedMeanwhile;
  const spec = resolveConfig("test", { rollout: { concurrency: 1 } }, {});
  const followed = await templates.open({
    spec,
    catalog: { entries: new Map([[key, entry]]), existing: [key], unfollowed: new Map(), covers: () => true },
    versions: async () => {
      plannedMeanwhile ??= vmScan.rollouts[0]?.groups.counts.vms;
      return { [key]: [templateVmsOf(before)] };
    },
  });
  const kinds = [["templates", followed], ...others];
  const vmScan = new VmScan(
    { list: async () => [] },
    spec,
    kinds,
    { failures: [], lifted: [] },
    new UndoStore(),
  );
  await vmScan.read(ReadableStream.from(pages));
  return { plannedMeanwhile, vmScan, ...vmScan.rollouts[0] };
}

test("plans VMs with a base before the memory answers, and those without by what it remembers", async () => {
  const { plannedMeanwhile, groups } = await scan([
    [adopted(vmFrom(before, "a/old"), before)],
    [vmFrom(before, "a/new")],
  ]);
  expect([plannedMeanwhile, groups.counts.toUpdate]).toEqual([1, 2]);
});

test("hands the remembered versions on to the rollout, also if no VM has needed them yet", async () => {
  const { sources } = await scan([[adopted(vmFrom(before, "a/old"), before)]]);
  const { known } = await sources.get("templates").order();
  expect(known.candidates.map(({ served }) => served)).toEqual([true, false]);
});

/** A further kind of source, which takes every VM and gives it these changes. */
function sourceOf(changes) {
  const propose = (vm) => ({
    idle: false,
    changes: () => changes(vm),
    remember: (written) => ({ vm: written }),
  });
  return ["further", { link: () => "further", sourceFor: () => ({ propose }) }];
}

const setting = (path, desired) => ({ path, desired, show: () => ({ id: path.join(), path: path.at(-1) }) });
const DEVICES = ["spec", "template", "spec", "domain", "devices"];

test("a further source's changes meet the same holds and pins, and go into the Template's write", async () => {
  const kept = edit(vmFrom(before, "a/kept"), ({ vm }) => {
    vm.metadata.labels = {};
    vm.metadata.annotations = { "shiftyard/keep": "domain.devices.rng" };
  });
  const further = sourceOf(() => [setting([...DEVICES, "rng"], {}), setting([...DEVICES, "tpm"], {})]);
  const { vmScan } = await scan([[adopted(vmFrom(before, "a/web"), before), kept]], [further]);
  const kinds = ({ groups }) => groups.all[0].changes.map(({ path, kind }) => [path, kind]);
  expect(
    Object.fromEntries(vmScan.rollouts.map((each) => [each.key, Object.fromEntries(kinds(each))])),
  ).toEqual({
    further: { rng: "keptByOwner", tpm: "needsAllow" },
    [key]: { "domain.memory.guest": undefined, rng: undefined, tpm: "needsAllow" },
  });
});

test("a programming error is not blamed on the VM, and the other VMs go on", async () => {
  const faulty = sourceOf(({ metadata }) => (metadata.name === "first" ? metadata.missing.field : []));
  const vms = ["a/first", "a/second"].map((name) => adopted(vmFrom(before, name), before));
  const { vmScan, groups } = await scan([vms], [faulty]);
  expect(groups.all).toMatchObject([{ vms: ["a/second"], action: "update" }]);
  expect([...vmScan.leftAlone.values()]).toMatchObject([
    {
      vms: ["a/first"],
      reason: { kind: "internalError", trace: expect.stringMatching(/TypeError[^]*\n +at /) },
    },
  ]);
});
