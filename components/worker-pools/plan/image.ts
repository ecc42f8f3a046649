// The CoreOS image of a pool's set. Shiftyard chooses it once, and the machine-config operator may then rewrite it.
import { z } from "zod";
import { parseJson } from "../../platform/json.ts";
import { type Clone, regionOf } from "../../machine-api/clones/clone.ts";
import { type Architecture, architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { awsOf, type MachineSet } from "../../machine-api/objects.ts";
import { ifAllowed } from "../../machine-api/read.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind } from "../../platform/kube/objects.ts";

export const BOOT_IMAGES = { namespace: "openshift-machine-config-operator", name: "coreos-bootimages" };

const CONFIG_MAPS: Kind = { apiVersion: "v1", plural: "configmaps" };
const STREAM_ARCHITECTURES = { x86_64: "x86_64", arm64: "aarch64" };

const awsImages = z.object({ regions: z.record(z.string(), z.object({ image: z.string() })) });
const streamSchema = z.object({
  architectures: z.record(
    z.string(),
    z.object({ images: z.object({ aws: awsImages.optional() }).optional() }),
  ),
});
const configMapSchema = z.object({
  data: z.object({ stream: z.string().transform(parseJson).pipe(streamSchema) }),
});

export type ReleaseImages = z.infer<typeof streamSchema>["architectures"];

/** The AMIs of the cluster's release. Undefined if they cannot be read. */
export async function readReleaseImages(api: KubeApi): Promise<ReleaseImages | undefined> {
  const configMap = await ifAllowed(api.get(CONFIG_MAPS, BOOT_IMAGES));
  return configMapSchema.safeParse(configMap).data?.data.stream.architectures;
}

/** The first of the set's own image, its source's and the release's that is for this architecture. */
export function chooseImage(
  clone: Pick<Clone, "live" | "record">,
  source: MachineSet | undefined,
  architecture: Architecture,
  release: ReleaseImages | undefined,
): Pick<Clone, "amiId" | "keepsImage"> {
  const imageOf = (set: MachineSet | undefined) => {
    const aws = set && awsOf(set);
    return architectureOfType(aws?.instanceType ?? "") === architecture ? aws?.ami?.id : undefined;
  };
  const own = imageOf(clone.live);
  const released = release?.[STREAM_ARCHITECTURES[architecture]]?.images?.aws?.regions[regionOf(clone) ?? ""];
  return { amiId: own ?? imageOf(source) ?? released?.image, keepsImage: own !== undefined };
}
