import { beforeAll, expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { Fleet, memory, moreMemory, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site));
});

/** The VM `ours` is due more memory, and the VM `theirs` has a broken Template. */
async function fleetWithBrokenTemplate(namespace) {
  const fleet = await Fleet.create(site, cluster, namespace);
  const typo = sampleTemplate("typo", namespace);
  await cluster.apply(typo, vmFrom(typo, `${namespace}/theirs`));
  await fleet.add(["ours"]);
  await new PropagationStack(cluster, { namespaces: [namespace] }).up();
  await fleet.changeTemplate(moreMemory);
  await cluster.apply(edit(edit(typo, moreMemory), ({ domain }) => (domain.cpu.sockets = "4")));
  return fleet;
}

test("`pulumi up` warns of a broken Template, writes the others' VMs, and succeeds", async () => {
  const fleet = await fleetWithBrokenTemplate("plain");
  const { output } = await fleet.project.must("pulumi", "up", "--yes");
  expect(output).toMatch(/warning: Template plain\/typo: domain\.cpu\.sockets is "4"/);
  expect(await fleet.each(memory)).toEqual({ ours: "4Gi", theirs: "2Gi" });
});

test("`shiftyard plan` and `apply` do all the other work, and then exit with 1", async () => {
  const fleet = await fleetWithBrokenTemplate("reviewed");
  for (const args of [
    ["plan", "--stack", "test", "--out", "plan.json"],
    ["apply", "--plan", "plan.json"],
  ]) {
    const { code, stdout } = await fleet.project.run("shiftyard", ...args);
    expect([code, stdout]).toEqual([1, expect.stringContaining("error: Template reviewed/typo:")]);
    expect(stdout).toMatch(
      /test +1 VM (to update|written).*; failed for \d errors? in the cluster's Templates$/,
    );
  }
  expect(await fleet.each(memory)).toEqual({ ours: "4Gi", theirs: "2Gi" });
});
