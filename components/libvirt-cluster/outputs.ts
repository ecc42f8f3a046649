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

export interface LibvirtClusterOutputs {
  /** Resolves, to true, when every Node is Ready and the cluster is installed. */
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
