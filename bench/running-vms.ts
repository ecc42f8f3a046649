import pLimit from "p-limit";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { INSTANCES, VMS } from "../components/template-propagation/vm/kinds.ts";
import { DOMAIN, SPEC } from "../components/template-propagation/vm/model/model.ts";
import { getAt, setAt } from "../components/template-propagation/vm/model/tree.ts";
import type { Cluster } from "../sandbox/cluster.ts";
import { sampleTemplate } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";
import { type Benchmark, median, seconds, timed } from "./measure.ts";
import { bareCluster, populate, range } from "./virtualization.ts";

const VM_COUNT = 2000;
const ROUNDS = 3;

/** Two clusters take turns at a change that KubeVirt stages: one with running VMs, and one with stopped ones. */
const benchmark: Benchmark = async (site) => {
  const running = await prepare(site, true);
  const stopped = await prepare(site, false);
  const rounds: Record<"running" | "stopped", number>[] = [];
  for (let cores = 2; rounds.length < ROUNDS; cores++)
    rounds.push({ running: await running(cores), stopped: await stopped(cores) });

  const typical = (side: "running" | "stopped") => median(rounds.map((round) => round[side]));
  const ratio = typical("running") / typical("stopped");
  return [
    {
      work: "`pulumi up --skip-preview` staging a change on 2,000 running VMs",
      measured: `${seconds(typical("running"))}; on stopped ones ${seconds(typical("stopped"))}; ratio ${ratio.toFixed(2)}`,
      target: "at most 1.3",
      holds: ratio <= 1.3,
    },
  ];
};
export default benchmark;

/** Gives a function that times the rollout of a number of cores. */
async function prepare(site: Site, running: boolean): Promise<(cores: number) => Promise<number>> {
  const cluster = await bareCluster(site);
  const project = new Project(site, cluster.env);
  await project.configure({ templatePropagation: {} });
  const template = sampleTemplate();
  await cluster.apply(template);
  await populate(cluster, range(0, VM_COUNT), template);
  if (running) await pLimit(8).map(await cluster.api.list(VMS), (vm) => start(cluster, vm));
  await project.up();

  return async (cores) => {
    await cluster.apply({
      ...template,
      objects: [setAt(template.objects?.[0], [...DOMAIN, "cpu", "cores"], cores)],
    });
    const time = await timed(() => project.up());
    const { templatePropagation } = (await project.outputs()) as {
      templatePropagation: { templates: Record<string, { updated: number; awaitingRestart: number }> };
    };
    const [status] = Object.values(templatePropagation.templates);
    if (status?.updated !== VM_COUNT || status.awaitingRestart !== (running ? VM_COUNT : 0))
      throw new Error(`The rollout did not reach every VM: ${JSON.stringify(status)}`);
    return time;
  };
}

/** Does what KubeVirt would, once. No controller runs here, so that both sides meet the bare API server. */
async function start({ api }: Cluster, { metadata: { namespace, name }, spec }: KubeObject): Promise<void> {
  const conditions = ["Ready", "LiveMigratable"].map((type) => ({ type, status: "True" }));
  const instance = {
    apiVersion: INSTANCES.apiVersion,
    kind: "VirtualMachineInstance",
    metadata: { namespace, name },
    spec: getAt({ spec: spec ?? {} }, SPEC),
    status: { phase: "Running", conditions },
  };
  await api.create(INSTANCES, instance, { metadataOnly: true });
  const status = { created: true, ready: true, printableStatus: "Running", conditions };
  await api.patch(VMS, { namespace, name }, { status }, { subresource: "status", metadataOnly: true });
}
