// What only the real engine can show, beyond the one lifecycle in test/e2e/.
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import {
  addRng,
  Fleet,
  hasRng,
  memory,
  moreMemory,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { domainOf, edit, vmIn } from "../../support/template-propagation/merging.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt;
beforeAll(async () => {
  await ensureKubernetesPlugin();
  ({ cluster, kubevirt } = await startVirtualization(site));
});

/** Gives the VMs their bases, without the cost of starting the engine. */
const adoptVms = ({ namespace }) => new PropagationStack(cluster, { namespaces: [namespace] }).up();

test("one Template's failure stops no other, and --target rolls out one while the failed one stays pending", async () => {
  const fleet = await Fleet.create(site, cluster, "targeted");
  const other = sampleTemplate("other", "targeted");
  await cluster.apply(other, vmFrom(other, "targeted/other"));
  await fleet.add(["a-first", "refused"]);
  await adoptVms(fleet);
  kubevirt.refuse = (vm) => (vm.metadata.name === "refused" ? "over quota" : undefined);
  await Promise.all([fleet.changeTemplate(addRng), cluster.apply(edit(other, addRng))]);
  const output = await fleet.project.refused("up", "--yes", "--skip-preview", "--parallel=1");
  expect(output).toContain("targeted/app: 1 VM failed.");
  expect(await fleet.each(hasRng)).toEqual({ "a-first": true, other: true, refused: false });

  kubevirt.refuse = () => undefined;
  await Promise.all([fleet.changeTemplate(moreMemory), cluster.apply(edit(edit(other, addRng), moreMemory))]);
  await fleet.project.up("--target", "**::templates-rollout-targeted/other");
  expect(await fleet.each(memory)).toEqual({ "a-first": "2Gi", other: "4Gi", refused: "2Gi" });
  await fleet.project.up();
  expect(await fleet.each(memory)).toEqual({ "a-first": "4Gi", other: "4Gi", refused: "4Gi" });
});

test("Templates from files are applied with their text kept secret, and are still the stack's after a rename", async () => {
  const fleet = await Fleet.create(site, cluster, "files", { files: ["app.yaml"], adopt: true });
  await fleet.add(["web"]);
  const served = () => cluster.api.list(TEMPLATES, { namespace: "files" });
  const [exported] = await served();
  const changed = edit(exported, (parts) => {
    moreMemory(parts);
    parts.spec.volumes[1].cloudInitNoCloud.userData += "root_password: marker-in-template\n";
  });
  fleet.project.write("app.yaml", `${stringify(changed)}---\n${stringify(sampleTemplate("made", "files"))}`);

  const up = await fleet.project.must("pulumi", "up", "--yes", "--diff");
  expect((await served()).map((template) => memory(domainOf(vmIn(template))))).toEqual(["4Gi", "2Gi"]);
  expect(await fleet.each(memory)).toEqual({ web: "4Gi" });

  await fleet.project.must("pulumi", "stack", "rename", "renamed");
  const again = await fleet.project.preview("--expect-no-changes", "--refresh", "--diff");
  expect([up.output, again.output, await fleet.project.state()].join()).not.toContain("marker-in-template");

  expect((await fleet.project.destroy()).output).toContain("Template files/app stays on the cluster");
  const left = (await served()).map(({ metadata }) => [
    metadata.uid,
    metadata.annotations["shiftyard/applied-by"],
  ]);
  expect(left).toEqual([[exported.metadata.uid, undefined]]);
});
