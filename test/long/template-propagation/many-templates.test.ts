// How the plan of many Templates reads.
import { beforeAll, expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { startVirtualization } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => ({ cluster } = await startVirtualization(site)));

const VERSION = "vm.kubevirt.io/template.version";
const release = (version) => (parts) => (parts.vm.metadata.labels[VERSION] = version);

test("a label-only upgrade of 100 VMs over 40 Templates reads in one screen", async () => {
  const templates = Array.from({ length: 40 }, (_, n) =>
    edit(sampleTemplate(`t${n}`, "upgrade"), release("v1")),
  );
  const vms = Array.from({ length: 100 }, (_, n) => vmFrom(templates[n % 40], `upgrade/vm${n}`));
  await cluster.apply(...templates, ...vms);
  const stack = new PropagationStack(cluster, { namespaces: ["upgrade"] });
  expect((await stack.up()).output).toContain("100 VMs of 40 Templates: 100 to adopt\n");
  await cluster.apply(...templates.map((template) => edit(template, release("v2"))));
  expect((await stack.preview()).output).toBe(
    "Following 100 of 100 VMs in this stack's scope.\n100 VMs of 40 Templates: 100 to update\n  100 VMs  bookkeeping: template.version v1 -> v2\n",
  );
});
