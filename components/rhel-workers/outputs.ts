import type * as pulumi from "@pulumi/pulumi";
import type { SshConnection } from "../platform/ssh/connection.ts";

export interface RhelHost {
  /** The Node's name once it has joined. Until then, the Machine's first `InternalDNS` address. */
  name: string;
  /** The first IPv4 `InternalIP`, else the first `InternalIP`, else the name. */
  address: string;
  machine: string;
  machineSet: string;
  /** The AMI that it was made from. */
  ami: string;
  /** Whether it is a Node, Ready or not. */
  joined: boolean;
}

export interface RhelWorkersOutputs {
  /** The AMI of new Machines. */
  ami: pulumi.Output<string>;
  /** The names of the clones. */
  machineSets: pulumi.Output<string[]>;
  hosts: pulumi.Output<RhelHost[]>;
  /** The names of the hosts that run another AMI than `ami`. */
  outdatedHosts: pulumi.Output<string[]>;
  /** A secret: the `connection` of a `remote.Command`, by host name. */
  connections: pulumi.Output<Record<string, SshConnection>>;
  /** For `ansible -i`. A relative path starts at the project's folder. */
  inventoryFile: pulumi.Output<string>;
  /** For `ssh -F`, relative to the project's folder. */
  sshConfigFile: pulumi.Output<string>;
}
