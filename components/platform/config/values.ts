// Schemas of the values that several config sections take.
import { z } from "zod";
import { parseSelector } from "../kube/label-selector.ts";

export const text = z.string().min(1);

export const namespaceName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "is not a namespace name. Use a-z, 0-9 and hyphens.");

export const labelSelector = z
  .string()
  .refine(
    (value) => parseSelector(value),
    "is not a label selector. Write it as for `oc get -l`, such as tier=web,env!=dev.",
  );
