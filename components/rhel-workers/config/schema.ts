import { z } from "zod";
import {
  mapOf,
  minutes,
  objectName,
  overrideFields,
  reclaim,
  replicas,
  rootDisk,
  sources,
  taint,
} from "../../machine-api/schema.ts";
import { namespaceName, text } from "../../platform/config/values.ts";
import { sshHost, sshPort, sshUser } from "../../platform/ssh/schema.ts";

const variableName = z.string().regex(/^[A-Za-z_]\w*$/, "is not the name of an Ansible variable.");

export const amiId = z
  .string()
  .regex(/^ami-[0-9a-f]{8,17}$/, "is not an AMI id, such as ami-0123456789abcdef0.");

// YAML reads an unquoted 8.10 as 8.1, and a tool that rewrites the file may then quote that.
const release = z
  .string({
    error: ({ input }) =>
      typeof input === "number"
        ? 'is a number, in which 8.10 and 8.1 are the same. Put the release in quotes, as in "8.10".'
        : undefined,
  })
  .regex(/^\d+\.\d+(\.0)?$/, 'is not a minor release of RHEL. Write it as in "8.10".')
  .refine((value) => !/^\d+\.1$/.test(value), {
    error: ({ input }) =>
      `may be what YAML left of an unquoted ${String(input)}0. Write "${String(input)}0", or "${String(input)}.0" if you mean that release.`,
  });

const ami = z
  .strictObject({
    rhel: release
      .optional()
      .describe('A minor release in quotes, such as "8.10". Its newest image is looked up once, and kept.'),
    id: amiId.optional().describe("An AMI in the cluster's region. This needs no AWS access."),
    architecture: z
      .enum(["x86_64", "arm64"])
      .default("x86_64")
      .describe("Only sources of this architecture are cloned."),
    billing: z
      .enum(["hourly", "byos"])
      .default("hourly")
      .describe("With `rhel`: pay by the hour, or bring your own subscription (Red Hat Cloud Access)."),
    generation: z.int().min(0).default(0).describe("With `rhel`: raise it to look the image up again."),
  })
  .refine(({ rhel, id }) => !(rhel && id), "has both rhel and id. Keep one.")
  .meta({ title: "RhelAmiArgs" });

const bastion = z
  .strictObject({
    enabled: z
      .boolean()
      .default(true)
      .describe("False where the hosts can be reached directly, as over a VPN."),
    namespace: namespaceName
      .optional()
      .describe(
        "Where the `ssh-bastion` Service is. If unset: `openshift-ssh-bastion`, else `test-ssh-bastion`.",
      ),
    host: sshHost.optional().describe("A bastion outside the cluster, in place of the Service."),
    port: sshPort.optional().describe("If unset: the Service's port, or 22."),
    user: sshUser.default("core").describe("The login on the bastion."),
    identityFile: text
      .optional()
      .describe("The stock bastion takes the cluster's install key. If unset: the hosts' `identityFile`."),
  })
  .refine(({ namespace, host }) => !(namespace && host), "has both namespace and host. Keep one.")
  .meta({ title: "RhelBastionArgs" });

const timeouts = z
  .strictObject({
    machinesMinutes: minutes.default(15).describe("For all Machines and the bastion to get their addresses."),
    sshMinutes: minutes.default(10).describe("For all new hosts to take a login."),
    joinMinutes: minutes.default(90).describe("For `joinCommand`."),
  })
  .meta({ title: "RhelTimeoutsArgs" });

export const rhelWorkersSchema = z
  .strictObject({
    ami: ami.prefault({}).describe("The image: give `rhel` or `id`. Changing it replaces no running host."),
    keyName: text.optional().describe("An EC2 key pair that exists. Give this or `publicKeyFile`."),
    publicKeyFile: text
      .optional()
      .describe("A public key to create the key pair from. A new key replaces the key pair."),
    identityFile: text
      .optional()
      .describe("The key pair's private key. If unset: the SSH agent and ssh's default keys."),
    user: sshUser.default("ec2-user").describe("The login on the hosts."),
    sources: sources
      .meta({ title: "RhelSourcesArgs" })
      .prefault({})
      .describe(
        "Which MachineSets to clone. If unset: every non-empty, on-demand AWS worker set that fits the AMI.",
      ),
    suffix: z
      .string()
      .regex(/^[a-z0-9]([a-z0-9-]{0,18}[a-z0-9])?$/, "is not a suffix. Use up to 20 of a-z, 0-9 and hyphens.")
      .default("rhel")
      .describe("A clone is named `<source>-<suffix>`. Existing clones keep their names."),
    adopt: z.boolean().default(false).describe("Take over the clones that the Ansible playbook made."),
    reclaim,
    replicas: replicas
      .meta({ title: "RhelReplicasArgs" })
      .prefault({})
      .describe(
        "How many Machines. If unset, a clone starts with its source's count, which `oc scale` may then change.",
      ),
    ...overrideFields,
    rootDisk: rootDisk
      .meta({ title: "RhelRootDiskArgs" })
      .prefault({})
      .describe("Changes to the source's root disk."),
    taints: z
      .array(taint.meta({ title: "RhelTaintArgs" }))
      .default([])
      .describe("Node taints besides the source's."),
    userDataSecret: objectName
      .optional()
      .describe("A Secret in `openshift-machine-api` with cloud-init data under `userData`."),
    bastion: bastion.prefault({}).describe("The way to the hosts. If unset: the `ssh-bastion` Service."),
    waitForSsh: z.boolean().default(true).describe("Log in to each new host before going on."),
    // sshd starts to drop connections when 10 are logging in.
    sshConcurrency: z.int().min(1).max(256).default(8).describe("How many hosts are dialled at a time."),
    inventoryFile: text
      .optional()
      .describe(
        "Where the Ansible inventory is written. If unset: `.shiftyard/<stack>/rhel/inventory.yaml`.",
      ),
    inventoryVars: mapOf(variableName, z.string())
      .default({})
      .describe("More variables for the inventory's hosts, such as `openshift_node_machineconfigpool`."),
    joinCommand: text
      .optional()
      .describe(
        "A shell command that runs on each `up` while any host lacks a Node, with `ANSIBLE_INVENTORY` set.",
      ),
    timeouts: timeouts.prefault({}).describe("How long each step may take."),
    allowUnsupported: z
      .boolean()
      .default(false)
      .describe("Make Machines even for a RHEL or OpenShift release that cannot join them."),
    deleteJoined: z
      .boolean()
      .default(false)
      .describe(
        "Let `up` and `destroy` delete a clone whose hosts are Nodes, or trade Nodes for hosts that have not joined.",
      ),
    ansibleVars: text
      .optional()
      .describe("A variables file of the Ansible playbook, which fills what is not set here."),
  })
  .refine(
    ({ keyName, publicKeyFile }) => !(keyName && publicKeyFile),
    "has both keyName and publicKeyFile. Keep one.",
  )
  .describe("Clones AWS MachineSets onto a RHEL AMI, and hands their hosts over to Ansible.")
  .meta({ title: "RhelWorkersArgs" });
