// The sections of a stack file, as JSON Schemas.
import { z } from "zod";
import { stackSchema } from "../components/stack-config.ts";

export type Schema = z.core.JSONSchema.JSONSchema;

export const SECTIONS = fieldsOf(
  z.toJSONSchema(stackSchema, { io: "input", override: dropSafeIntegerLimits }),
);

function dropSafeIntegerLimits({ jsonSchema }: { jsonSchema: Schema }): void {
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
}

export function fieldsOf(schema: Schema): [string, Schema][] {
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>);
}

export function inner(schema: unknown): Schema | undefined {
  return typeof schema === "object" && !Array.isArray(schema) ? (schema as Schema) : undefined;
}
