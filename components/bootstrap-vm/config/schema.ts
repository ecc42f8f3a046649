import { isIP } from "node:net";
import { z } from "zod";
import * as vm from "../../libvirt/config-schema.ts";
import { text } from "../../platform/config/values.ts";

const REBUILDS = "A change rebuilds the VM.";
const NEXT_START = "A change takes effect at the VM's next start.";

const address = z
  .string()
  .refine(
    (value) => isIP(value) > 0 && !value.includes("%"),
    "is not an IP address. Write it like 192.168.126.31.",
  );

const image = z
  .strictObject({
    ...vm.imageFields,
    networkBoot: z.boolean().optional().describe("A blank disk, so that the VM boots from your PXE server."),
  })
  .refine(
    ({ stream, url, file, networkBoot }) => [stream, url, file, networkBoot].filter(Boolean).length === 1,
    "set exactly one of stream, url, file and networkBoot.",
  )
  .refine(({ networkBoot, sha256 }) => !sha256 || !networkBoot, vm.STRAY_CHECKSUM)
  .check(...vm.imageChecks)
  .meta({ title: "BootstrapImageArgs" });

const network = z
  .strictObject({
    bridge: vm.libvirtName.optional().describe("A bridge on the hypervisor."),
    name: vm.libvirtName.optional().describe("A libvirt network."),
  })
  .refine(({ bridge, name }) => Boolean(bridge) !== Boolean(name), "set exactly one of bridge and name.")
  .meta({ title: "BootstrapNetworkArgs" });

const readiness = z
  .strictObject({
    stage: z
      .string()
      .regex(
        /^(?!.*\.done$)\w[\w.-]*$/,
        "is not a stage. Write it like mco-bootstrap, with no path and no .done.",
      )
      .default("mco-bootstrap")
      .describe("The marker `/opt/openshift/<stage>.done` to wait for."),
    sshTimeoutSeconds: vm.seconds.default(600).describe("How long the first SSH login may take."),
    stageTimeoutSeconds: vm.seconds
      .default(1800)
      .describe("How long the stage may take after that login. It also bounds each of `commands`."),
    commands: z
      .array(text)
      .default([])
      .describe("Shell commands that run in turn as `core` after the stage, once for each build."),
  })
  .meta({ title: "BootstrapReadinessArgs" });

export const bootstrapVmSchema = z
  .strictObject({
    libvirtUri: vm.libvirtUri,
    name: vm.libvirtName
      .optional()
      .describe(`The libvirt domain's name (\`<stack>-bootstrap\` if unset). ${REBUILDS}`),
    pool: vm.libvirtName
      .default("default")
      .describe(`A storage pool that keeps its volumes as files. ${REBUILDS}`),
    image: image.describe(
      "What the VM boots: a qcow2 (plain, gzip or xz), or PXE. A new checksum rebuilds the VM.",
    ),
    ignitionFile: text
      .optional()
      .describe(
        "The installer's `bootstrap.ign`, optional only with `networkBoot`. New content rebuilds the VM.",
      ),
    identityFile: vm.identityFile,
    network: network.default({ name: "default" }).describe(`Where the VM's interface plugs in. ${REBUILDS}`),
    hostname: vm.hostname
      .optional()
      .describe(`The guest's host name, and where it is reached if \`ipAddress\` is unset. ${REBUILDS}`),
    mac: vm.mac
      .optional()
      .describe(`The interface's MAC address (one that is fixed for the stack, if unset). ${REBUILDS}`),
    ipAddress: address
      .optional()
      .describe(
        `Static with \`netmask\`, else expected from DHCP. A libvirt network reserves it. ${REBUILDS}`,
      ),
    netmask: z
      .union([text, z.number()], "is not a mask or a prefix length. Write it like 255.255.255.0 or 24.")
      .optional()
      .describe(`A mask or a prefix length. Makes \`ipAddress\` static. ${REBUILDS}`),
    gateway: address.optional().describe(`The default route of a static address. ${REBUILDS}`),
    dns: z
      .union([address, z.array(address)], "is not an IP address or a list of them.")
      .optional()
      .describe(`The name server or servers of a static address. ${REBUILDS}`),
    timeZone: vm.timeZone.optional().describe(`The guest's time zone (UTC if unset). ${REBUILDS}`),
    memoryGiB: vm.memoryGiB.default(16).describe(`The VM's memory. ${NEXT_START}`),
    vcpus: vm.vcpus.default(4).describe(`The VM's CPUs. ${NEXT_START}`),
    diskGiB: vm.diskGiB.default(100).describe(`The size of the thin disk. ${REBUILDS}`),
    architecture: vm.architecture
      .optional()
      .describe(`The guest's architecture (the hypervisor's own if unset). ${REBUILDS}`),
    domainType: vm.domainType,
    cpuMode: vm.cpuMode,
    jumpHost: vm.jumpHost
      .optional()
      .describe("An SSH server to go through, for a guest on a private network."),
    readiness: readiness.prefault({}).describe("What to wait for before masters may start."),
    ansibleVars: text
      .optional()
      .describe("A variables file of the playbook, which fills in what is not set here."),
    generation: z.int().min(0).default(1).describe("Change it to rebuild the VM from the same input."),
    retired: z.boolean().default(false).describe("Removes the VM, once the installation no longer needs it."),
    force: z
      .boolean()
      .default(false)
      .describe("Rebuilds, retires or destroys the VM even if the cluster may still need it."),
  })
  .describe("The installer's bootstrap VM, on libvirt.")
  .meta({ title: "BootstrapVmArgs" });
