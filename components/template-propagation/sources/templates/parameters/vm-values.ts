// A VM's parameter values for a merge, with what is in doubt about them.
import type { Json } from "../../../../platform/json.ts";
import { equal } from "../../../vm/model/equality.ts";
import { leaves } from "../../../vm/model/tree.ts";
import type { Bindings } from "./parameters.ts";
import type { Recovered } from "./recover.ts";
import { references, substitute } from "./substitute.ts";

/** The bindings are those of the first reading, but `chosen` has only what every reading agrees on. */
export interface VmValues extends Bindings, Pick<Recovered, "unreadable" | "inPlaceOnly"> {
  readings: [Bindings, ...Bindings[]];
  /** Parameters whose value depends on the reading. */
  ambiguous: ReadonlySet<string>;
}

export function vmValues(
  readings: VmValues["readings"],
  { unreadable, inPlaceOnly }: Pick<Recovered, "unreadable" | "inPlaceOnly">,
): VmValues {
  const [first, ...others] = readings;
  const { before } = first;
  const common = { readings, unreadable, inPlaceOnly };
  if (others.length === 0) return { ...first, ...common, ambiguous: new Set() };
  const ambiguous = [...before].filter(([name, value]) =>
    others.some((other) => other.before.get(name) !== value),
  );
  return {
    ...common,
    before,
    // Where one value must serve, as in a map's key, the VM's own does.
    after: new Map([...first.after, ...ambiguous.filter(([name]) => first.after.has(name))]),
    chosen: new Set([...first.chosen].filter((name) => others.every(({ chosen }) => chosen.has(name)))),
    ambiguous: new Set(ambiguous.map(([name]) => name)),
  };
}

/** The parameters that leave it open what `template` is for this VM. None, if every reading gives the same. */
export function uncertainParameters(base: Json, template: Json, values: VmValues): string[] {
  const { ambiguous, inPlaceOnly, readings, before } = values;
  if (ambiguous.size + inPlaceOnly.size === 0) return [];
  const needed = [...new Set(references(template))];
  const first = substitute(template, readings[0].after);
  const differs =
    needed.some((name) => ambiguous.has(name)) &&
    readings.some(({ after }) => !equal(substitute(template, after), first));
  const isMoved = (name: string) => {
    const isMultiLine = before.get(name)?.includes("\n") ?? false;
    return !equal(linesUsing(name, base, isMultiLine), linesUsing(name, template, isMultiLine));
  };
  return needed.filter(
    (name) => (differs && ambiguous.has(name)) || (inPlaceOnly.has(name) && isMoved(name)),
  );
}

/** The lines that use a parameter. If lines may have been added after it, only what follows it matters. */
function linesUsing(name: string, value: Json, isMultiLine: boolean): string[] {
  return [...leaves(value)]
    .flatMap(([, leaf]) => String(leaf).split("\n"))
    .filter((line) => references(line).includes(name))
    .map((line) => (isMultiLine ? line.slice(line.indexOf(`\${${name}}`)) : line));
}
