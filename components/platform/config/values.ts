// Schemas of the values that several config sections take.
import { z } from "zod";
import { parseSelector } from "../kube/label-selector.ts";

export const text = z.string().min(1);

/** A length of time. Node's timers fire at once when they are set for more than 24 days. */
export const seconds = z
  .number()
  .positive()
  .max(7 * 24 * 3600);

/** A list that narrows a choice, and chooses all if it is unset. An empty one must not be taken for that. */
export function narrowingList<Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> {
  return z.array(item).min(1, "is empty. Add an entry, or remove the key to choose all.").default([]);
}

export const namespaceName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "is not a namespace name. Use a-z, 0-9 and hyphens.");

/** An empty selector would match everything, so it is refused. */
export const labelSelector = z
  .string()
  .refine(
    (value) => parseSelector(value)?.matchExpressions?.length,
    "is not a label selector. Write it as for `oc get -l`, such as tier=web,env!=dev.",
  );
