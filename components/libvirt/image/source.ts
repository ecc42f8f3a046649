import { z } from "zod";
import { ShiftyardError } from "../../platform/errors.ts";
import { oneLine } from "../../platform/text.ts";
import { readDocuments } from "../../platform/yaml.ts";
import { checksumOf, type ImageSource } from "./read.ts";

const sha256 = z
  .string()
  .regex(/^[0-9a-f]{64}$/i)
  .toLowerCase();
const artifact = z.object({
  disk: z.object({
    location: z.url({ protocol: /^https?$/ }),
    sha256,
    "uncompressed-sha256": sha256.optional(),
  }),
});
const streamSchema = z.object({
  architectures: z.record(
    z.string(),
    z.object({
      artifacts: z
        .object({ qemu: z.object({ formats: z.record(z.string(), z.unknown()) }).optional() })
        .optional(),
    }),
  ),
});

/** An `image` section of the config. With none of `stream`, `url` and `file`, the VM boots from the network. */
export interface ImageConfig {
  stream?: string | undefined;
  url?: string | undefined;
  file?: string | undefined;
  sha256?: string | undefined;
}

/** Where the configured image comes from, and its checksum. Undefined for a network boot. */
export async function resolveImage(
  image: ImageConfig,
  architecture: string,
  place: string,
): Promise<ImageSource | undefined> {
  const { stream, url, file } = image;
  const given = image.sha256?.toLowerCase();
  if (stream) {
    const key = `${place}.stream`;
    return imageInStream(readDocuments(stream, key)[0], architecture, `${key}: ${stream}`);
  }
  if (file) return { file, sha256: given ?? (await checksumOf(file, place)) };
  return url && given ? { url, sha256: given } : undefined;
}

export function imageInStream(metadata: unknown, architecture: string, source: string): ImageSource {
  const fix = "Save the output of `openshift-install coreos print-stream-json`.";
  const { architectures } = streamSchema.safeParse(metadata).data ?? {};
  if (!architectures) throw new ShiftyardError(`${source} is not CoreOS stream metadata. ${fix}`);
  // Other platforms have qcow2 images too, but those do not read Ignition from fw_cfg.
  const formatsOf = (name: string) => architectures[name]?.artifacts?.qemu?.formats;
  const format = ["qcow2.gz", "qcow2.xz", "qcow2"].find((name) => formatsOf(architecture)?.[name]);
  if (!format) {
    const others = oneLine(Object.keys(architectures).filter(formatsOf).join(", "));
    throw new ShiftyardError(
      `${source} has no qemu image for ${architecture}. It has one for: ${others || "none"}.`,
    );
  }
  const { disk } = artifact.safeParse(formatsOf(architecture)?.[format]).data ?? {};
  if (!disk)
    throw new ShiftyardError(
      `${source}: its ${format} for ${architecture} lacks a location or sha256. ${fix}`,
    );
  return { url: disk.location, sha256: disk.sha256, unpackedSha256: disk["uncompressed-sha256"] };
}
