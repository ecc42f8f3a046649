import type * as pulumi from "@pulumi/pulumi";

export interface LibvirtClusterNode {
  /** The guest's host name, which is also the name of its Node. */
  hostname: string;
  role: "master" | "worker";
  /** The libvirt domain's name. */
  name: string;
  address: string;
  mac: string;
}

/** One node, as `shiftyard status` finds it. */
export interface LibvirtClusterNodeStatus extends Pick<LibvirtClusterNode, "hostname" | "role"> {
  /** In libvirt's words, such as `running` or `shut off`, or else `absent`. */
  vm: string;
  /** `unknown` while the cluster's API does not answer. */
  node: "Ready" | "NotReady" | "absent" | "unknown";
  /** When the kubelet's certificates end, in ISO 8601 and UTC. Absent if they could not be read. */
  clientCertificateEnds?: string | undefined;
  servingCertificateEnds?: string | undefined;
  /** The names of the pending certificate requests in its name. */
  pendingRequests: string[];
  /** What it gets when its VM is next started, such as `memory 8192 -> 16384 MiB`. */
  awaitingRestart: string[];
  problems: string[];
}

export interface LibvirtClusterOutputs {
  /** Resolves, to true, when every Node is Ready and the cluster is installed. False under `running: false`. */
  readonly ready: pulumi.Output<boolean>;
  /** The cluster's DNS domain, from the installer's files. */
  readonly domain: pulumi.Output<string>;
  readonly apiUrl: pulumi.Output<string>;
  readonly consoleUrl: pulumi.Output<string>;
  /** The path of the installer's kubeconfig. It resolves with `ready`, so what uses it waits for the cluster. */
  readonly kubeconfigFile: pulumi.Output<string>;
  readonly nodes: pulumi.Output<LibvirtClusterNode[]>;
  /** A whole `haproxy.cfg` for the cluster's four ports. */
  readonly haproxyConfigFile: pulumi.Output<string>;
  /** The cluster's DNS records, as a zone file. */
  readonly zoneFile: pulumi.Output<string>;
  readonly reverseZoneFile: pulumi.Output<string>;
  /** For `ssh -F FILE master-0`. */
  readonly sshConfigFile: pulumi.Output<string>;
}
