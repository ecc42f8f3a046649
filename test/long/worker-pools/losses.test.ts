// No command loses a Node, a set or an autoscaler, unless it is told to.
import {
  MACHINE_AUTOSCALERS,
  MACHINE_SETS,
  MACHINES,
  NAMESPACE,
} from "../../../components/machine-api/objects.ts";
import { until } from "../../../sandbox/site.ts";
import { killTree } from "../../support/faults.ts";
import { lossMatrix } from "../../support/loss-matrix.ts";
import { poolsProject } from "../../support/machine-api/pools-program.ts";
import { source, worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const POOLS = {
  web: { replicas: { perSet: 1 } },
  gpu: { zones: ["us-east-1a"], autoscale: { min: 1, max: 4 } },
};
const GPU = `${source("a")}-gpu`;
const FIRST = ["own", "pools-memory", "pools-cleanup", `pools-${source("a")}-web`, `pools-${GPU}`];

const list = (kind) => world.cluster.api.list(kind, { namespace: NAMESPACE });
const untilNodes = (count) =>
  until(
    `${count} Nodes`,
    async () => (await list(MACHINES)).filter(({ status }) => status?.nodeRef).length === count,
  );

async function start(kind) {
  await world.reset(worker("a", 0), worker("b", 0));
  const project = await poolsProject(world, POOLS);
  if (kind === "finished") await project.up();
  else await killBeforeGuard(project);
  await untilNodes(3);
  // The autoscaler adds a Node, so the count in the state is no longer the cluster's.
  await world.patchSet(GPU, { spec: { replicas: 2 } });
  await untilNodes(4);
  return project;
}

/** The autoscaler is never registered, so the sets are stored and the guard is not. */
async function killBeforeGuard(project) {
  const up = project.start("pulumi", UP, { env: { ...project.env, HOLD_AUTOSCALER: "1" } });
  await untilNodes(3);
  await until("the sets to be stored", async () => {
    const { resources } = JSON.parse(await project.state()).deployment;
    return resources.filter(({ type }) => type.endsWith(":MachineSet")).length === 3;
  });
  killTree(up.pid);
  await up;
  await project.must("pulumi", "cancel", "--yes");
}

/** Autoscalers that a run adds are no loss, so only those of a finished `up` count. */
async function inventory(kind) {
  const kinds = [MACHINE_SETS, MACHINES, ...(kind === "finished" ? [MACHINE_AUTOSCALERS] : [])];
  return (await Promise.all(kinds.map(list))).flat().map(({ metadata, spec }) => ({
    name: metadata.name,
    uid: metadata.uid,
    deleted: metadata.deletionTimestamp,
    replicas: spec.replicas,
  }));
}

lossMatrix({
  site: world.site,
  start,
  inventory,
  resources: {
    finished: [...FIRST, "pools", `pools-${GPU}-autoscaler`, "pools-guard", "pools-removal", "pools-rollout"],
    killed: FIRST,
  },
  edits: {
    "a removed section": { env: { REMOVED: "1" } },
    "a rename with aliases": { env: { NAME: "renamed" }, succeeds: true },
    "an unknown arg": { env: { UNKNOWN: "group" }, args: ["up", "--yes"], succeeds: true },
    "a provider with a new CA": { env: { NEW_CA: "1" }, succeeds: true },
  },
});
