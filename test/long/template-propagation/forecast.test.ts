// Whether a Template settles depends on the real Kubernetes provider's diff.
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { Fleet, memory, moreMemory, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("a Template from a file with empty values settles, and a hotplug that KubeVirt would evict for is held", async () => {
  await ensureKubernetesPlugin();
  const { cluster, kubevirt } = await startVirtualization(site);
  await kubevirt.configure({ workloadUpdateMethods: ["Evict"] });
  const fleet = await Fleet.create(site, cluster, "zeros", { files: ["app.yaml"], adopt: true });
  await fleet.add(["run-1", "stopped"]);
  const template = edit(fleet.template, moreMemory);
  template.parameters.push({ name: "ZONE", value: "", required: false });
  fleet.project.write("app.yaml", stringify({ ...template, message: "" }));

  const { output } = await fleet.project.up("--skip-preview");
  expect(output).toContain("it would evict the guest");
  expect(await fleet.each(memory)).toEqual({ "run-1": "2Gi", stopped: "4Gi" });
  await fleet.project.preview("--expect-no-changes");
});
