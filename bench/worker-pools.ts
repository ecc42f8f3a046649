import { setTimeout as sleep } from "node:timers/promises";
import {
  type Machine,
  MACHINE_SETS,
  MACHINES,
  NAMESPACE,
  parseMachine,
} from "../components/machine-api/objects.ts";
import { Cluster } from "../sandbox/cluster.ts";
import { startAwsCluster } from "../sandbox/machine-api/aws-cluster.ts";
import { sampleSet } from "../sandbox/machine-api/objects.ts";
import { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";
import { ensureKubernetesPlugin } from "../toolchain/pulumi.ts";
import { type Row, seconds, timed } from "./measure.ts";

const ZONES = [..."abc"];
const COUNT = 6;
const MACHINE_SECONDS = 3;

export default async function benchmark(site: Site): Promise<Row[]> {
  await ensureKubernetesPlugin();
  const cluster = await Cluster.start(site);
  const { ec2 } = await startAwsCluster(site, cluster);
  await cluster.apply(...ZONES.map((zone) => sampleSet(zone, 0)));
  const project = new Project(site, cluster.env);
  const up = async (instanceType: string) => {
    const web = { instanceType, replicas: { total: COUNT }, update: { strategy: "rolling" } };
    await project.configure({ workerPools: { pools: { web } } });
    await project.up();
  };
  await up("m6i.xlarge");

  ec2.provisionMs = MACHINE_SECONDS * 1000;
  const list = (kind: typeof MACHINES) =>
    cluster.api.list(kind, { namespace: NAMESPACE, metadataOnly: true });
  let isDone = false;
  const running = up("m7i.xlarge").finally(() => (isDone = true));
  // From the first surge until the last old Machine has gone.
  const busyAt: number[] = [];
  for (; !isDone; await sleep(100)) {
    const surges = (await list(MACHINE_SETS)).some(
      ({ metadata }) => metadata.annotations?.["shiftyard/surge"],
    );
    if (surges || (await list(MACHINES)).length > COUNT) busyAt.push(performance.now());
  }
  await running;
  const each = (Math.max(...busyAt) - Math.min(...busyAt)) / 1000 / COUNT;

  // What the controllers alone take to make a Machine with a Node, and to remove it.
  const scaleTo = async (replicas: number) => {
    await cluster.api.patch(MACHINE_SETS, sampleSet("a", 0).metadata, { spec: { replicas } });
    const isSettled = (machines: Machine[]) =>
      machines.length === COUNT + replicas && machines.every(({ node }) => node);
    while (!isSettled((await cluster.api.list(MACHINES)).map(parseMachine))) await sleep(20);
  };
  const alone = await timed(async () => {
    for (let round = 0; round < COUNT; round++) await scaleTo(1).then(() => scaleTo(0));
  });
  const added = each - alone / COUNT;
  return [
    {
      work: `A rolling change of ${COUNT} Machines that take ${MACHINE_SECONDS} s to boot`,
      measured: `${seconds(added)} more for each than the controllers' own ${seconds(alone / COUNT)}`,
      target: "at most 2 s",
      holds: added <= 2,
    },
  ];
}
