// A decision as the plan shows it. Secrets are masked here, and nowhere later.
import { digest, isObject, type Json } from "../../platform/json.ts";
import { oneLine } from "../../platform/text.ts";
import type { PlannedChange } from "../report.ts";
import type { Comparison, AlignedVm } from "./comparison.ts";
import type { Decision } from "./decisions.ts";
import type { Effect } from "./rules/restart-effects.ts";
import { FIRST_BOOT_SOURCES } from "./rules/holds.ts";
import { pathLabel, ungroupOneOf, shapeOf } from "./model/model.ts";
import { references, substitute } from "./parameters/substitute.ts";
import { child, keysOf, leaves } from "./model/tree.ts";

const HIDDEN = "(hidden)";

export function describe(
  decision: Decision,
  effect: Effect,
  comparison: Comparison,
  aligned: AlignedVm,
): PlannedChange {
  const { was, now, live, wanted, outcome, edited, movedFrom } = decision;
  const used = references([was ?? null, now ?? null]);
  const masked = used.some((name) => comparison.secret.has(name));
  const show = (value: Json | undefined) => {
    if (shapeOf(decision.path) === "domain.firmware.bootloader") return bootloader(value);
    if (value === undefined) return undefined;
    const plain = ungroupOneOf(value);
    return masked || firstBootData(plain).length > 0
      ? HIDDEN
      : format(plain, secretValues(comparison, aligned));
  };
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
  return {
    // What the template does at this path, whichever VM it is done to.
    id: digest([path, was, now, defaults, movedFrom, edited]),
    outcome,
    path,
    from: show(edited || live === undefined ? live : general(was, live, aligned.before)),
    to: show(general(now, wanted, aligned.after)),
    ...(movedFrom && { movedFrom: pathLabel(movedFrom) }),
    ...(outcome === "apply" ? { effect } : { reason: decision.reason }),
    ...(outcome === "apply" && edited && { overwrites: true }),
    ...(decision.needs.length > 0 && { allow: decision.needs }),
  };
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

function secretValues({ secret }: Comparison, { before, after }: AlignedVm): string[] {
  return [...secret].flatMap((name) => [before.get(name) ?? "", after.get(name) ?? ""]);
}

/** All that an error about this VM must not quote: secret parameters, and each line of its first-boot data. */
export function secretsOf(comparison: Comparison, aligned: AlignedVm): string[] {
  const lines = firstBootData([aligned.live, comparison.template]).flatMap((text) => text.split("\n", 200));
  return [...lines.map((line) => line.trim()), ...secretValues(comparison, aligned)];
}

function firstBootData(value: Json): string[] {
  const inside = [...leaves(value)].filter(([path]) => path.some((key) => FIRST_BOOT_SOURCES.includes(key)));
  return inside.map(([, leaf]) => String(leaf));
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce(
    (result, secret) => (secret.length > 3 ? result.replaceAll(secret, HIDDEN) : result),
    text,
  );
}
