// What a component does in a preview that does not know all of its args.
import * as pulumi from "@pulumi/pulumi";
import type { Scope } from "./scope.ts";
import { knownValue } from "./sdk-internals.ts";

export interface WhileUnknown {
  /** The paths of the args, such as `pools.gpu.tags`, that have no say in what is made, shrunk or deleted. */
  dispensable: RegExp;
  /** Where any other arg is unknown, declares the children that the state holds, so that none shows as deleted. */
  redeclare(scope: Scope): Promise<void>;
}

/** The args without those that are unknown and dispensable, and the paths of these. */
export async function withoutUnknown(
  args: unknown,
  dispensable: RegExp,
  parent: string[] = [],
): Promise<{ args: unknown; omitted: string[] }> {
  if (!isPlainObject(args)) return { args, omitted: [] };
  const entries: [string, unknown][] = [];
  const omitted: string[] = [];
  for (const [key, value] of Object.entries(args)) {
    const path = [...parent, key];
    if (dispensable.test(path.join(".")) && !(await knownValue(pulumi.output([value])))) {
      omitted.push(path.join("."));
      continue;
    }
    const inner = await withoutUnknown(value, dispensable, path);
    entries.push([key, inner.args]);
    omitted.push(...inner.omitted);
  }
  return { args: Object.fromEntries(entries), omitted };
}

function isPlainObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
