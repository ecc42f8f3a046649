import { expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { Fleet, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("a plain `pulumi up` gets past its preview, writes the other Templates' VMs, and then fails", async () => {
  const { cluster } = await startVirtualization(site);
  const fleet = await Fleet.create(site, cluster, "mixed");
  const typo = sampleTemplate("typo", "mixed");
  const invalid = edit(typo, ({ domain }) => (domain.cpu.cores = "${NAME}"));
  await cluster.apply(invalid, vmFrom(typo, "mixed/theirs"));
  await fleet.add(["ours"]);

  const output = await fleet.project.refused("up", "--yes");
  expect(output).toContain("`up` goes on with the other Templates, and then fails.");
  expect(output).toMatch(/error: Template mixed\/typo: domain\.cpu\.cores/);
  const hasBase = (_domain, vm) => "shiftyard/base" in (vm.metadata.annotations ?? {});
  expect(await fleet.each(hasBase)).toEqual({ ours: true, theirs: false });
});
