import { installOptionalCrds } from "../sandbox/kubevirt/crds.ts";
import { mixedFleet } from "../sandbox/kubevirt/mixed-fleet.ts";
import { sampleTemplate } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { type Benchmark, median, seconds, timed } from "./measure.ts";
import { bareCluster, populate, range } from "./virtualization.ts";

const VMS = 300;
const RUNS = 5;

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const { sources, vms } = mixedFleet();
  await installOptionalCrds(cluster, ["instancetypes"]);
  await cluster.apply(...sources, ...vms, sampleTemplate());
  await populate(cluster, range(vms.length, VMS), sampleTemplate());
  const project = new Project(site, cluster.env);
  const medianOf = async (command: string, ...args: string[]) => {
    const times: number[] = [];
    while (times.length < RUNS) times.push(await timed(() => project.must(command, ...args)));
    return median(times);
  };
  const status = await medianOf("shiftyard", "status", "--kubeconfig", cluster.kubeconfig);
  const oc = await medianOf("oc", "get", "vm", "-A", "-o", "json");
  return [
    {
      work: "`shiftyard status --kubeconfig` of 300 VMs",
      measured: `${seconds(status)}; \`oc get vm -A -o json\` ${seconds(oc)}`,
      target: "at most 1 s more",
      holds: status <= oc + 1,
    },
  ];
};

export default benchmark;
