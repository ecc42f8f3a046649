// The annotation that holds a VM's base. Its owner can write anything there, so it is validated and bounded.
import { z } from "zod";
import { getOrMake, sum } from "../../../../platform/collections.ts";
import { ShiftyardError } from "../../../../platform/errors.ts";
import { refuseNewerFormat } from "../../../../platform/format-version.ts";
import { canonical, deeperThan, isObject, type JsonObject, parseJson } from "../../../../platform/json.ts";
import { BASE_ANNOTATION } from "../../../vm/annotations.ts";
import { SEAL } from "../../../vm/masking.ts";
import { countLeaves, MAX_DEPTH, reservedFieldIn } from "../../../vm/model/tree.ts";
import { references } from "../parameters/substitute.ts";
import { type TemplateVm, toTemplateVm } from "../template-vm.ts";
import { findInVm, open, type Opened, seal, type SealPlace, sealsIn } from "./seals.ts";

/** Format 1 had no seals and no `declaredOnly`, so it reads as a base in which nothing is sealed yet. */
const FORMAT = 2;
const LIMITS = { bytes: 64 * 1024, depth: MAX_DEPTH, values: 2000, references: 500 };
const TOO_LARGE = `is larger than ${LIMITS.bytes / 1024} KiB`;
const MAX_CACHED_BASES = 200;

export interface Base extends TemplateVm {
  /** `namespace/name` of the Template. */
  template: string;
}

const baseSchema = z.object({
  format: z.literal([1, FORMAT]),
  template: z.string(),
  hasSiblings: z.literal(true).optional(),
  declaredOnly: z.array(z.string()).optional(),
  vm: z.custom<JsonObject>((vm) => isObject(vm) && isObject(vm.spec)),
  parameters: z.record(
    z.string(),
    z.object({ value: z.string().optional(), generated: z.literal(true).optional() }),
  ),
});

export function encodeBase(base: Base): string {
  return textOf(seal(base).sealed);
}

function textOf({ template, vm, parameters, declaredOnly, hasSiblings }: Base): string {
  return canonical({ format: FORMAT, template, vm, parameters, declaredOnly, hasSiblings });
}

interface StoredBase {
  /** In today's format. */
  text: string;
  /** With the seals open whose text the Template still has. */
  base: Base;
  shut: SealPlace[];
  /** The base as VMs have opened it further, by the seals that they opened. */
  opened: Map<string, Base>;
}

/** Reads the bases of one Template's VMs. VMs that have the same base get the same object. */
export class BaseReader {
  readonly #templateVms: readonly TemplateVm[];
  #templateTexts: Opened | undefined;
  readonly #stored = new Map<string, StoredBase>();

  constructor(templateVms: readonly TemplateVm[]) {
    this.#templateVms = templateVms;
  }

  /** The base, with every seal open whose text is in the Template or in this VM. */
  read(text: string, vm: JsonObject): Base {
    const { base, shut, opened } = this.#decode(text);
    const found = shut.length > 0 ? findInVm(shut, vm) : undefined;
    if (!found?.size) return base;
    return cached(opened, [...found.keys()].join(), () => withinLimits(open(base, found)));
  }

  /** The same base in today's format. */
  upgrade(text: string): string {
    return this.#decode(text).text;
  }

  #decode(text: string): StoredBase {
    return cached(this.#stored, text, () => {
      const { format, ...stored } = decodeBase(text);
      this.#templateTexts ??= new Map(this.#templateVms.flatMap((each) => [...seal(each).texts]));
      const base = withinLimits(open(stored, this.#templateTexts));
      const upgraded = format === FORMAT ? text : encodeBase(stored);
      return { text: upgraded, base, shut: sealsIn(base), opened: new Map() };
    });
  }
}

function cached<T>(cache: Map<string, T>, key: string, make: () => T): T {
  if (cache.size > MAX_CACHED_BASES) cache.clear();
  return getOrMake(cache, key, make);
}

function refuse(problem: string): ShiftyardError {
  return new ShiftyardError(
    `its ${BASE_ANNOTATION} ${problem}. Remove the annotation, and the VM gets a new base`,
  );
}

function withinLimits<T extends Base>(base: T): T {
  const exceeded = exceededLimit(base);
  if (exceeded) throw refuse(exceeded);
  return base;
}

function decodeBase(text: string): Base & { format: number } {
  if (text.length > LIMITS.bytes) throw refuse(TOO_LARGE);
  const json = parseJson(text);
  if (isObject(json) && typeof json.format === "number")
    refuseNewerFormat(`its ${BASE_ANNOTATION}`, json.format, FORMAT);
  const parsed = baseSchema.safeParse(json);
  if (!parsed.success) throw refuse("is damaged");
  const sealedLength = sum([...text.matchAll(SEAL)].map(([, length]) => Number(length)));
  if (sealedLength > LIMITS.bytes) throw refuse(TOO_LARGE);
  const { format, template, vm, parameters, declaredOnly, hasSiblings } = withinLimits(parsed.data);
  return { format, template, hasSiblings, ...toTemplateVm(vm, parameters, declaredOnly) };
}

/** The limit that a base exceeds, if any. The limits keep the work for one VM small. */
export function exceededLimit(base: Base): string | undefined {
  if (deeperThan(base.vm, LIMITS.depth)) return `nests deeper than ${LIMITS.depth} levels`;
  const text = textOf(base);
  if (Buffer.byteLength(text) > LIMITS.bytes) return TOO_LARGE;
  const reserved = reservedFieldIn([base.vm, base.parameters]);
  if (reserved) return `has a field named ${reserved}`;
  if (countLeaves(base.vm) > LIMITS.values) return `has more than ${LIMITS.values} values`;
  const used = references(base.vm).filter((name) => Object.hasOwn(base.parameters, name));
  if (used.length > LIMITS.references) return `uses parameters more than ${LIMITS.references} times`;
  // A seal is longer than a short text.
  return Buffer.byteLength(encodeBase(base)) > LIMITS.bytes ? TOO_LARGE : undefined;
}
