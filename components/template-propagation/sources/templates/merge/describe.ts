// A decision as the plan shows it. Secrets are masked here, and nowhere later.
import { digest, isObject, type Json } from "../../../../platform/json.ts";
import { oneLine } from "../../../../platform/text.ts";
import type { PlannedChange } from "../../../plan/types.ts";
import type { Comparison, AlignedVm } from "./comparison.ts";
import type { Decision } from "../../../decide/fields.ts";
import { isFreeText, queryOf, SEAL, SECRET_FIELDS, URL_CREDENTIAL, URL_LOGIN } from "../../../vm/masking.ts";
import type { Effect } from "../../../decide/impact.ts";
import { pathLabel, ungroupOneOf, shapeOf } from "../../../vm/model/model.ts";
import { isValidations, validationChanges } from "./validation-changes.ts";
import { defaultsOf, type Parameters } from "../parameters/parameters.ts";
import { references, substitute } from "../parameters/substitute.ts";
import { child, keysOf, leaves, type Path } from "../../../vm/model/tree.ts";

const HIDDEN = "(hidden)";

type TemplateChange = Pick<PlannedChange, "from" | "to" | "difference">;
/** By change id. The VMs of one comparison share these. */
const templateChanges = new WeakMap<Comparison, Map<string, TemplateChange>>();

export function describe(
  decision: Decision,
  effect: Effect | undefined,
  comparison: Comparison,
  aligned: AlignedVm,
): PlannedChange {
  const { was, now, live, wanted, outcome, edited, movedFrom } = decision;
  const used = references([was ?? null, now ?? null]);
  const show = (value: Json | undefined) => valueText(decision.path, value, used, comparison, aligned);
  // With the name left as a parameter, VMs that differ only in name read alike.
  const general = (unrendered: Json | undefined, rendered: Json | undefined, values: Map<string, string>) =>
    unrendered !== undefined && references(unrendered).some((name) => comparison.naming.has(name))
      ? substitute(unrendered, new Map([...values].filter(([name]) => !comparison.naming.has(name))))
      : rendered;
  const path = oneLine(pathLabel(decision.basePath), 120);
  const defaults = used.map((name) => [
    comparison.oldParameters.get(name),
    comparison.newParameters.get(name),
  ]);
  const from = show(edited || live === undefined ? live : general(was, live, aligned.before));
  const to = show(general(now, wanted, aligned.after));
  // What the template does at this path, whichever VM it is done to.
  const id = digest([path, was, now, defaults, movedFrom, edited]);
  const known = templateChanges.get(comparison) ?? new Map<string, TemplateChange>();
  templateChanges.set(comparison, known);
  if (!known.has(id)) known.set(id, templateChange(decision, used, comparison));
  const { difference, ...inTemplate } = known.get(id) ?? {};
  const isAsInTemplate = from === inTemplate.from && to === inTemplate.to;
  return {
    id,
    outcome,
    path,
    from,
    to,
    ...(difference && { difference }),
    ...(outcome === "apply" && !isAsInTemplate && { inTemplate }),
    ...(movedFrom && { movedFrom: pathLabel(movedFrom) }),
    ...(outcome === "apply" ? effect : { reason: decision.reason }),
    ...(outcome === "apply" && edited && { overwrites: true }),
    ...(decision.needs.length > 0 && { allow: decision.needs }),
    ...(decision.objects && { objects: decision.objects }),
  };
}

/** A value as text. `used` are the parameters that go into it. */
export function valueText(
  path: Path,
  value: Json | undefined,
  used: readonly string[],
  comparison: Comparison,
  values: Pick<AlignedVm, "before" | "after">,
): string | undefined {
  if (shapeOf(path) === "domain.firmware.bootloader") return bootloader(value);
  if (value === undefined) return undefined;
  const plain = ungroupOneOf(value);
  return used.some((name) => comparison.secret.has(name)) || secretTexts(plain, path).length > 0
    ? HIDDEN
    : format(withoutFreeText(plain, path), secretValues(comparison, values));
}

function withoutFreeText(value: Json, path: Path): Json {
  if (Array.isArray(value)) return value.map((item) => withoutFreeText(item, path));
  if (isObject(value)) {
    const fields = Object.entries(value).map(([key, item]) => [key, withoutFreeText(item, [...path, key])]);
    return Object.fromEntries(fields) as Json;
  }
  if (isFreeText(path, value)) return HIDDEN;
  const query = queryOf(path, value);
  return query ? String(value).slice(0, -query.length) + HIDDEN : value;
}

/** The change as the template has it. It depends on no VM, so that it may go into a resource's inputs. */
function templateChange(
  { basePath, was, now, movedFrom }: Decision,
  used: readonly string[],
  comparison: Comparison,
): TemplateChange {
  const defaults = (parameters: Parameters) =>
    new Map([...defaultsOf(parameters)].filter(([name]) => !comparison.naming.has(name)));
  const values = { before: defaults(comparison.oldParameters), after: defaults(comparison.newParameters) };
  const [old, next] = [was && substitute(was, values.before), now && substitute(now, values.after)];
  const [from, to] = [old, next].map((value) => valueText(basePath, value, used, comparison, values));
  const hasRules = isValidations(basePath) && !movedFrom && ![from, to].includes(HIDDEN);
  const rules = hasRules && validationChanges(old, next);
  return {
    from,
    to,
    ...(rules && { difference: oneLine(redact(rules, secretValues(comparison, values)), 600) }),
  };
}

/** A value of an instancetype or preference, which has no parameters. */
export function showValue(path: Path, value: Json | undefined): string | undefined {
  if (shapeOf(path) === "domain.firmware.bootloader") return bootloader(value);
  if (value === undefined) return undefined;
  if (secretTexts(value, path).length > 0) return HIDDEN;
  return format(withoutFreeText(ungroupOneOf(value), path), []);
}

function bootloader(value: Json | undefined): string {
  const efi = child(value, "efi");
  const traits = [
    child(efi, "secureBoot") === false && "no secure boot",
    child(efi, "persistent") && "persistent",
  ];
  return [efi ? "EFI" : "BIOS", ...traits.filter(Boolean)].join(", ");
}

function format(value: Json, secrets: string[]): string {
  return oneLine(redact(typeof value === "string" ? value || '""' : flow(value), secrets), 160);
}

function flow(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(flow).join(", ")}]`;
  return isObject(value)
    ? `{${keysOf(value)
        .map((key) => `${key}: ${flow(value[key] ?? null)}`)
        .join(", ")}}`
    : String(value);
}

function secretValues(
  { secret }: Comparison,
  { before, after }: Pick<AlignedVm, "before" | "after">,
): string[] {
  return [...secret].flatMap((name) => [before.get(name) ?? "", after.get(name) ?? ""]);
}

/** All that an error about this VM must not quote: secret parameters, and each line of a secret field or free text. */
export function secretsOf(comparison: Comparison, aligned: AlignedVm): string[] {
  const vms = [aligned.live, comparison.template, comparison.base];
  const free = [...leaves(vms)].flatMap(([path, leaf]) =>
    isFreeText(path, leaf) ? String(leaf) : (queryOf(path, leaf) ?? []),
  );
  const texts = [...secretTexts(vms), ...free];
  const lines = texts.flatMap((text) => text.split("\n", 200)).map((line) => line.trim());
  // The base holds the Template's lines as JSON, and an error may quote that as JSON once more.
  const escape = (text: string) => JSON.stringify(text).slice(1, -1);
  const spellings = lines.flatMap((line) => [escape(escape(line)), escape(line), line]);
  return [...new Set(spellings), ...secretValues(comparison, aligned)];
}

function secretTexts(value: Json, at: Path = []): string[] {
  const inside = [...leaves(value, at)].filter(([path]) => path.some((key) => SECRET_FIELDS.has(key)));
  return inside.map(([, leaf]) => String(leaf));
}

/** The text without these secrets, and without the credentials in any URL. */
export function redact(text: string, secrets: readonly string[]): string {
  // The longest goes first, since a shorter one inside it would leave the rest unrecognized.
  return secrets
    .toSorted((a, b) => b.length - a.length)
    .reduce((result, secret) => (secret.length > 3 ? result.replaceAll(secret, HIDDEN) : result), text)
    .replace(SEAL, HIDDEN)
    .replace(URL_LOGIN, `://${HIDDEN}@`)
    .replace(URL_CREDENTIAL, `$1${HIDDEN}`);
}
