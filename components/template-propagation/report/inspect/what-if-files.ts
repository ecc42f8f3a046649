// What the files of `--what-if` hold.
import { ShiftyardError } from "../../../platform/errors.ts";
import type { Json } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import {
  bundlesIn,
  isTemplate,
  objectsInFile,
  type Template,
  templatesIn,
} from "../../config/template-documents.ts";
import { objectKey } from "../../kubevirt/instancetypes/kinds.ts";
import { child, getAt } from "../../vm/model/tree.ts";
import { type InstancetypeDocument, parseInstancetype } from "./supposed-instancetypes.ts";

export const PLACE = "--what-if";

export interface WhatIfFiles {
  templates: Template[];
  instancetypes: InstancetypeDocument[];
  /** The kind and name of each other document. */
  others: string[];
}

export function readWhatIfFiles(paths: readonly string[]): WhatIfFiles {
  const found: WhatIfFiles = { templates: [], instancetypes: [], others: [] };
  for (const path of paths) {
    const before = found.templates.length + found.instancetypes.length;
    for (const file of bundlesIn(path, PLACE) ?? [path]) readInto(found, file);
    if (found.templates.length + found.instancetypes.length === before)
      throw new ShiftyardError(`${PLACE}: ${path} holds no Template, instancetype or preference.`);
  }
  const byKey = Map.groupBy(found.instancetypes, ({ kind, metadata }) => objectKey(kind, metadata));
  for (const [key, same] of byKey)
    if (same.length > 1) throw new ShiftyardError(`${PLACE}: ${oneLine(key)} is defined twice. Keep one.`);
  return found;
}

function readInto(found: WhatIfFiles, file: string): void {
  const objects = objectsInFile(file, PLACE);
  found.templates.push(...templatesIn(file, PLACE, "ignore", objects));
  for (const object of objects.filter((each) => !isTemplate(each))) {
    const document = parseInstancetype(object, `${PLACE}: ${file}`);
    if (!document) found.others.push(describe(object));
    else if (document.kind.clusterWide || document.metadata.namespace) found.instancetypes.push(document);
    else {
      throw new ShiftyardError(
        `${PLACE}: ${file} gives the ${describe(object)} no namespace. Add metadata.namespace.`,
      );
    }
  }
}

function describe(object: Json): string {
  const kind = child(object, "kind");
  const name = getAt(object, ["metadata", "name"]);
  return oneLine(`${String(kind ?? "a document with no kind")} ${String(name ?? "")}`, 120);
}
