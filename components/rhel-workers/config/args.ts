// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";
import type { ClusterArgs } from "../../platform/config/cluster-args.ts";

/** Clones AWS MachineSets onto a RHEL AMI, and hands their hosts over to Ansible. */
export interface RhelWorkersArgs {
  /** How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
  readonly cluster?: Input<ClusterArgs>;
  /** The image: give `rhel` or `id`. Changing it replaces no running host. */
  readonly ami?: Input<RhelAmiArgs>;
  /** An EC2 key pair that exists. Give this or `publicKeyFile`. */
  readonly keyName?: Input<string>;
  /** A public key to create the key pair from. A new key replaces the key pair. */
  readonly publicKeyFile?: Input<string>;
  /** The key pair's private key. If unset: the SSH agent and ssh's default keys. */
  readonly identityFile?: Input<string>;
  /** The login on the hosts. Default: `ec2-user`. */
  readonly user?: Input<string>;
  /** Which MachineSets to clone. If unset: every non-empty, on-demand AWS worker set that fits the AMI. */
  readonly sources?: Input<RhelSourcesArgs>;
  /** A clone is named `<source>-<suffix>`. Existing clones keep their names. Default: `rhel`. */
  readonly suffix?: Input<string>;
  /** Take over the clones that the Ansible playbook made. Default: `false`. */
  readonly adopt?: Input<boolean>;
  /**
   * After a lost state file, set this for one `up` to confirm that the MachineSets with this stack's name
   * are its own. Default: `false`.
   */
  readonly reclaim?: Input<boolean>;
  /**
   * How many Machines. If unset, a clone starts with its source's count, which `oc scale` may then
   * change.
   */
  readonly replicas?: Input<RhelReplicasArgs>;
  /** In place of the source's. */
  readonly instanceType?: Input<string>;
  /** Security groups besides the source's, by id or by Name tag. */
  readonly extraSecurityGroups?: Input<readonly Input<string>[]>;
  /** EC2 tags besides the source's. */
  readonly tags?: Input<Readonly<Record<string, Input<string>>>>;
  /** Node labels besides the source's. */
  readonly nodeLabels?: Input<Readonly<Record<string, Input<string>>>>;
  /** Changes to the source's root disk. */
  readonly rootDisk?: Input<RhelRootDiskArgs>;
  /** Node taints besides the source's. */
  readonly taints?: Input<readonly Input<RhelTaintArgs>[]>;
  /** A Secret in `openshift-machine-api` with cloud-init data under `userData`. */
  readonly userDataSecret?: Input<string>;
  /** The way to the hosts. If unset: the `ssh-bastion` Service. */
  readonly bastion?: Input<RhelBastionArgs>;
  /** Log in to each new host before going on. Default: `true`. */
  readonly waitForSsh?: Input<boolean>;
  /** How many hosts are dialled at a time. Default: `8`. */
  readonly sshConcurrency?: Input<number>;
  /** Where the Ansible inventory is written. If unset: `.shiftyard/<stack>/rhel/inventory.yaml`. */
  readonly inventoryFile?: Input<string>;
  /** More variables for the inventory's hosts, such as `openshift_node_machineconfigpool`. */
  readonly inventoryVars?: Input<Readonly<Record<string, Input<string>>>>;
  /** A shell command that runs on each `up` while any host lacks a Node, with `ANSIBLE_INVENTORY` set. */
  readonly joinCommand?: Input<string>;
  /** How long each step may take. */
  readonly timeouts?: Input<RhelTimeoutsArgs>;
  /** Make Machines even for a RHEL or OpenShift release that cannot join them. Default: `false`. */
  readonly allowUnsupported?: Input<boolean>;
  /**
   * Let `up` and `destroy` delete a clone whose hosts are Nodes, or trade Nodes for hosts that have not
   * joined. Default: `false`.
   */
  readonly deleteJoined?: Input<boolean>;
  /** A variables file of the Ansible playbook, which fills what is not set here. */
  readonly ansibleVars?: Input<string>;
}

/** The image: give `rhel` or `id`. Changing it replaces no running host. */
export interface RhelAmiArgs {
  /** A minor release in quotes, such as "8.10". Its newest image is looked up once, and kept. */
  readonly rhel?: Input<string>;
  /** An AMI in the cluster's region. This needs no AWS access. */
  readonly id?: Input<string>;
  /** Only sources of this architecture are cloned. Default: `x86_64`. */
  readonly architecture?: Input<"x86_64" | "arm64">;
  /**
   * With `rhel`: pay by the hour, or bring your own subscription (Red Hat Cloud Access). Default:
   * `hourly`.
   */
  readonly billing?: Input<"hourly" | "byos">;
  /** With `rhel`: raise it to look the image up again. Default: `0`. */
  readonly generation?: Input<number>;
}

/** Which MachineSets to clone. If unset: every non-empty, on-demand AWS worker set that fits the AMI. */
export interface RhelSourcesArgs {
  /** Clone exactly these. The clone of a source that leaves this list is deleted. */
  readonly names?: Input<readonly Input<string>[]>;
  /** Clone the sets that match this label selector. Narrowing it deletes no clone. */
  readonly selector?: Input<string>;
  /** Never clone these, and delete their clones. */
  readonly exclude?: Input<readonly Input<string>[]>;
}

/**
 * How many Machines. If unset, a clone starts with its source's count, which `oc scale` may then
 * change.
 */
export interface RhelReplicasArgs {
  /** The count of every clone. */
  readonly perSet?: Input<number>;
  /** The count of all clones together, spread evenly over their zones. */
  readonly total?: Input<number>;
  /** The counts of single clones, by the name of their source. */
  readonly bySource?: Input<Readonly<Record<string, Input<number>>>>;
}

/** Changes to the source's root disk. */
export interface RhelRootDiskArgs {
  /** A worker needs 15 GB for /var alone. */
  readonly sizeGiB?: Input<number>;
  /** The EBS volume type, such as `gp3`. */
  readonly type?: Input<string>;
  /** Provisioned IOPS. */
  readonly iops?: Input<number>;
  /** Encrypts the disk with this key. */
  readonly kmsKeyArn?: Input<string>;
}

export interface RhelTaintArgs {
  /** The taint's key. */
  readonly key: Input<string>;
  /** The taint's value. */
  readonly value?: Input<string>;
  /** The taint's effect. */
  readonly effect: Input<"NoSchedule" | "PreferNoSchedule" | "NoExecute">;
}

/** The way to the hosts. If unset: the `ssh-bastion` Service. */
export interface RhelBastionArgs {
  /** False where the hosts can be reached directly, as over a VPN. Default: `true`. */
  readonly enabled?: Input<boolean>;
  /** Where the `ssh-bastion` Service is. If unset: `openshift-ssh-bastion`, else `test-ssh-bastion`. */
  readonly namespace?: Input<string>;
  /** A bastion outside the cluster, in place of the Service. */
  readonly host?: Input<string>;
  /** If unset: the Service's port, or 22. */
  readonly port?: Input<number>;
  /** The login on the bastion. Default: `core`. */
  readonly user?: Input<string>;
  /** The stock bastion takes the cluster's install key. If unset: the hosts' `identityFile`. */
  readonly identityFile?: Input<string>;
}

/** How long each step may take. */
export interface RhelTimeoutsArgs {
  /** For all Machines and the bastion to get their addresses. Default: `15`. */
  readonly machinesMinutes?: Input<number>;
  /** For all new hosts to take a login. Default: `10`. */
  readonly sshMinutes?: Input<number>;
  /** For `joinCommand`. Default: `90`. */
  readonly joinMinutes?: Input<number>;
}
