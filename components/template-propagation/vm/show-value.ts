// Values of a VM as text for people, with whatever may be a password masked.
import { isObject, type Json, type JsonObject } from "../../platform/json.ts";
import { hideSpans, type Span, spansOf, urlLogins } from "../../platform/redaction.ts";
import { oneLine } from "../../platform/text.ts";
import { isFreeText, queryOf, SEAL, SECRET_FIELDS, URL_CREDENTIAL } from "./masking.ts";
import { shapeOf, ungroupOneOf } from "./model/model.ts";
import { child, keysOf, leaves, type Path } from "./model/tree.ts";

export const HIDDEN = "(hidden)";

/** `secrets` are texts to mask wherever they stand. */
export function showValue(
  path: Path,
  value: Json | undefined,
  secrets: readonly string[] = [],
): string | undefined {
  if (shapeOf(path) === "domain.firmware.bootloader") return bootloader(value);
  if (value === undefined) return undefined;
  const plain = ungroupOneOf(value);
  if (secretTexts(plain, path).length > 0) return HIDDEN;
  const shown = networkName(path, plain) ?? withoutFreeText(plain, path);
  return oneLine(redact(typeof shown === "string" ? shown || '""' : flow(shown), secrets), 160);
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

/** A Multus network that has nothing but its name is shown by that. */
function networkName(path: Path, value: Json): Json | undefined {
  if (shapeOf(path) !== "networks[].source") return undefined;
  const multus = child(value, "multus");
  return isObject(multus) && keysOf(multus).length === 1 ? multus.networkName : undefined;
}

function bootloader(value: Json | undefined): string {
  const efi = child(value, "efi");
  const traits = [
    child(efi, "secureBoot") === false && "no secure boot",
    child(efi, "persistent") && "persistent",
  ];
  return [efi ? "EFI" : "BIOS", ...traits.filter(Boolean)].join(", ");
}

function flow(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(flow).join(", ")}]`;
  return isObject(value)
    ? `{${keysOf(value)
        .map((key) => `${key}: ${flow(value[key] ?? null)}`)
        .join(", ")}}`
    : String(value);
}

/** All that an error about these VMs must not quote: each line of a secret field or of free text. */
export function secretsIn(vms: JsonObject[]): string[] {
  const free = [...leaves(vms)].flatMap(([path, leaf]) =>
    isFreeText(path, leaf) ? String(leaf) : (queryOf(path, leaf) ?? []),
  );
  const texts = [...secretTexts(vms), ...free];
  const lines = texts.flatMap((text) => text.split("\n", 200)).map((line) => line.trim());
  // The base holds the Template's lines as JSON, and an error may quote that as JSON once more.
  const escape = (text: string) => JSON.stringify(text).slice(1, -1);
  const spellings = lines.flatMap((line) => [escape(escape(line)), escape(line), line]);
  return [...new Set(spellings)];
}

function secretTexts(value: Json, at: Path = []): string[] {
  const inside = [...leaves(value, at)].filter(([path]) => path.some((key) => SECRET_FIELDS.has(key)));
  return inside.map(([, leaf]) => String(leaf));
}

/** The text without these secrets, and without the credentials in any URL. */
export function redact(text: string, secrets: readonly string[]): string {
  return hideSpans(text, secretSpans(text, secrets), HIDDEN);
}

function* secretSpans(text: string, secrets: readonly string[]): Generator<Span> {
  for (const secret of secrets.filter(({ length }) => length > 3))
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length))
      yield [at, at + secret.length];
  for (const { 0: seal, index } of text.matchAll(SEAL)) yield [index, index + seal.length];
  yield* urlLogins(text);
  yield* spansOf(text, URL_CREDENTIAL);
}
