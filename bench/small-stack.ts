import { sampleTemplate, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { idleStack } from "./idle-stack.ts";
import { type Benchmark, median, seconds, timed } from "./measure.ts";
import { bareCluster, withMemory } from "./virtualization.ts";

const ROUNDS = 7;

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const template = sampleTemplate();
  await cluster.apply(template, ...["a", "b", "c"].map((name) => vmFrom(template, `team/${name}`)));
  const ours = new Project(site, cluster.env);
  const idle = await idleStack(site);
  await ours.configure({ templatePropagation: {} });
  await ours.up();
  await cluster.apply(withMemory(template, "4Gi"));

  const times = { ours: [] as number[], idle: [] as number[] };
  for (let round = 0; round < ROUNDS; round++) {
    times.idle.push(await timed(() => idle.preview()));
    times.ours.push(await timed(() => ours.preview()));
  }
  const preview = median(times.ours);
  const floor = median(times.idle);
  return [
    {
      work: "Preview of a change to 3 VMs",
      measured: `${seconds(preview)}; an idle stack with one dynamic resource ${seconds(floor)}; ratio ${(preview / floor).toFixed(2)}`,
      target: "at most 1.5",
      holds: preview <= 1.5 * floor,
    },
  ];
};

export default benchmark;
