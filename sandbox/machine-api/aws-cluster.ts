import { setMaxListeners } from "node:events";
import { join } from "node:path";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { SERVICES } from "../../components/rhel-workers/hosts/bastion.ts";
import { condaTools } from "../../toolchain/conda.ts";
import type { Cluster } from "../cluster.ts";
import type { Site } from "../site.ts";
import { generateKey } from "../sshd.ts";
import { Ec2 } from "./ec2.ts";
import { PrivateNetwork } from "./network.ts";
import { bastionService, bootImages, clusterVersion, CRDS } from "./objects.ts";
import { startSimulatedControllers } from "./simulator.ts";

/** The EC2 key pair that exists, and an AMI to ask for. The simulation boots any AMI. */
export const KEY_PAIR = "ops";
export const RHEL_AMI = "ami-0810081008100810a";

export interface AwsCluster {
  ec2: Ec2;
  network: PrivateNetwork;
  /** The private key of the key pair. The bastion takes it too. */
  keyFile: string;
  bastionPort: number;
  /** The folder with `ansible` in it. */
  ansibleBin: string;
}

export interface AwsClusterOptions {
  crds?: KubeObject[];
  startControllers?(site: Site, cluster: Cluster, ec2: Ec2): unknown;
}

/** Makes a cluster look like OpenShift 4.18 on AWS, with a bastion and as yet no MachineSets. */
export async function startAwsCluster(
  site: Site,
  cluster: Cluster,
  { crds = CRDS, startControllers = startSimulatedControllers }: AwsClusterOptions = {},
): Promise<AwsCluster> {
  // Every connection to the bastion listens for the site's end.
  setMaxListeners(0, site.signal);
  const ansibleBin = await condaTools("ansible");
  const network = await PrivateNetwork.start(site, ansibleBin);
  const keyFile = join(site.folder("keys"), KEY_PAIR);
  const publicKey = await generateKey(keyFile);
  const bastionPort = await network.startBastion(publicKey);
  await Promise.all(crds.map((crd) => cluster.apply(crd)));
  await publishDefaults(cluster, bastionPort);
  const ec2 = new Ec2(site, cluster.api, network, { [KEY_PAIR]: publicKey });
  await startControllers(site, cluster, ec2);
  return { ec2, network, keyFile, bastionPort, ansibleBin };
}

/** A version that takes RHEL hosts, its boot images, and the bastion in its usual place. */
export async function publishDefaults(cluster: Cluster, bastionPort: number): Promise<void> {
  await cluster.apply(clusterVersion("4.18.30"), bootImages());
  await publishBastion(cluster, "openshift-ssh-bastion", bastionPort, { hostname: "localhost" });
}

/** The bastion's Service. With no ingress, its load balancer is not there yet. */
export async function publishBastion(
  cluster: Cluster,
  namespace: string,
  port: number,
  ingress?: { hostname: string } | { ip: string },
): Promise<void> {
  const service = bastionService(namespace, port);
  if (!(await cluster.api.get(SERVICES, service.metadata))) await cluster.apply(service);
  const status = { loadBalancer: { ingress: ingress ? [ingress] : null } };
  await cluster.api.patch(SERVICES, service.metadata, { status }, { subresource: "status" });
}
