import pLimit from "p-limit";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { setAt } from "../components/template-propagation/vm/model/tree.ts";
import { signsOf } from "../components/template-propagation/vm/status.ts";
import { sampleTemplate } from "../sandbox/kubevirt/samples.ts";
import { KubeVirt } from "../sandbox/kubevirt/simulator.ts";
import { Project } from "../sandbox/project.ts";
import { until } from "../sandbox/site.ts";
import { type Benchmark, compared, sizeOr, timed } from "./measure.ts";
import { bareCluster, nameOf, populate, range } from "./virtualization.ts";

const VM_COUNT = sizeOr(300);
const BOOT_SECONDS = 2;
const ROLLOUT = { restart: "ifRequired", batchSize: 3, soakSeconds: 30 };

/** Restarts healthy guests, and compares that with the time that their boots and the soak take by themselves. */
const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const kubevirt = await KubeVirt.start(site, cluster);
  const template = sampleTemplate();
  const indexes = range(0, VM_COUNT);
  for (const index of indexes) kubevirt.agents.add(nameOf(index));
  await cluster.apply(template);
  await populate(cluster, indexes, template);
  await pLimit(8).map(await cluster.api.list(VMS), ({ metadata }) =>
    cluster.api.patch(VMS, metadata, { spec: { runStrategy: "Always" } }),
  );
  await until("every guest's agent", async () =>
    (await cluster.api.list(VMS)).every((vm) => signsOf(vm).agent),
  );
  const project = new Project(site, cluster.env);
  await project.configure({ templatePropagation: { rollout: ROLLOUT } });
  await project.up();

  Object.assign(kubevirt, { bootMs: BOOT_SECONDS * 1000, shutdownMs: 0 });
  await cluster.apply({
    ...template,
    objects: [setAt(template.objects?.[0], [...DOMAIN, "devices", "rng"], {})],
  });
  const time = await timed(() => project.up());
  if (kubevirt.restarts.length !== VM_COUNT)
    throw new Error(`${kubevirt.restarts.length} of ${VM_COUNT} VMs were restarted.`);
  const implied = ROLLOUT.soakSeconds + BOOT_SECONDS * (1 + Math.ceil((VM_COUNT - 1) / ROLLOUT.batchSize));
  const work = `\`pulumi up --skip-preview\` restarting ${VM_COUNT} VMs that boot in ${BOOT_SECONDS} s`;
  return [compared(work, time, ["the batches and the soak imply", implied], 1.2)];
};
export default benchmark;
