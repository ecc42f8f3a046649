// A difference as the plan shows it. Secrets are masked here, and nowhere later.
import { getOrMake } from "../../../../platform/collections.ts";
import { digest, type Json } from "../../../../platform/json.ts";
import { oneLine } from "../../../../platform/text.ts";
import type { ShownChange } from "../../../vm/change.ts";
import { pathLabel } from "../../../vm/model/model.ts";
import type { Path } from "../../../vm/model/tree.ts";
import { HIDDEN, redact, secretsIn, showValue } from "../../../vm/show-value.ts";
import { defaultsOf, type Parameters } from "../parameters/parameters.ts";
import { references, substitute } from "../parameters/substitute.ts";
import type { AlignedVm, Comparison } from "./comparison.ts";
import type { Difference } from "./differences.ts";
import { isValidations, validationChanges } from "./validation-changes.ts";

type TemplateChange = Pick<ShownChange, "from" | "to" | "difference">;
/** By change id. The VMs of one comparison share these. */
const templateChanges = new WeakMap<Comparison, Map<string, TemplateChange>>();

export function describe(found: Difference, comparison: Comparison, aligned: AlignedVm): ShownChange {
  const { base, template, live, desired, edited, movedFrom } = found;
  const used = references([base ?? null, template ?? null]);
  const show = (value: Json | undefined) => valueText(found.path, value, used, comparison, aligned);
  // With the name left as a parameter, VMs that differ only in name read alike.
  const general = (unrendered: Json | undefined, rendered: Json | undefined, values: Map<string, string>) =>
    unrendered !== undefined && references(unrendered).some((name) => comparison.naming.has(name))
      ? substitute(unrendered, new Map([...values].filter(([name]) => !comparison.naming.has(name))))
      : rendered;
  const path = oneLine(pathLabel(found.basePath), 120);
  const defaults = used.map((name) => [
    comparison.oldParameters.get(name),
    comparison.newParameters.get(name),
  ]);
  const from = show(edited || live === undefined ? live : general(base, live, aligned.before));
  const to = show(general(template, desired, aligned.after));
  // What the template does at this path, whichever VM it is done to.
  const id = digest([path, base, template, defaults, movedFrom, edited]);
  const known = getOrMake(templateChanges, comparison, () => new Map<string, TemplateChange>());
  const { difference, ...inTemplate } = getOrMake(known, id, () => templateChange(found, used, comparison));
  const isAsInTemplate = from === inTemplate.from && to === inTemplate.to;
  return { id, path, from, to, ...(difference && { difference }), ...(!isAsInTemplate && { inTemplate }) };
}

/** The change as the template has it. It depends on no VM, so that it may go into a resource's inputs. */
function templateChange(
  { basePath, base, template, movedFrom }: Difference,
  used: readonly string[],
  comparison: Comparison,
): TemplateChange {
  const defaults = (parameters: Parameters) =>
    new Map([...defaultsOf(parameters)].filter(([name]) => !comparison.naming.has(name)));
  const values = { before: defaults(comparison.oldParameters), after: defaults(comparison.newParameters) };
  const old = base && substitute(base, values.before);
  const next = template && substitute(template, values.after);
  const [from, to] = [old, next].map((value) => valueText(basePath, value, used, comparison, values));
  const hasRules = isValidations(basePath) && !movedFrom && ![from, to].includes(HIDDEN);
  const rules = hasRules && validationChanges(old, next);
  return {
    from,
    to,
    ...(rules && { difference: oneLine(redact(rules, secretValues(comparison, values)), 600) }),
  };
}

function secretValues(
  { secret }: Comparison,
  { before, after }: Pick<AlignedVm, "before" | "after">,
): string[] {
  return [...secret].flatMap((name) => [before.get(name) ?? "", after.get(name) ?? ""]);
}

/** A value as text. `used` are the parameters that go into it. */
export function valueText(
  path: Path,
  value: Json | undefined,
  used: readonly string[],
  comparison: Comparison,
  values: Pick<AlignedVm, "before" | "after">,
): string | undefined {
  const isSecret = value !== undefined && used.some((name) => comparison.secret.has(name));
  return isSecret ? HIDDEN : showValue(path, value, secretValues(comparison, values));
}

/** All that an error about this VM must not quote. */
export function secretsOf(comparison: Comparison, aligned: AlignedVm): string[] {
  return [
    ...secretsIn([aligned.live, comparison.template, comparison.base]),
    ...secretValues(comparison, aligned),
  ];
}
