// The CoreOS image of a pool's set. Shiftyard chooses it once, and the machine-config operator may then rewrite it.
import { z } from "zod";
import { parseJson } from "../../platform/json.ts";
import { type Clone, regionOf } from "../../machine-api/clones/clone.ts";
import { type Architecture, architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { type AwsConfig, awsOf, type MachineSet } from "../../machine-api/objects.ts";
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

export interface Image extends Pick<Clone, "amiId" | "keepsImage"> {
  /** In place of an id: the filters or the ARN by which the Machine API finds the AMI. */
  amiQuery?: AwsConfig["ami"];
}

/** The first of the config's image, the set's own, its source's and the release's that is for this architecture. */
export function chooseImage(
  clone: Pick<Clone, "live" | "record"> & { source: MachineSet | undefined },
  configured: AwsConfig["ami"],
  architecture: Architecture,
  release: ReleaseImages | undefined,
): Image {
  const imageOf = (set: MachineSet | undefined) => {
    const { instanceType = "", ami } = (set && awsOf(set)) ?? {};
    const isNamed = ami && Object.values(ami).some(Boolean);
    return isNamed && architectureOfType(instanceType) === architecture ? ami : undefined;
  };
  const own = imageOf(clone.live);
  const ami = configured ?? own ?? imageOf(clone.source);
  if (ami && !ami.id) return { amiId: undefined, amiQuery: ami };
  const released = release?.[STREAM_ARCHITECTURES[architecture]]?.images?.aws?.regions[regionOf(clone) ?? ""];
  return { amiId: ami?.id ?? released?.image, keepsImage: own !== undefined && !configured };
}
