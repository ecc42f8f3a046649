import { expect, test } from "vitest";
import { Linker } from "../../../components/template-propagation/sources/templates/links.ts";
import { VmScan } from "../../../components/template-propagation/plan/scan.ts";
import { templateVmsOf } from "../../../components/template-propagation/sources/templates/template-vm.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit } from "../../support/template-propagation/merging.ts";

const before = sampleTemplate();
const now = edit(before, ({ domain }) => (domain.memory.guest = "4Gi"));
const key = `openshift/${now.metadata.name}`;

/** Scans pages of VMs, for a stack that remembers the Template as it was before. */
async function scan(...pages) {
  const entry = { key, live: now, served: templateVmsOf(now), wanted: templateVmsOf(now), errors: [] };
  let plannedMeanwhile;
  const vmScan = new VmScan(
    { list: async () => [] },
    {
      catalog: {
        entries: new Map([[key, entry]]),
        existing: [key],
        unfollowed: new Map(),
        covers: () => true,
      },
      history: [],
      linker: new Linker([key], { links: [] }),
      settings: { onConflict: "keepVm", allow: [], includeManaged: [], restart: "never" },
      concurrency: 1,
      versions: async () => {
        plannedMeanwhile = vmScan.templates[0]?.groups.counts.vms;
        return { [key]: [templateVmsOf(before)] };
      },
    },
  );
  await vmScan.read(ReadableStream.from(pages));
  return { plannedMeanwhile, ...vmScan.templates[0] };
}

test("plans VMs with a base before the memory answers, and those without by what it remembers", async () => {
  const { plannedMeanwhile, groups } = await scan(
    [adopted(vmFrom(before, "a/old"), before)],
    [vmFrom(before, "a/new")],
  );
  expect([plannedMeanwhile, groups.counts.toUpdate]).toEqual([1, 2]);
});

test("hands the remembered versions on to the rollout, also if no VM has needed them yet", async () => {
  const { source } = await scan([adopted(vmFrom(before, "a/old"), before)]);
  expect(source.candidates.map(({ served }) => served)).toEqual([true, false]);
});
