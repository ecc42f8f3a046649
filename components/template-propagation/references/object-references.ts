// The fields in which a VM names an object that must exist.
import type { Json } from "../../platform/json.ts";
import { shapeOf } from "../merge/model/model.ts";
import { getAt, leaves, type Path } from "../merge/model/tree.ts";
import type { KindName } from "./kinds.ts";

export interface ObjectReference {
  kind: KindName;
  namespace: string;
  name: string;
}

const FIELDS: [RegExp, KindName][] = [
  [
    /^volumes\[\]\.source\.(secret\.secretName|sysprep\.secret\.name|containerDisk\.imagePullSecret)$/,
    "Secret",
  ],
  [/^volumes\[\]\.source\.cloudInit\w+\.(secretRef|networkDataSecretRef)\.name$/, "Secret"],
  [/^accessCredentials\[\]\.\w+\.source\.secret\.secretName$/, "Secret"],
  [/^domain\.firmware\.kernelBoot\.container\.imagePullSecret$/, "Secret"],
  [/^spec\.dataVolumeTemplates\[\]\.spec\.source\.\w+\.(secretRef|secretExtraHeaders\[\])$/, "Secret"],
  [/^spec\.dataVolumeTemplates\[\]\.spec\.source\.\w+\.certConfigMap$/, "ConfigMap"],
  [/^volumes\[\]\.source\.(sysprep\.)?configMap\.name$/, "ConfigMap"],
  [/^(volumes\[\]\.source\.serviceAccount\.)?serviceAccountName$/, "ServiceAccount"],
  [/^(volumes\[\]\.source\..+|utilityVolumes\[\])\.claimName$/, "PersistentVolumeClaim"],
  [/^volumes\[\]\.source\.dataVolume\.name$/, "DataVolume"],
  [/^networks\[\]\.source\.multus\.networkName$/, "NetworkAttachmentDefinition"],
  [/^resourceClaims\[\]\.resourceClaimName$/, "ResourceClaim"],
  [/^resourceClaims\[\]\.resourceClaimTemplateName$/, "ResourceClaimTemplate"],
];

/** What the value at a path of the merge's model needs, in a VM of that namespace. */
export function objectReferences(value: Json | undefined, at: Path, namespace: string): ObjectReference[] {
  return [...leaves(value, at)].flatMap(([path, name]) => {
    if (typeof name !== "string" || name === "") return [];
    const shape = shapeOf(path).replace(/\.\d+\b/g, "[]");
    const kind = FIELDS.find(([pattern]) => pattern.test(shape))?.[1];
    if (!kind || getAt(value, [...path.slice(at.length, -1), "optional"]) === true) return [];
    // Only a network may be in another namespace, as `namespace/name`.
    const [, elsewhere, rest] = /^([a-z0-9-]+)\/(.+)$/.exec(name) ?? [];
    return kind === "NetworkAttachmentDefinition" && elsewhere && rest
      ? [{ kind, namespace: elsewhere, name: rest }]
      : [{ kind, namespace, name }];
  });
}
