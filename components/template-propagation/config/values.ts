// Schemas of the values that several parts of the config take.
import { z } from "zod";
import { HAZARDS, type HoldKind } from "../vm/reasons/hazards.ts";

export const holdKind = z.enum(Object.keys(HAZARDS) as HoldKind[]).meta({ title: "HoldKind" });

export const templateName = z
  .string()
  .regex(/^[^/\s]+\/[^/\s]+$/, "is not a Template's full name. Write namespace/name.");
