// The CRDs and objects of a small cluster on AWS, as the installer would have left it.
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import {
  CLUSTER_LABEL,
  MACHINES,
  NAMESPACE,
  ROLE_LABEL,
  SET_LABEL,
} from "../../components/machine-api/objects.ts";
import { openCrd } from "../crd.ts";

const { apiVersion } = MACHINES;
export const CLUSTER = "sandbox-x7k2p";

export const CRDS = [
  openCrd(apiVersion, "MachineSet", {
    subresources: {
      status: {},
      scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
    },
    columns: { Desired: ".spec.replicas", Current: ".status.replicas", Ready: ".status.readyReplicas" },
  }),
  openCrd(apiVersion, "Machine", {
    subresources: { status: {} },
    columns: { Phase: ".status.phase", Ami: ".spec.providerSpec.value.ami.id", Node: ".status.nodeRef.name" },
  }),
  openCrd(apiVersion, "MachineHealthCheck"),
  openCrd("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", {
    columns: { Min: ".spec.minReplicas", Max: ".spec.maxReplicas" },
  }),
  openCrd("autoscaling.openshift.io/v1", "ClusterAutoscaler", { clusterScoped: true }),
  openCrd("config.openshift.io/v1", "ClusterVersion", { clusterScoped: true }),
];

export function clusterVersion(version: string): KubeObject {
  const status = { desired: { version, architecture: "Multi" } };
  return {
    apiVersion: "config.openshift.io/v1",
    kind: "ClusterVersion",
    metadata: { name: "version" },
    status,
  };
}

export function bastionService(namespace: string, port: number): KubeObject {
  const spec = { type: "LoadBalancer", ports: [{ name: "ssh", port }], allocateLoadBalancerNodePorts: false };
  return { apiVersion: "v1", kind: "Service", metadata: { namespace, name: "ssh-bastion" }, spec };
}

/** A set named `<cluster>-<role>-us-east-1<zone>`. */
export function sampleSet(zone: string, replicas: number, role = "worker"): KubeObject {
  const availabilityZone = `us-east-1${zone}`;
  const name = `${CLUSTER}-${role}-${availabilityZone}`;
  const matchLabels = { [CLUSTER_LABEL]: CLUSTER, [SET_LABEL]: name };
  const named = (what: string) => ({ filters: [{ name: "tag:Name", values: [`${CLUSTER}-${what}`] }] });
  const value = {
    apiVersion,
    kind: "AWSMachineProviderConfig",
    ami: { id: "ami-0c0c0c0c0c0c0c0c0" },
    instanceType: "m6i.xlarge",
    placement: { region: "us-east-1", availabilityZone },
    blockDevices: [{ ebs: { encrypted: true, volumeSize: 120, volumeType: "gp3" } }],
    subnet: named(`private-${availabilityZone}`),
    securityGroups: [named("node")],
    tags: [{ name: `kubernetes.io/cluster/${CLUSTER}`, value: "owned" }],
    userDataSecret: { name: "worker-user-data" },
  };
  return {
    apiVersion,
    kind: "MachineSet",
    metadata: { namespace: NAMESPACE, name, labels: { [CLUSTER_LABEL]: CLUSTER } },
    spec: {
      replicas,
      selector: { matchLabels },
      template: {
        metadata: { labels: { ...matchLabels, [ROLE_LABEL]: role } },
        spec: { providerSpec: { value } },
      },
    },
  };
}

/** The AMIs of the cluster's release, in us-east-1. */
export const RELEASE_AMIS = { x86_64: "ami-0c0c0c0c0c0c0c0c1", aarch64: "ami-0a0a0a0a0a0a0a0a1" };

export function bootImages(): KubeObject {
  const architectures = Object.fromEntries(
    Object.entries(RELEASE_AMIS).map(([name, image]) => [
      name,
      { images: { aws: { regions: { "us-east-1": { image } } } } },
    ]),
  );
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "openshift-machine-config-operator", name: "coreos-bootimages" },
    data: { stream: JSON.stringify({ architectures }) },
  };
}
