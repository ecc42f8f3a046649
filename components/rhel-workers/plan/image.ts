// The RHEL image, and how a clone remembers the one that was looked up for it.
import { z } from "zod";
import { decodeAnnotation, encodeAnnotation } from "../../machine-api/annotations.ts";
import type { Clone } from "../../machine-api/clone.ts";

export const RHEL_ROOT_DEVICE = "/dev/sda1";

const IMAGE_ANNOTATION = "shiftyard/image";

const pinSchema = z.object({ request: z.string(), id: z.string(), name: z.string() });

/** The image that a look-up found, and what was asked for. */
export type ImagePin = z.infer<typeof pinSchema>;

/** An AMI that the config names, or one that was looked up. */
export type Image = { id: string } | ImagePin;

/** The image that an earlier look-up found for the same request. */
export function pinnedImage(clones: readonly Clone[], request: string): ImagePin | undefined {
  return clones
    .map(({ live }) => live && decodeAnnotation(live, IMAGE_ANNOTATION, pinSchema))
    .find((pin) => pin?.request === request);
}

export function imageAnnotations(image: Image): Record<string, string> {
  return "request" in image ? { [IMAGE_ANNOTATION]: encodeAnnotation(image) } : {};
}
