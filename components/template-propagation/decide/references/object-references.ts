// The fields in which a VM names an object that must exist.
import type { Json } from "../../../platform/json.ts";
import { shapeOf } from "../../vm/model/model.ts";
import { getAt, leaves, type Path } from "../../vm/model/tree.ts";
import type { KindName } from "../../vm/other-objects.ts";

export interface ObjectReference {
  kind: KindName;
  namespace: string;
  name: string;
}

const NAMESPACE = /^[a-z0-9-]+$/;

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
  [/^spec\.dataVolumeTemplates\[\]\.spec\.source\.pvc\.name$/, "PersistentVolumeClaim"],
  [/^spec\.dataVolumeTemplates\[\]\.spec\.source\.snapshot\.name$/, "VolumeSnapshot"],
  [/^spec\.dataVolumeTemplates\[\]\.spec\.sourceRef\.name$/, "DataSource"],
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
    const beside = (key: string) => getAt(value, [...path.slice(at.length, -1), key]);
    if (!kind || beside("optional") === true) return [];
    // A network in another namespace is written `namespace/name`. A clone's source has a field for it.
    const [, elsewhere, rest] = /^([a-z0-9-]+)\/(.+)$/.exec(name) ?? [];
    if (kind === "NetworkAttachmentDefinition" && elsewhere && rest)
      return [{ kind, namespace: elsewhere, name: rest }];
    const given = beside("namespace");
    return [
      { kind, namespace: typeof given === "string" && NAMESPACE.test(given) ? given : namespace, name },
    ];
  });
}
