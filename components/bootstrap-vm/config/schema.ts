import { isIP } from "node:net";
import { z } from "zod";
import { text } from "../../platform/config/values.ts";
import { sshHost, sshPort, sshUser } from "../../platform/ssh/schema.ts";

const REBUILDS = "A change rebuilds the VM.";
const NEXT_START = "A change takes effect at the VM's next start.";
const WEEK = 7 * 24 * 3600;

const address = z
  .string()
  .refine(
    (value) => isIP(value) > 0 && !value.includes("%"),
    "is not an IP address. Write it like 192.0.2.31.",
  );

const libvirtName = z
  .string()
  .regex(/^\w[\w.+ -]{0,99}$/, "is not a usable name. Use letters, digits, dots, hyphens and underscores.");

const seconds = z.number().positive().max(WEEK);

const image = z
  .strictObject({
    stream: text
      .optional()
      .describe("A file with the output of `openshift-install coreos print-stream-json`."),
    url: z
      .url({ protocol: /^https?$/, error: "is not an HTTP or HTTPS address. For a path, use image.file." })
      .optional()
      .describe("The address of an image. Needs `sha256`."),
    file: text.optional().describe("An image on the machine that runs Pulumi."),
    sha256: z
      .string()
      .regex(/^[0-9a-fA-F]{64}$/, "is not a SHA-256 checksum. Use the 64 digits that sha256sum prints.")
      .optional()
      .describe("The checksum of `url` or `file`, before unpacking. Spares each run from reading `file`."),
    networkBoot: z.boolean().optional().describe("A blank disk, so that the VM boots from your PXE server."),
  })
  .refine(
    ({ stream, url, file, networkBoot }) => [stream, url, file, networkBoot].filter(Boolean).length === 1,
    "set exactly one of stream, url, file and networkBoot.",
  )
  .refine(({ url, sha256 }) => !url || sha256, "url needs sha256, the checksum of the download.")
  .refine(
    ({ stream, networkBoot, sha256 }) => !sha256 || !(stream || networkBoot),
    "sha256 goes only with url or file. Remove it.",
  )
  .refine(
    ({ url }) => !/^\w+:\/\/[^/]*@/.test(url ?? ""),
    "url may not hold a login. Download the image and use file.",
  )
  .meta({ title: "BootstrapImageArgs" });

const network = z
  .strictObject({
    bridge: libvirtName.optional().describe("A bridge on the hypervisor."),
    name: libvirtName.optional().describe("A libvirt network."),
  })
  .refine(({ bridge, name }) => Boolean(bridge) !== Boolean(name), "set exactly one of bridge and name.")
  .meta({ title: "BootstrapNetworkArgs" });

const jumpHost = z
  .strictObject({
    host: sshHost.describe("Its name or address."),
    port: sshPort.default(22).describe("Its SSH port."),
    user: sshUser.default("root").describe("The user to log in as."),
    identityFile: text
      .optional()
      .describe("That user's private key. If unset: the agent and ssh's default keys."),
  })
  .meta({ title: "BootstrapJumpHostArgs" });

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
    sshTimeoutSeconds: seconds.default(600).describe("How long the first SSH login may take."),
    stageTimeoutSeconds: seconds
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
    libvirtUri: z
      .string()
      .regex(
        /^qemu(\+\w+)?:\/\/\S+$/,
        "is not a URI of libvirt's QEMU driver. Use qemu:///system or qemu+ssh://user@host/system.",
      )
      .describe("The hypervisor, such as `qemu:///system` or `qemu+ssh://root@host/system`."),
    name: libvirtName
      .optional()
      .describe(`The libvirt domain's name (\`<stack>-bootstrap\` if unset). ${REBUILDS}`),
    pool: libvirtName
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
    identityFile: text
      .optional()
      .describe("The private SSH key of the user `core`. If unset: the agent and ssh's default keys."),
    network: network.default({ name: "default" }).describe(`Where the VM's interface plugs in. ${REBUILDS}`),
    hostname: z
      .string()
      .regex(
        /^(?=.{1,64}$)[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?)*$/,
        "is not a host name. Use up to 64 letters, digits, hyphens and dots.",
      )
      .optional()
      .describe(`The guest's host name, and where it is reached if \`ipAddress\` is unset. ${REBUILDS}`),
    mac: z
      .string()
      .regex(
        /^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$/,
        'is not a unicast MAC address. Write it like "52:54:00:00:fa:31".',
      )
      .optional()
      .describe(`The interface's MAC address (one that is fixed for the stack, if unset). ${REBUILDS}`),
    ipAddress: address
      .optional()
      .describe(
        `Static with \`netmask\`, else expected from DHCP. A libvirt network reserves it. ${REBUILDS}`,
      ),
    netmask: z
      .union([z.string(), z.number()], "is not a mask or a prefix length. Write it like 255.255.255.0 or 24.")
      .optional()
      .describe(`A mask or a prefix length. Makes \`ipAddress\` static. ${REBUILDS}`),
    gateway: address.optional().describe(`The default route of a static address. ${REBUILDS}`),
    dns: z
      .union([address, z.array(address)], "is not an IP address or a list of them.")
      .optional()
      .describe(`The name server or servers of a static address. ${REBUILDS}`),
    timeZone: z
      .string()
      .refine(isTimeZone, "is not a time zone. Write it like Europe/Tallinn or UTC.")
      .optional()
      .describe(`The guest's time zone (UTC if unset). ${REBUILDS}`),
    memoryGiB: z.number().min(0.25).max(16384).default(16).describe(`The VM's memory. ${NEXT_START}`),
    vcpus: z.int().min(1).max(255).default(4).describe(`The VM's CPUs. ${NEXT_START}`),
    diskGiB: z.int().min(1).max(65536).default(100).describe(`The size of the thin disk. ${REBUILDS}`),
    architecture: z
      .enum(["x86_64", "aarch64"])
      .optional()
      .describe(`The guest's architecture (the hypervisor's own if unset). ${REBUILDS}`),
    domainType: z
      .enum(["kvm", "qemu"])
      .default("kvm")
      .describe("`qemu` emulates the CPU, which is too slow for a real installation."),
    cpuMode: z
      .enum(["host-passthrough", "host-model", "maximum"])
      .optional()
      .describe("libvirt's CPU mode (`host-passthrough` if unset, or `maximum` under emulation)."),
    jumpHost: jumpHost.optional().describe("An SSH server to go through, for a guest on a private network."),
    readiness: readiness.prefault({}).describe("What to wait for before masters may start."),
    ansibleVars: text
      .optional()
      .describe("A variables file of the playbook, which fills in what is not set here."),
    generation: z.int().min(0).default(1).describe("Change it to rebuild the VM from the same input."),
    retired: z.boolean().default(false).describe("Removes the VM, once the installation no longer needs it."),
    force: z
      .boolean()
      .default(false)
      .describe("Rebuilds or retires the VM even if the cluster may still need it."),
  })
  .describe("The installer's bootstrap VM, on libvirt.")
  .meta({ title: "BootstrapVmArgs" });

// The name becomes a path in the guest, so its case matters, although Intl forgives it.
function isTimeZone(name: string): boolean {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    const miscased = timeZone !== name && timeZone.toLowerCase() === name.toLowerCase();
    return !miscased && /^[A-Z][\w+-]*(\/[A-Z][\w+-]*)*$/.test(name);
  } catch {
    return false;
  }
}
