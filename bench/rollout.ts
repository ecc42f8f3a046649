import pLimit from "p-limit";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { setAt } from "../components/template-propagation/vm/model/tree.ts";
import type { Cluster } from "../sandbox/cluster.ts";
import { sampleTemplate, type TemplateObject, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { idleStack } from "./idle-stack.ts";
import { type Benchmark, median, seconds, timed } from "./measure.ts";
import { bareCluster, nameOf, populate, range, withMemory } from "./virtualization.ts";

const VM_COUNT = 2000;
const ROUNDS = 3;
const RIGHTS_WITHOUT_EVENTS = [
  { apiGroups: ["kubevirt.io", "template.openshift.io"], resources: ["*"], verbs: ["get", "list", "patch"] },
  { apiGroups: [""], resources: ["namespaces"], verbs: ["get"] },
];

/** Each side changes the memory of the same VMs, in turns. */
const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const [project, idle] = [new Project(site, cluster.env), await idleStack(site)];
  await project.configure({ templatePropagation: {} });
  const template = sampleTemplate();
  await cluster.apply(template);
  await populate(cluster, range(0, VM_COUNT), [template]);
  await project.up();
  const withoutEvents = await cluster.user("no-events", { "*": RIGHTS_WITHOUT_EVENTS });
  const as = (KUBECONFIG: string) => Object.assign(project.env, { KUBECONFIG });

  const rounds: Record<"ours" | "withEvents" | "oc" | "idle" | "list" | "patch", number>[] = [];
  for (let size = 2; rounds.length < ROUNDS;) {
    as(withoutEvents);
    const ours = await propagate(cluster, project, withMemory(template, `${++size}Gi`));
    as(cluster.kubeconfig);
    rounds.push({
      ours,
      withEvents: await propagate(cluster, project, withMemory(template, `${++size}Gi`)),
      idle: await timed(() => idle.up()),
      list: await timed(() => cluster.api.list(VMS)),
      patch: await patchAll(cluster, `${++size}Gi`),
      oc: await ocApply(project, withMemory(template, `${++size}Gi`)),
    });
    // Brings the bases up to what `oc` has written, so that the next round is a change and not a conflict.
    await cluster.apply(withMemory(template, `${size}Gi`));
    await project.up();
  }

  const typical = (side: keyof (typeof rounds)[number]) => median(rounds.map((round) => round[side]));
  const [ours, withEvents, oc] = [typical("ours"), typical("withEvents"), typical("oc")];
  const parts = (["idle", "list", "patch"] as const).map(typical);
  const floor = parts.reduce((sum, part) => sum + part);
  return [
    {
      work: "`pulumi up --skip-preview` changing 2,000 stopped VMs",
      measured: `${seconds(ours)}; \`oc apply --server-side\` ${seconds(oc)}; ratio ${(ours / oc).toFixed(2)}`,
      target: "at most 0.9",
      holds: ours <= 0.9 * oc,
    },
    {
      work: "The same, with an Event on each VM",
      measured: `${seconds(withEvents)}; ratio ${(withEvents / oc).toFixed(2)}`,
      target: "at most 0.9",
      holds: withEvents <= 0.9 * oc,
    },
    {
      work: "Its floor: an idle `up`, one list and 2,000 patches, with no merge",
      measured: `${parts.map(seconds).join(" + ")} = ${seconds(floor)}; ratio ${(floor / oc).toFixed(2)}`,
      target: "at most 0.9",
      holds: floor <= 0.9 * oc,
    },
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

async function patchAll(cluster: Cluster, memory: string): Promise<number> {
  const vms = await cluster.api.list(VMS, { metadataOnly: true });
  const patch = setAt({}, [...DOMAIN, "memory", "guest"], memory);
  return timed(() =>
    pLimit(8).map(vms, ({ metadata }) => cluster.api.patch(VMS, metadata, patch, { metadataOnly: true })),
  );
}

function ocApply(project: Project, template: TemplateObject): Promise<number> {
  const items = range(0, VM_COUNT).map((index) => vmFrom(template, nameOf(index)));
  project.write("vms.json", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return timed(() => project.must("oc", "apply", "--server-side", "--force-conflicts", "-f", "vms.json"));
}
