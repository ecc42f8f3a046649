// Schemas of the values that several parts of the config take.
import { z } from "zod";
import { labelSelector, namespaceName } from "../../platform/config/values.ts";
import { HAZARDS, type HoldKind } from "../vm/reasons/hazards.ts";

export const holdKind = z.enum(Object.keys(HAZARDS) as HoldKind[]).meta({ title: "HoldKind" });

export const templateName = z
  .string()
  .regex(/^[^/\s]+\/[^/\s]+$/, "is not a Template's full name. Write namespace/name.");

/** The keys by which a policy or a rule chooses its VMs. */
export const vmChoice = {
  templates: z
    .array(templateName)
    .min(1)
    .optional()
    .describe("Only VMs of these Templates, each as `namespace/name`."),
  namespaces: z.array(namespaceName).min(1).optional().describe("Only VMs in these namespaces."),
  selector: labelSelector.default("").describe("Only VMs that match this label selector."),
};
