// KubeVirt's schema of a VM, as this cluster serves it. The API server drops a field that it does not know, and
// a misspelt path in `where` or `remove` would never even reach it.
import { closest, distance } from "fastest-levenshtein";
import { ShiftyardError } from "../../../platform/errors.ts";
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { ifStatus } from "../../../platform/kube/transport.ts";
import { oneLine } from "../../../platform/text.ts";
import { VMS } from "../../vm/kinds.ts";
import { isEntryKey, isOneOfKey, pathLabel } from "../../vm/model/model.ts";
import { child, getAt, keysOf, objectsIn, type Path, setAt } from "../../vm/model/tree.ts";
import { showValue } from "../../vm/show-value.ts";
import { EACH } from "./paths.ts";

type Node = Json | undefined;

const TEXT = { type: "string" };
const TEXTS = { type: "object", additionalProperties: TEXT };
/** A CRD does not describe metadata. These are the parts of it that a rule sees. */
const METADATA = {
  type: "object",
  properties: { name: TEXT, namespace: TEXT, labels: TEXTS, annotations: TEXTS },
};
const POD_METADATA = ["properties", "template", "properties", "metadata"];

const TYPES: Record<string, [words: string, fits: (value: Json) => boolean]> = {
  string: ["text, in quotes if it looks like a number or a switch", (value) => typeof value === "string"],
  integer: ["a whole number, without quotes", Number.isInteger],
  number: ["a number, without quotes", (value) => typeof value === "number"],
  boolean: ["true or false, without quotes", (value) => typeof value === "boolean"],
  array: ["a list", Array.isArray],
  object: ["a map", isObject],
};

/** Undefined if the cluster describes no fields of a VM to this login. */
export async function readVmSchema(api: KubeApi): Promise<VmSchema | undefined> {
  const document = await api.openApi(VMS).catch(ifStatus([403, 404], undefined));
  const schemas = Object.values(getAt(document, ["components", "schemas"]) ?? {}) as Json[];
  const vm = schemas.find((schema) =>
    objectsIn(child(schema, "x-kubernetes-group-version-kind")).some(({ kind }) => kind === "VirtualMachine"),
  );
  const spec = getAt(vm, ["properties", "spec"]);
  return isObject(spec) && spec.properties ? new VmSchema(spec) : undefined;
}

export class VmSchema {
  readonly #root: JsonObject;

  /** `spec` is the OpenAPI schema of a VM's spec. */
  constructor(spec: JsonObject) {
    this.#root = {
      type: "object",
      properties: { metadata: METADATA, spec: setAt(spec, POD_METADATA, METADATA) },
    };
  }

  checkPath(path: Path): void {
    this.#at(path);
  }

  checkValue(path: Path, value: Json): void {
    const node = this.#at(path);
    const isSize = child(node, "x-kubernetes-int-or-string") === true;
    const [words, fits] = isSize
      ? ["a whole number or text", (each: Json) => typeof each === "string" || Number.isInteger(each)]
      : (TYPES[String(child(node, "type"))] ?? []);
    const wrong = (expected: string) =>
      new ShiftyardError(`${pathLabel(path)} cannot be ${showValue(path, value)}. It must be ${expected}.`);
    if (words && !fits?.(value)) throw wrong(words);
    const choices = child(node, "enum");
    if (Array.isArray(choices) && !choices.includes(value)) throw wrong(`one of ${choices.join(", ")}`);
    if (Array.isArray(value)) for (const item of value) this.checkValue([...path, EACH], item);
    else if (isObject(value))
      for (const [key, item] of Object.entries(value)) this.checkValue([...path, key], item);
  }

  /** Undefined where the schema allows anything. */
  #at(path: Path): Node {
    let node: Node = this.#root;
    for (const [index, key] of path.entries()) {
      if (isOneOfKey(key)) continue;
      const next = below(node, key);
      if (next === undefined && (!child(node, "type") || child(node, "x-kubernetes-preserve-unknown-fields")))
        return undefined;
      if (next === undefined) {
        const missing = oneLine(pathLabel(path.slice(0, index + 1)), 120);
        throw new ShiftyardError(`a VM has no ${missing}. Did you mean ${this.#nearest(path, index, node)}?`);
      }
      node = next;
    }
    return node;
  }

  /** A slip in one key, or else the right field in the wrong place. `node` is the parent of the key at `index`. */
  #nearest(path: Path, index: number, node: Node): string {
    const key = path[index] ?? "";
    const siblings = keysOf(child(node, "properties"));
    const sibling = siblings.length > 0 ? closest(key, siblings) : "";
    if (sibling && distance(key.toLowerCase(), sibling.toLowerCase()) <= Math.max(2, key.length / 4))
      return plainLabel(path.with(index, sibling));
    const all = [...pathsIn(this.#root, [])];
    const rest = path.slice(index + 1);
    const moved = all.filter((each) => each.at(-1) === key).map((each) => [...each, ...rest]);
    return closest(plainLabel(path), (moved.length > 0 ? moved : all).map(plainLabel));
  }
}

function below(node: Node, key: string): Node {
  if (isEntryKey(key)) return child(node, "items");
  return getAt(node, ["properties", key]) ?? child(node, "additionalProperties");
}

function* pathsIn(node: Node, path: Path): Generator<Path> {
  for (const key of child(node, "items") ? [EACH] : keysOf(child(node, "properties"))) {
    yield [...path, key];
    yield* pathsIn(below(node, key), [...path, key]);
  }
}

function plainLabel(path: Path): string {
  return pathLabel(path.filter((key) => !isOneOfKey(key)));
}
