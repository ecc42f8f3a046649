// The idle preview of a fleet in which every VM was imported, and is under 20 rules.
import pLimit from "p-limit";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { Project } from "../sandbox/project.ts";
import { type Benchmark, compared, figure, idlePreview, MIB, ocGet, sizeOr } from "./measure.ts";
import { CONFIG, ruledVm } from "./varied-fleet.ts";
import { bareCluster, checkPlan, createNamespaces, range } from "./virtualization.ts";

const VM_COUNT = sizeOr(20_000);

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, { ...cluster.env, SHIFTYARD_REPORT_DIR: "report" });
  await createNamespaces(cluster);
  await project.configure({ templatePropagation: { rules: CONFIG.rules, kinds: [] } });
  const stateWith = async (indexes: number[]) => {
    await pLimit(8).map(indexes, (index) =>
      cluster.api.create(VMS, ruledVm(index) as unknown as KubeObject, { metadataOnly: true }),
    );
    await project.up();
    return Buffer.byteLength(await project.state());
  };
  const small = await stateWith(range(0, VM_COUNT / 10));
  const large = await stateWith(range(VM_COUNT / 10, VM_COUNT));
  const { time, peak } = await idlePreview(project);
  checkPlan(project, "current", VM_COUNT);
  const work = `An idle preview of ${figure(VM_COUNT)} VMs under ${CONFIG.rules.length} rules`;
  return [
    compared(work, time, ["`oc get -A -o json`", await ocGet(project, "vm")], 0.6),
    {
      work: "Its largest process, and its state from a tenth of the VMs to all",
      measured: `${Math.round(peak / MIB)} MiB; ${figure(small)} to ${figure(large)} bytes`,
      target: "under 500 MiB, and under 1% more",
      holds: peak > 0 && peak < 500 * MIB && large < 1.01 * small,
    },
  ];
};
export default benchmark;
