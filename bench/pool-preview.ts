// The preview of a rolling change to pools: first with 3 Machines, and then with 20,000 Machines and Nodes in all.
import pLimit from "p-limit";
import { MACHINE_SETS, MACHINES, NAMESPACE, NODES } from "../components/machine-api/objects.ts";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { POOL_LABEL } from "../components/worker-pools/plan/template.ts";
import { Cluster } from "../sandbox/cluster.ts";
import { bootImages, clusterVersion, CRDS, sampleSet } from "../sandbox/machine-api/objects.ts";
import { Project } from "../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../toolchain/pulumi.ts";
import {
  type Benchmark,
  call,
  command,
  compared,
  figure,
  ocGet,
  type Row,
  seconds,
  sizeOr,
  timed,
} from "./measure.ts";
import { range } from "./virtualization.ts";

const SMALL = 3;
const LARGE = sizeOr(20_000) / 2;
/** The most that one pool may have. The other Machines go into a second one. */
const FULL = 5000;

/** No controller runs. The Machines and Nodes are made here, as controllers would have left them. */
const benchmark: Benchmark = async (site) => {
  await ensureKubernetesPlugin();
  const cluster = await Cluster.start(site);
  // Without its subresource, a Machine is created with its status.
  for (const crd of structuredClone(CRDS)) {
    const { versions } = crd.spec as { versions: { subresources?: object }[] };
    if (crd.metadata.name.startsWith("machines.")) for (const each of versions) delete each.subresources;
    await cluster.apply(crd);
  }
  await cluster.apply(
    clusterVersion("4.18.30"),
    bootImages(),
    ...[..."abc"].map((zone) => sampleSet(zone, 0)),
  );
  const project = new Project(site, cluster.env);
  const configure = (instanceType: string, machines: number) => {
    const pool = (total: number) => ({ instanceType, replicas: { total }, update: { strategy: "rolling" } });
    const pools = { web: pool(Math.min(machines, FULL)), batch: pool(Math.max(machines - FULL, 0)) };
    return project.configure({ workerPools: { pools } });
  };
  await configure("m6i.xlarge", 0);
  await project.up();
  const setsOf = (pool: string) => cluster.api.list(MACHINE_SETS, { labelSelector: `${POOL_LABEL}=${pool}` });
  const web = await setsOf("web");
  const batch = await setsOf("batch");
  const setOf = (index: number) => (index < FULL ? web : batch)[index % web.length] as KubeObject;

  const rows: Row[] = [];
  for (const [from, machines] of [
    [0, SMALL],
    [SMALL, LARGE],
  ] as const) {
    await pLimit(8).map(range(from, machines), (index) => createMachine(cluster, setOf(index), index));
    await configure("m7i.xlarge", machines);
    const preview = await timed(() => project.preview());
    const oc: [string, number] = ["`oc get -o json` of them", await ocGet(project, "machines,nodes")];
    const plan = await command(project, "plan", "--stack", "test");
    const api = await call(project, "plan", { stacks: ["test"] });
    const row = compared(
      `A preview of a rolling change to ${figure(machines)} Machines with their Nodes`,
      preview,
      oc,
    );
    rows.push({
      ...row,
      measured: `${row.measured}; \`plan\` ${seconds(plan)}; through the API ${seconds(api)}`,
    });
  }
  return rows;
};
export default benchmark;

async function createMachine({ api }: Cluster, set: KubeObject, index: number): Promise<void> {
  const { template } = set.spec as { template: { metadata: object; spec: object } };
  const { apiVersion } = MACHINES;
  const name = `${set.metadata.name}-${index}`;
  const owner = {
    apiVersion,
    kind: "MachineSet",
    name: set.metadata.name,
    uid: set.metadata.uid,
    controller: true,
  };
  const machine = {
    apiVersion,
    kind: "Machine",
    metadata: { ...template.metadata, namespace: NAMESPACE, name, ownerReferences: [owner] },
    spec: template.spec,
    status: { phase: "Running", nodeRef: { kind: "Node", name } },
  };
  const node = { metadata: { name }, status: { conditions: [{ type: "Ready", status: "True" }] } };
  await api.create(MACHINES, machine, { metadataOnly: true });
  await api.create(NODES, node, { metadataOnly: true });
}
