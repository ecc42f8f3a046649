// Where a Template's VM uses parameters, and what becomes of a VM's values when their defaults change.
import type { Json } from "../../../../platform/json.ts";
import { SEAL } from "../../../vm/masking.ts";
import { equal } from "../../../vm/model/equality.ts";
import { isEntryKey, shapeOf } from "../../../vm/model/model.ts";
import { sameQuantity } from "../../../vm/model/quantity.ts";
import { asJson, type Path } from "../../../vm/model/tree.ts";
import type { Parameter } from "../template-vm.ts";
import { references, type Values } from "./substitute.ts";

export type Parameters = ReadonlyMap<string, Parameter>;

export const SECRET_NAME = /pass|pwd|secret|token|key|credential/i;

/** A place where a Template's VM uses parameters: the text at a path, or a key of the map there. */
export interface ParameterUse {
  path: Path;
  pattern: string;
  isKey: boolean;
}

export function parameterUses(
  value: Json | undefined,
  parameters: Parameters,
  path: Path = [],
): ParameterUse[] {
  const uses = (text: string) => references(text).some((name) => parameters.has(name));
  if (typeof value === "string") return uses(value) ? [{ path, pattern: value, isKey: false }] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    !isEntryKey(key) && uses(key)
      ? [{ path, pattern: key, isKey: true }]
      : parameterUses(item, parameters, [...path, key]),
  );
}

const IDENTITY = /^(metadata\.(name|namespace)|domain\.firmware\.(uuid|serial)|.*\.macAddress)$/;

/** Parameters in a VM's name, UUID or MACs. They keep their value, whatever becomes of their default. */
export function identityParameters(uses: readonly ParameterUse[]): Set<string> {
  return new Set(
    uses.filter(({ path }) => IDENTITY.test(shapeOf(path))).flatMap(({ pattern }) => references(pattern)),
  );
}

export function defaultsOf(parameters: Parameters): Map<string, string> {
  return new Map(
    [...parameters].flatMap(([name, { value }]) => (value === undefined ? [] : [[name, value]])),
  );
}

export function sameParameter(a: string, b: string | undefined): boolean {
  if (b === undefined) return false;
  // With a unit it is a quantity. Bare numbers may be versions, and 8.1 is not 8.10.
  return (
    a === b ||
    ([a, b].some((text) => /[a-zA-Z]$/.test(text)) && sameQuantity(a, b)) ||
    (/^[[{]/.test(a) && equal(asJson(a), asJson(b)))
  );
}

/** A VM's values for its base, and for the template now. A missing name has no known value. */
export interface Bindings {
  before: Map<string, string>;
  after: Map<string, string>;
  /** Values that the VM's owner chose, which a template must not silently drop. */
  chosen: Set<string>;
}

/** A VM that had a parameter's old default follows the new one. Any other value stays. */
export function bind(
  recovered: Values,
  old: Parameters,
  next: Parameters,
  identity: ReadonlySet<string>,
): Bindings {
  const before = new Map([...defaultsOf(old), ...recovered]);
  const after = defaultsOf(next);
  const chosen = new Set<string>();
  for (const [name, value] of before) {
    const hadDefault = sameParameter(value, old.get(name)?.value) && !identity.has(name);
    // A default that is still sealed is not in the VM, and its seal must never be written there.
    const isKnown = value.search(SEAL) < 0;
    if (isKnown && next.has(name) && !(hadDefault && after.has(name))) after.set(name, value);
    if (!hadDefault && !identity.has(name) && !old.get(name)?.generated) chosen.add(name);
  }
  return { before, after, chosen };
}
