import { type Demo, PREVIEW, UP } from "./demo.ts";

export async function showPools(demo: Demo): Promise<void> {
  if (!(await demo.begin("workerPools", "pools", "A pool of infra Nodes from the cluster's MachineSets")))
    return;
  await demo.step("One line of config makes a MachineSet in each zone, and `up` waits for their Nodes.", UP);
  await demo.step("The Nodes have the pool's role.", ["oc", "get", "nodes", "-l", "shiftyard/pool=infra"]);
  const set = (key: string, value: string) => [
    "pulumi",
    "config",
    "set",
    "--path",
    `workerPools.pools.infra.${key}`,
    value,
  ];
  await demo.step("Ask for rolling changes.", set("update.strategy", "rolling"));
  await demo.step("Change the instance type.", set("instanceType", "m7i.xlarge"));
  await demo.step("`up` names the Nodes, and drains each only once its successor is Ready.", UP);
}

export async function showWorkers(demo: Demo): Promise<void> {
  if (!(await demo.begin("rhelWorkers", "workers", "RHEL workers from the cluster's MachineSets"))) return;
  await demo.step("The preview says which MachineSets are cloned, and why the others are not.", PREVIEW);
  await demo.step("Clone them, wait for their Machines, and reach each host through the bastion.", [
    ...UP,
    "--suppress-outputs",
  ]);
  await demo.step("Ansible takes it from here, with the inventory that was written.", [
    "ansible",
    "-i",
    "inventory.yaml",
    "-m",
    "ping",
    "new_workers",
  ]);
}
