import pLimit from "p-limit";
import { EventRecorder } from "../components/template-propagation/rollout/events.ts";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { setAt } from "../components/template-propagation/vm/model/tree.ts";
import type { Cluster } from "../sandbox/cluster.ts";
import { sampleTemplate, type TemplateObject, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { distantKubeconfig } from "./distance.ts";
import { idleStack } from "./idle-stack.ts";
import { type Benchmark, compared, figure, median, seconds, sizeOr, timed } from "./measure.ts";
import { bareCluster, nameOf, populate, range, withMemory } from "./virtualization.ts";

const VM_COUNT = sizeOr(2000);
const ROUNDS = 3;
const ROUND_TRIP_MS = 20;
const OC = "`oc apply --server-side`";

/** The sides take turns on the same VMs. Each changes one number of its own, so none is in another's way. */
const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, cluster.env);
  const idle = await idleStack(site);
  await project.configure({ templatePropagation: {} });
  let template = sampleTemplate();
  await cluster.apply(template);
  await populate(cluster, range(0, VM_COUNT), template);
  await project.up();

  let size = 2;
  const ours = () => propagate(cluster, project, (template = withMemory(template, `${++size}Gi`)));
  const oc = () => ocApply(project, template, size);
  const rounds: Record<"ours" | "oc" | "idle" | "list" | "write", number>[] = [];
  while (rounds.length < ROUNDS) {
    rounds.push({
      ours: await ours(),
      oc: await oc(),
      idle: await timed(() => idle.up()),
      list: await timed(() => cluster.api.list(VMS, { cached: true })),
      write: await writeAll(cluster, size),
    });
  }
  const typical = (side: keyof (typeof rounds)[number]) => median(rounds.map((round) => round[side]));
  const parts = (["idle", "list", "write"] as const).map(typical);
  const floor = parts.reduce((sum, part) => sum + part);

  project.env.KUBECONFIG = await distantKubeconfig(site, cluster, ROUND_TRIP_MS);
  // `oc` spends most of a minute waiting for answers, which varies little, so it runs once.
  const distant = { before: [await ours(), await ours()], oc: await oc(), after: await ours() };

  const work = `\`pulumi up --skip-preview\` changing ${figure(VM_COUNT)} stopped VMs`;
  return [
    compared(
      `${work}, with ${ROUND_TRIP_MS} ms of round trip`,
      median([...distant.before, distant.after]),
      [OC, distant.oc],
      0.25,
    ),
    compared(`${work}, on loopback`, typical("ours"), [OC, typical("oc")], 1),
    compared(
      `Its floor: an idle \`up\`, one list, and a bare patch and Event for each (${parts.map(seconds).join(" + ")})`,
      floor,
      [OC, typical("oc")],
    ),
  ];
};
export default benchmark;

async function propagate(cluster: Cluster, project: Project, template: TemplateObject): Promise<number> {
  await cluster.apply(template);
  const time = await timed(() => project.up());
  const status = (await project.outputs()) as {
    templatePropagation: { templates: Record<string, { updated: number }> };
  };
  if (Object.values(status.templatePropagation.templates)[0]?.updated !== VM_COUNT)
    throw new Error("Not every VM was updated.");
  return time;
}

async function writeAll({ api }: Cluster, seconds: number): Promise<number> {
  const vms = await api.list(VMS, { metadataOnly: true });
  const patch = { spec: { template: { spec: { terminationGracePeriodSeconds: seconds } } } };
  const events = new EventRecorder(api, "floor");
  const time = await timed(() =>
    pLimit(8).map(vms, async (vm) => {
      await api.patch(VMS, vm.metadata, patch, { metadataOnly: true });
      events.written(vm, []);
      await events.sent(vm);
    }),
  );
  if (events.error) throw new Error(events.error);
  return time;
}

function ocApply(project: Project, template: TemplateObject, cores: number): Promise<number> {
  const objects = [setAt(template.objects?.[0], [...DOMAIN, "cpu", "cores"], cores)];
  const items = range(0, VM_COUNT).map((index) => vmFrom({ ...template, objects }, nameOf(index)));
  project.write("vms.json", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return timed(() => project.must("oc", "apply", "--server-side", "--force-conflicts", "-f", "vms.json"));
}
