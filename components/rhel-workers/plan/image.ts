// The RHEL image, and how a clone remembers the one that was looked up for it.
import { z } from "zod";
import { decodeAnnotation, encodeAnnotation } from "../../machine-api/clones/annotations.ts";
import type { Clone } from "../../machine-api/clones/clone.ts";
import type { Spec } from "../config/resolve.ts";

export const RHEL_ROOT_DEVICE = "/dev/sda1";

const IMAGE_ANNOTATION = "shiftyard/image";

const pinSchema = z.object({ request: z.string(), id: z.string(), name: z.string() });

/** The image that a look-up found, and what was asked for. */
export type ImagePin = z.infer<typeof pinSchema>;

/** An AMI that the config names, or one that was looked up. */
export type Image = { id: string } | ImagePin;

/** The release that `ami.rhel` names, and all that a look-up depends on as one text. */
export function imageRequest({ ami }: Spec): { release: string; request: string } {
  const release = (ami.rhel ?? "").split(".").slice(0, 2).join(".");
  return { release, request: [release, ami.architecture, ami.billing, ami.generation].join("/") };
}

/** The configured AMI, or the one that an earlier look-up found for the same request. */
export function knownImage(spec: Spec, clones: readonly Pick<Clone, "live">[]): Image | undefined {
  if (spec.ami.id) return { id: spec.ami.id };
  const { request } = imageRequest(spec);
  return clones
    .map(({ live }) => live && decodeAnnotation(live, IMAGE_ANNOTATION, pinSchema))
    .find((pin) => pin?.request === request);
}

export function imageAnnotations(image: Image): Record<string, string> {
  return "request" in image ? { [IMAGE_ANNOTATION]: encodeAnnotation(image) } : {};
}
