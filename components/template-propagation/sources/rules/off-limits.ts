// What no rule changes. This holds for the config, and for what a VM's record claims that a rule has replaced.
import type { Json } from "../../../platform/json.ts";
import { SECRET_FIELDS } from "../../vm/masking.ts";
import { isKeyedList, shapeOf } from "../../vm/model/model.ts";
import { leaves, type Path } from "../../vm/model/tree.ts";
import { LINK_KEYS } from "../templates/links.ts";
import { IDENTITY } from "../templates/merge/never-apply.ts";

const BY_SHAPE: [RegExp, string][] = [
  [IDENTITY, "it identifies the VM"],
  [/^(spec\.)?(running|runStrategy)$/, "Shiftyard never starts or stops a VM"],
  [
    /^(volumes|spec\.dataVolumeTemplates|utilityVolumes)\b|^domain\.devices\.(disks|filesystems)(\[\])?$/,
    "a rule neither adds, replaces nor removes a disk",
  ],
  [
    /^spec\.(instancetype|preference)\.revisionName$/,
    "revisions are moved by templatePropagation.instancetypes",
  ],
  [/^[^[]*\[\]\.name$/, "it identifies the entry"],
  [
    /^tolerations\[\]\.(key|effect)$|^topologySpreadConstraints\[\]\.(topologyKey|whenUnsatisfiable)$/,
    "it identifies the entry; remove that, and add another",
  ],
  [
    /^(spec\.template\.)?metadata\.(?!(labels|annotations)(\.|$))/,
    "of metadata, a rule changes only labels and annotations",
  ],
  [/^metadata\.(labels|annotations)\.shiftyard\//, "it belongs to Shiftyard and the VM's owner"],
];

/** Why a rule may not give this path this value, or remove it, if so. */
export function whyOffLimits(path: Path, value: Json | undefined): string | undefined {
  const paths = [path, ...[...leaves(value, path)].map(([leaf]) => leaf)];
  if (paths.some((each) => each.some((key) => SECRET_FIELDS.has(key)))) return "it may hold a secret";
  if (path[0] !== "spec" && path[0] !== "metadata") return "it is no part of a VM's spec or metadata";
  if (path[0] === "metadata" && LINK_KEYS.includes(path[2] ?? ""))
    return "it ties the VM to its Template; use templatePropagation.links";
  const shape = shapeOf(path);
  return BY_SHAPE.find(([pattern]) => pattern.test(shape))?.[1];
}

/** Whether all that a container holds may be removed. Any other may hold what no rule changes. */
export function mayBeEmptied(path: Path): boolean {
  return isKeyedList(path) || /^(nodeSelector|domain\.(cpu|memory|features|resources))\b/.test(shapeOf(path));
}
