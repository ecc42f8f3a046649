import { ensureKubernetesPlugin, hasKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { type Demo, PREVIEW, UP } from "./demo.ts";

const POOL = `
pools:
  infra: { role: infra, replicas: { total: 2 }, update: { strategy: rolling } }`;

const LARGER = ["pulumi", "config", "set", "--path", "workerPools.pools.infra.instanceType", "m7i.xlarge"];

export async function showPools(demo: Demo): Promise<void> {
  await demo.useStack("pools", "workerPools");
  await waitForPlugin(demo, "pools");
  await demo.configure(
    "A pool is cloned from the cluster's own MachineSets, and spread over their zones.",
    POOL,
  );
  await demo.run(UP, { only: [/^infra: /] });
  await demo.step(
    "With another instance type, each Node is drained only once its successor is Ready.",
    LARGER,
  );
  await demo.run(UP, { only: [/: adding |: draining /, /^infra: /] });
}

export async function showWorkers(demo: Demo): Promise<void> {
  await demo.useStack("workers", "rhelWorkers");
  await waitForPlugin(demo, "workers");
  await demo.step("The preview says which MachineSets are cloned, and why the others are not.", PREVIEW);
  await demo.step("Clone them, wait for their Machines, and reach each host through the bastion.", UP);
  const ping = ["ansible", "-i", "inventory.yaml", "-m", "ping", "--one-line", "new_workers"];
  await demo.step("Ansible takes it from here, with the inventory that was written.", ping);
}

async function waitForPlugin({ sandbox: { site }, transcript }: Demo, part: string): Promise<void> {
  if (hasKubernetesPlugin()) return;
  transcript.say(
    `This part waits for a compile. You can stop here, and run \`npm run demo -- ${part}\` later.`,
  );
  await site.starting(ensureKubernetesPlugin(site.signal));
}
