import type { CloneSettings } from "../../machine-api/clones/manifest.ts";
import { withOverrides } from "../../machine-api/clones/overrides.ts";
import type { Spec } from "../config/resolve.ts";
import { type Image, imageAnnotations, RHEL_ROOT_DEVICE } from "./image.ts";

/** What turns a source into a RHEL clone. */
export function cloneSettings(spec: Spec, owner: string, image: Image, keyName: unknown): CloneSettings {
  const overrides = { ...spec, rootDeviceName: RHEL_ROOT_DEVICE };
  return {
    owner,
    templateOf: (source) => withOverrides(source, overrides),
    amiId: image.id,
    keyName,
    annotations: imageAnnotations(image),
  };
}
