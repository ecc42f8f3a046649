import { expect, test } from "vitest";
import { Linker } from "../../../components/template-propagation/sources/links.ts";
import { Survey } from "../../../components/template-propagation/plan/scan.ts";
import { blueprintsOf } from "../../../components/template-propagation/sources/template-vm.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit } from "../../support/merging.ts";

const before = sampleTemplate();
const now = edit(before, ({ domain }) => (domain.memory.guest = "4Gi"));
const key = `openshift/${now.metadata.name}`;

/** Surveys pages of VMs, for a stack that remembers the Template as it was before. */
async function survey(...pages) {
  const entry = { key, live: now, served: blueprintsOf(now), wanted: blueprintsOf(now), faults: [] };
  let plannedMeanwhile;
  const subject = new Survey(undefined, {
    catalog: { entries: new Map([[key, entry]]), existing: [key], covers: () => true },
    history: [],
    linker: new Linker([key], { links: [] }),
    settings: { onConflict: "keepVm", allow: [], includeManaged: [], restart: "never" },
    concurrency: 1,
    versions: async () => {
      plannedMeanwhile = subject.templates[0]?.tally.counts.vms;
      return { [key]: [blueprintsOf(before)] };
    },
  });
  await subject.read(ReadableStream.from(pages));
  return { plannedMeanwhile, ...subject.templates[0] };
}

test("plans VMs with a base before the memory answers, and those without by what it remembers", async () => {
  const { plannedMeanwhile, tally } = await survey(
    [adopted(vmFrom(before, "a/old"), before)],
    [vmFrom(before, "a/new")],
  );
  expect([plannedMeanwhile, tally.counts.toUpdate]).toEqual([1, 2]);
});

test("hands the remembered versions on to the rollout, also if no VM has needed them yet", async () => {
  const { source } = await survey([adopted(vmFrom(before, "a/old"), before)]);
  expect(source.candidates.map(({ served }) => served)).toEqual([true, false]);
});
