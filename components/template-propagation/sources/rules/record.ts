// The annotation that says what rules have replaced on a VM. Its owner can write anything there, so it is
// validated and bounded. Whoever may read the VM can read it, so it holds no text that may be a password.
import { z } from "zod";
import { ShiftyardError } from "../../../platform/errors.ts";
import { refuseNewerFormat } from "../../../platform/format-version.ts";
import { canonical, deeperThan, digest, isObject, type Json, parseJson } from "../../../platform/json.ts";
import { RULES_ANNOTATION } from "../../vm/annotations.ts";
import { mayHoldSecret } from "../../vm/masking.ts";
import { sameAt } from "../../vm/model/equality.ts";
import {
  fromModel,
  isContainer,
  isEntryKey,
  isKeyedList,
  isLabel,
  isOneOfKey,
  oneOfIn,
  toModel,
} from "../../vm/model/model.ts";
import {
  child,
  getAt,
  keysOf,
  leaves,
  type Path,
  RESERVED_FIELDS,
  reservedFieldIn,
  setAt,
} from "../../vm/model/tree.ts";
import { whyOffLimits } from "./off-limits.ts";
import { covers } from "./paths.ts";

const FORMAT = 1;
const MAX_KIB = 64;
export const MAX_FIELDS = 300;
export const MAX_VALUE_DEPTH = 16;

const json = z.custom<Json>((value) => value !== null && !deeperThan(value, MAX_VALUE_DEPTH + 2)).optional();
const place = z.int().min(0).optional();
const fieldPath: z.ZodType<Path> = z.array(z.string().min(1).max(400)).min(2).max(24);
const fieldSchema = z.object({
  rule: z.string().max(63),
  path: fieldPath,
  /** What the rule gave it, or the digest of that if it may be a password. Both are absent for a removal. */
  value: json,
  digest: z.string().max(64).optional(),
  /** Absent if the VM had no value. */
  was: json,
  /** In place of a `was` that may be a password: the VM had the `same` value as the rule, or that is `lost`. */
  hidden: z.enum(["same", "lost"]).optional(),
  /** The length of the path of the outermost map that the rule had to make. */
  made: place,
  /** The place that an entry had in its list. */
  at: place,
});
const recordSchema = z.object({ format: z.literal(FORMAT), fields: z.array(fieldSchema).max(MAX_FIELDS) });

/** One field that a rule has reached. Of two for one field, the later lies on top. */
export type RecordedField = z.output<typeof fieldSchema>;
/** What a field was before a rule reached it. */
export type Replaced = Pick<RecordedField, "was" | "hidden" | "made" | "at">;

export function decodeRecord(text: string | undefined): RecordedField[] {
  if (text === undefined) return [];
  const parsed = text.length <= MAX_KIB * 1024 ? parseJson(text) : undefined;
  if (isObject(parsed) && typeof parsed.format === "number")
    refuseNewerFormat(`its ${RULES_ANNOTATION}`, parsed.format, FORMAT);
  const fields = recordSchema.safeParse(parsed).data?.fields;
  if (fields && !reservedFieldIn(fields) && fields.every(couldBeFromRule)) return fields;
  throw new ShiftyardError(
    `its ${RULES_ANNOTATION} is damaged. Remove the annotation, and the VM's values count as its owner's`,
  );
}

/** Otherwise an undo would write, with Shiftyard's login, whatever an owner has put there. */
function couldBeFromRule({ path, was, made = path.length }: RecordedField): boolean {
  const last = path.at(-1) ?? "";
  const fits =
    isEntryKey(last) || isOneOfKey(last) ? isObject(was) : !isLabel(path) || typeof was === "string";
  return (
    (was === undefined || fits) &&
    path.every((key, index) => isEntryKey(key) === isKeyedList(path.slice(0, index))) &&
    path.every((key, index) => !RESERVED_FIELDS.includes(key) && keepsToGroup(path, index, was)) &&
    !isContainer(path) &&
    !isContainer(path.slice(0, made)) &&
    !whyOffLimits(path, was) &&
    (was === undefined || !isEntryKey(last) || hasItsName(path, was))
  );
}

/** Whether an entry would be filed under the name that its path has. */
function hasItsName(path: Path, entry: Json): boolean {
  const list = path.slice(0, -1);
  const names = keysOf(getAt(toModel(fromModel(setAt({}, path, entry))), list));
  return names.some((name) => covers([...list, name], path));
}

/** A one-of group's fields go into the entry around it, where any other would replace, say, a MAC address. */
function keepsToGroup(path: Path, index: number, was: Json | undefined): boolean {
  if (!isOneOfKey(path[index] ?? "")) return true;
  const group = oneOfIn(path.slice(0, index));
  const fields = index + 1 < path.length ? path.slice(index + 1, index + 2) : keysOf(was);
  return group !== undefined && group.key === path[index] && fields.every((field) => group.has(field));
}

/** Undefined if there is nothing to record. */
export function encodeRecord(fields: readonly RecordedField[]): string | undefined {
  if (fields.length === 0) return undefined;
  const text = canonical({ format: FORMAT, fields });
  if (fields.length <= MAX_FIELDS && Buffer.byteLength(text) <= MAX_KIB * 1024) return text;
  throw new ShiftyardError(
    `what rules replace on it would take more than ${MAX_FIELDS} fields or ${MAX_KIB} KiB in ${RULES_ANNOTATION}`,
  );
}

/** The field as it may be stored. */
export function recorded(
  rule: string,
  path: Path,
  value: Json | undefined,
  replaced: Replaced,
): RecordedField {
  const { was, made, at } = replaced;
  const hidden = mayBeSecret(path, was) ? (sameAt(path, was, value) ? "same" : "lost") : replaced.hidden;
  return {
    rule,
    path,
    ...(mayBeSecret(path, value) ? { digest: digest(value) } : { value }),
    ...(hidden ? { hidden } : { was, made, at }),
  };
}

/** Whether this is what the rule gave the field. */
export function isAsGiven(field: RecordedField, value: Json | undefined): boolean {
  return field.digest ? field.digest === digest(value) : sameValue(field.path, field.value, value);
}

/** A NIC that a rule adds gets its MAC from the cluster, which is no edit of it. */
export function sameValue(path: Path, given: Json | undefined, value: Json | undefined): boolean {
  const hasOwnMac = child(value, "macAddress") !== undefined && child(given, "macAddress") === undefined;
  return sameAt(path, given, hasOwnMac ? setAt(value, ["macAddress"], undefined) : value);
}

function mayBeSecret(path: Path, value: Json | undefined): boolean {
  if (typeof value !== "object") return typeof value === "string" && mayHoldSecret(path, value);
  return [...leaves(value, path)].some(([at, leaf]) => typeof leaf === "string" && mayHoldSecret(at, leaf));
}
