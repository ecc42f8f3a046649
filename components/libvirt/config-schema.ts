// Schemas of the values that both libvirt sections take.
import { z } from "zod";
import { text } from "../platform/config/values.ts";
import { sshHost, sshPort, sshUser } from "../platform/ssh/schema.ts";

export { seconds } from "../platform/config/values.ts";

export const libvirtName = z
  .string()
  .regex(/^\w[\w.+ -]{0,99}$/, "is not a usable name. Use letters, digits, dots, hyphens and underscores.");

export const libvirtUri = z
  .string()
  .regex(
    /^qemu(\+\w+)?:\/\/\S+$/,
    "is not a URI of libvirt's QEMU driver. Use qemu:///system or qemu+ssh://user@host/system.",
  )
  .describe("The hypervisor, such as `qemu:///system` or `qemu+ssh://root@host/system`.");

export const identityFile = text
  .optional()
  .describe("The private SSH key of the user `core`. If unset: the agent and ssh's default keys.");

export const hostname = z
  .string()
  .regex(
    /^(?=.{1,64}$)[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?)*$/,
    "is not a host name. Use up to 64 letters, digits, hyphens and dots.",
  );

export const mac = z
  .string()
  .regex(
    /^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$/,
    'is not a unicast MAC address. Write it like "52:54:00:00:fa:31".',
  );

export const timeZone = z
  .string()
  .refine(isTimeZone, "is not a time zone. Write it like Europe/Tallinn or UTC.");

export const domainType = z
  .enum(["kvm", "qemu"])
  .default("kvm")
  .describe("`qemu` emulates the CPU, which is too slow for a real installation.");

export const cpuMode = z
  .enum(["host-passthrough", "host-model", "maximum"])
  .optional()
  .describe("libvirt's CPU mode (`host-passthrough` if unset, or `maximum` under emulation).");

export const architecture = z.enum(["x86_64", "aarch64"]);
export const memoryGiB = z.number().min(0.25).max(16384);
export const vcpus = z.int().min(1).max(255);
export const diskGiB = z.int().min(1).max(65536);

export const imageFields = {
  stream: text.optional().describe("A file with the output of `openshift-install coreos print-stream-json`."),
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
};

export const STRAY_CHECKSUM = "sha256 goes only with url or file. Remove it.";

type Image = z.output<z.ZodObject<typeof imageFields>>;

export const imageChecks = [
  z.refine<Image>(({ url, sha256 }) => !url || sha256, "url needs sha256, the checksum of the download."),
  z.refine<Image>(({ stream, sha256 }) => !sha256 || !stream, STRAY_CHECKSUM),
  z.refine<Image>(
    ({ url }) => !/^\w+:\/\/[^/]*@/.test(url ?? ""),
    "url may not hold a login. Download the image and use file.",
  ),
];

export const jumpHost = z
  .strictObject({
    host: sshHost.describe("Its name or address."),
    port: sshPort.default(22).describe("Its SSH port."),
    user: sshUser.default("root").describe("The user to log in as."),
    identityFile: text
      .optional()
      .describe("That user's private key. If unset: the agent and ssh's default keys."),
  })
  .meta({ title: "BootstrapJumpHostArgs" });

export function checkCpuMode(
  config: { domainType: string; cpuMode?: string | undefined },
  section: string,
): string[] {
  return config.domainType === "qemu" && config.cpuMode === "host-passthrough"
    ? [`${section}.cpuMode: host-passthrough needs domainType kvm. Use maximum.`]
    : [];
}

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
