import { existsSync, readFileSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { MACHINE_SETS, NAMESPACE } from "../components/machine-api/objects.ts";
import { Cluster } from "../sandbox/cluster.ts";
import { KEY_PAIR, publishBastion, RHEL_AMI, startAwsCluster } from "../sandbox/machine-api/aws-cluster.ts";
import { sampleSet } from "../sandbox/machine-api/objects.ts";
import { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";
import { CHECKOUT } from "../toolchain/cache.ts";
import { ensureKubernetesPlugin } from "../toolchain/pulumi.ts";
import { type Row, seconds, timed } from "./measure.ts";

const PLAYBOOK = join(CHECKOUT, "../shared/originals/create_machineset.yml");
const ZONES = [..."abcdef"];
const MACHINE_SECONDS = 20;
const WORK = `${ZONES.length} MachineSets whose Machines take ${MACHINE_SECONDS} s`;

export default async function benchmark(site: Site): Promise<Row[]> {
  await ensureKubernetesPlugin();
  const cluster = await Cluster.start(site);
  const { ec2, keyFile, bastionPort, ansibleBin } = await startAwsCluster(site, cluster);
  await cluster.apply(...ZONES.map((zone) => sampleSet(zone, 1)));
  ec2.provisionMs = MACHINE_SECONDS * 1000;
  const project = new Project(site, cluster.env);
  project.env.PATH = `${project.env.PATH}${delimiter}${ansibleBin}`;
  project.write("keys/ops", readFileSync(keyFile), 0o600);
  await project.configure({
    rhelWorkers: {
      ami: { id: RHEL_AMI },
      keyName: KEY_PAIR,
      identityFile: "keys/ops",
      inventoryFile: "inventory.yaml",
    },
  });

  const ours = await timed(() => project.up());
  const sinceLast = (file: string) =>
    (statSync(join(project.dir, file)).mtimeMs - ec2.lastProvisionedAt) / 1000;
  const inventory = sinceLast("inventory.yaml");
  const logins = sinceLast(".shiftyard/test/rhel/known_hosts");
  const rows = [
    {
      work: `${WORK}: the inventory, after the last Machine`,
      measured: `${inventory.toFixed(2)} s; every host logged in to after ${seconds(logins)}`,
      target: "at most 2 s",
      holds: inventory <= 2,
    },
  ];
  if (!existsSync(PLAYBOOK)) {
    console.error(`skipped the playbook's side: there is no ${PLAYBOOK}`);
    return rows;
  }

  await project.destroy();
  await publishBastion(cluster, "test-ssh-bastion", bastionPort, { hostname: "localhost" });
  const sources = await cluster.api.list(MACHINE_SETS, { namespace: NAMESPACE });
  project.write("play.json", JSON.stringify([play(sources, cluster.kubeconfig)]));
  const theirs = await timed(() => project.must("ansible-playbook", "play.json"));
  const whole = {
    work: `${WORK}: the whole run`,
    measured: `${seconds(ours)} with logins; the playbook ${seconds(theirs)} without; ratio ${(ours / theirs).toFixed(2)}`,
    target: "reported",
    holds: ours < theirs,
  };
  return [...rows, whole];
}

/** Includes the original's tasks for each set, as openshift-ansible does, and checks that they found every host. */
function play(sources: object[], kubeconfig: string): object {
  return {
    hosts: "localhost",
    gather_facts: false,
    vars: {
      kubeconfig_path: kubeconfig,
      openshift_aws_scaleup_ami: RHEL_AMI,
      openshift_aws_scaleup_key: KEY_PAIR,
      new_workers_list: [],
    },
    tasks: [
      { include_tasks: PLAYBOOK, loop: sources },
      { assert: { that: `groups.new_workers | length == ${ZONES.length}` } },
    ],
  };
}
