import { sampleTemplate } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { type Benchmark, idlePreview, MIB, seconds, timed } from "./measure.ts";
import { bareCluster, populate, range } from "./virtualization.ts";

const [SMALL, LARGE, TEMPLATES] = [2000, 20_000, 170];

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, cluster.env);
  await project.configure({ templatePropagation: {} });
  const templates = range(0, TEMPLATES).map((index) => sampleTemplate(`template-${index}`));
  await cluster.apply(...templates);
  await populate(cluster, range(0, SMALL), templates);
  await project.up();
  const small = await idlePreview(project);
  await populate(cluster, range(SMALL, LARGE), templates);
  const large = await idlePreview(project);
  const status = await timed(() => project.must("shiftyard", "status", "-s", "test", "--format", "csv"));
  const oc = await timed(() =>
    project.start("oc", ["get", "vm", "-A", "-o", "json"], { stdout: "ignore", all: false, reject: true }),
  );
  const state = Buffer.byteLength(await project.state());
  return [
    {
      work: "Preview of 20,000 VMs over 170 Templates, nothing to do",
      measured: `${seconds(large.time)}; \`oc get -A -o json\` ${seconds(oc)}; ratio ${(large.time / oc).toFixed(2)}; largest process ${Math.round(large.peak / MIB)} MiB`,
      target: "at most 1.5, under 1 GiB",
      holds: large.time <= 1.5 * oc && large.peak > 0 && large.peak < 1024 * MIB,
    },
    {
      work: "That preview, from 2,000 to 20,000 VMs",
      measured: `${seconds(small.time)} to ${seconds(large.time)}; ${(large.time / small.time).toFixed(1)} times; state ${(state / 1e6).toFixed(2)} MB`,
      target: "at most 11 times, state under 2 MB",
      holds: large.time <= 11 * small.time && state < 2e6,
    },
    {
      work: "`shiftyard status` of those 20,000 VMs",
      measured: `${seconds(status)}; ratio to the preview ${(status / large.time).toFixed(2)}`,
      target: "at most 1",
      holds: status <= large.time,
    },
  ];
};

export default benchmark;
