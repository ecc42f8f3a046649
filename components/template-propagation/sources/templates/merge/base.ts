// The annotation that holds a VM's base. Its owner can write anything there, so it is validated and bounded.
import { z } from "zod";
import { ShiftyardError } from "../../../../platform/errors.ts";
import { refuseNewerFormat } from "../../../../platform/format-version.ts";
import { canonical, deeperThan, isObject, type JsonObject } from "../../../../platform/json.ts";
import { BASE_ANNOTATION } from "../../../vm/annotations.ts";
import { toTemplateVm, type TemplateVm } from "../template-vm.ts";
import { asJson, references } from "../parameters/substitute.ts";
import { countLeaves } from "../../../vm/model/tree.ts";

const FORMAT = 1;
const LIMITS = { bytes: 64 * 1024, depth: 32, values: 2000, references: 500 };
const MAX_VM_VALUES = 5000;

export interface Base extends TemplateVm {
  /** `namespace/name` of the Template. */
  template: string;
}

const baseSchema = z.object({
  format: z.literal(FORMAT),
  template: z.string(),
  hasSiblings: z.literal(true).optional(),
  vm: z.custom<JsonObject>((vm) => isObject(vm) && isObject(vm.spec)),
  parameters: z.record(
    z.string(),
    z.object({ value: z.string().optional(), generated: z.literal(true).optional() }),
  ),
});

export function encodeBase({ template, vm, parameters, hasSiblings }: Base): string {
  return canonical({ format: FORMAT, template, vm, parameters, hasSiblings });
}

export function decodeBase(text: string): Base {
  const refuse = (problem: string) =>
    new ShiftyardError(
      `its ${BASE_ANNOTATION} ${problem}. Remove the annotation, and the VM is adopted afresh`,
    );
  if (text.length > LIMITS.bytes) throw refuse(`is larger than ${LIMITS.bytes / 1024} KiB`);
  const json = asJson(text);
  if (isObject(json) && typeof json.format === "number")
    refuseNewerFormat(`its ${BASE_ANNOTATION}`, json.format, FORMAT);
  const parsed = baseSchema.safeParse(json);
  if (!parsed.success) throw refuse("is damaged");
  const exceeded = exceededLimit(parsed.data);
  if (exceeded) throw refuse(exceeded);
  const { template, vm, parameters, hasSiblings } = parsed.data;
  return { template, hasSiblings, ...toTemplateVm(vm, parameters) };
}

/** Refuses a VM that is too large to merge quickly. One with 256 disks has about 2,500 values. */
export function refuseOversized(vm: JsonObject): void {
  if (countLeaves(vm) > MAX_VM_VALUES) throw new ShiftyardError(`it has more than ${MAX_VM_VALUES} values`);
}

/** The limit that a base exceeds, if any. The limits keep the work for one VM small. */
export function exceededLimit(base: Base): string | undefined {
  if (deeperThan(base.vm, LIMITS.depth)) return `nests deeper than ${LIMITS.depth} levels`;
  const text = encodeBase(base);
  if (Buffer.byteLength(text) > LIMITS.bytes) return `is larger than ${LIMITS.bytes / 1024} KiB`;
  if (text.includes('"__proto__":')) return "has a field named __proto__";
  if (countLeaves(base.vm) > LIMITS.values) return `has more than ${LIMITS.values} values`;
  const used = references(base.vm).filter((name) => Object.hasOwn(base.parameters, name));
  return used.length > LIMITS.references ? `uses parameters more than ${LIMITS.references} times` : undefined;
}
