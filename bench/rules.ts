// The idle preview of imported VMs that 20 rules have reached.
import pLimit from "p-limit";
import type { JsonObject } from "../components/platform/json.ts";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { resolveConfig } from "../components/template-propagation/config/resolve.ts";
import { Planner } from "../components/template-propagation/plan/one-vm/planner.ts";
import type { PropagationReport } from "../components/template-propagation/plan/types.ts";
import { RULES_KEY, RuleSource } from "../components/template-propagation/sources/rules/source.ts";
import { VMS } from "../components/template-propagation/vm/kinds.ts";
import { applyMergePatch } from "../components/template-propagation/vm/model/tree.ts";
import { importedVm } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { type Benchmark, idlePreview, MIB, seconds, timed } from "./measure.ts";
import { bareCluster, createNamespaces, nameOf, range } from "./virtualization.ts";

const VM_COUNT = Number(process.env.SHIFTYARD_BENCH_VMS ?? 20_000);
const NETWORK = "networks[*].multus.networkName";

/** Ten reach every VM. Each of the other ten moves one VLAN, which a tenth of the VMs are on. */
const RULES = [
  { where: { "domain.machine.type": "pc-q35-rhel8*" }, set: { "domain.machine.type": "pc-q35-rhel9.6.0" } },
  { set: { evictionStrategy: "LiveMigrate" }, mode: "ifUnset" },
  { add: { tolerations: [{ key: "virt", operator: "Exists" }] }, remove: ["nodeSelector.rack"] },
  { set: { "domain.devices.rng": {} } },
  { set: { "domain.devices.disks[*].cache": "none" } },
  ...range(0, 5).map((index) => ({
    selector: "vmID",
    set: { [`metadata.labels.example.com/l${index}`]: "yes" },
  })),
  ...range(10, 20).map((vlan) => ({
    where: { [NETWORK]: `*/vlan${vlan}` },
    set: { [NETWORK]: `vlan1${vlan}` },
  })),
].map((rule, index) => ({ name: `rule-${index}`, ...rule, allow: ["machineType", "nicBinding"] }));
const CONFIG = { kinds: [], rules: RULES };

const { rules, settings } = resolveConfig("templates", CONFIG, {});
const planner = new Planner([new RuleSource({ key: RULES_KEY, rules })], { key: RULES_KEY, settings });

/** A VM as it is once the rules have been applied, which saves the set-up a write to each. */
function changedVm(index: number): KubeObject {
  const vm = importedVm(nameOf(index), { networks: [`vlan${10 + (index % 10)}`] });
  const plan = planner.plan(vm);
  if ("leftAlone" in plan || !plan.patch) throw new Error(`The rules do not change ${nameOf(index)}.`);
  return applyMergePatch(vm as unknown as JsonObject, plan.patch) as unknown as KubeObject;
}

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, { ...cluster.env, SHIFTYARD_REPORT_DIR: "report" });
  await Promise.all([createNamespaces(cluster), project.configure({ templatePropagation: CONFIG })]);
  const stateWith = async (indexes: number[]) => {
    await pLimit(8).map(indexes, (index) =>
      cluster.api.create(VMS, changedVm(index), { metadataOnly: true }),
    );
    await project.up();
    return Buffer.byteLength(await project.state());
  };
  const small = await stateWith(range(0, VM_COUNT / 10));
  const large = await stateWith(range(VM_COUNT / 10, VM_COUNT));
  const { time, peak } = await idlePreview(project);
  const { templates } = JSON.parse(project.read("report/templates.json")) as PropagationReport;
  if (templates[0]?.counts.current !== VM_COUNT)
    throw new Error("The plan does not have every VM as current.");
  const oc = await timed(() =>
    project.start("oc", ["get", "vm", "-A", "-o", "json"], { stdout: "ignore", all: false, reject: true }),
  );
  return [
    {
      work: `Preview of ${VM_COUNT.toLocaleString("en")} VMs under ${RULES.length} rules, nothing to do`,
      measured: `${seconds(time)}; \`oc get -A -o json\` ${seconds(oc)}; ratio ${(time / oc).toFixed(2)}; largest process ${Math.round(peak / MIB)} MiB`,
      target: "at most 0.6, under 500 MiB",
      holds: time <= 0.6 * oc && peak > 0 && peak < 500 * MIB,
    },
    {
      work: "Its state, from a tenth of the VMs to all",
      measured: `${small} to ${large} bytes`,
      target: "grows by under 1%",
      holds: large < 1.01 * small,
    },
  ];
};

export default benchmark;
