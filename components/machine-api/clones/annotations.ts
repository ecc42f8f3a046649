// What Shiftyard records on a clone, so that a stack can go on without the source and without its state.
import { z } from "zod";
import { ShiftyardError } from "../../platform/errors.ts";
import { refuseNewerFormat } from "../../platform/format-version.ts";
import { canonical } from "../../platform/json.ts";
import { type MachineSet, machineTemplateSchema, selectorSchema } from "../objects.ts";

export const SOURCE_ANNOTATION = "shiftyard/source";

/** Raise it only together with a migration. */
const FORMAT = 1;

const formatSchema = z.object({ format: z.number() });
const sourceRecordSchema = z.object({
  source: z.string(),
  selector: selectorSchema,
  template: machineTemplateSchema,
});

/** A source as it was last seen, before any override. The selector is the clone's, and never changes. */
export type SourceRecord = z.infer<typeof sourceRecordSchema>;

export function encodeAnnotation(value: object): string {
  return canonical({ format: FORMAT, ...value });
}

/** Undefined if the annotation is missing or damaged. */
export function decodeAnnotation<T>(
  { metadata }: MachineSet,
  key: string,
  schema: z.ZodType<T>,
): T | undefined {
  const value = parseJson(metadata.annotations?.[key]);
  refuseNewerFormat(
    `MachineSet ${metadata.name}: ${key}`,
    formatSchema.safeParse(value).data?.format,
    FORMAT,
  );
  return schema.safeParse(value).data;
}

/** `fix` is what the user is told to do if the record cannot be read. */
export function sourceRecordOn(
  clone: MachineSet,
  fix = "Put it back with `oc annotate`; `pulumi stack export` shows its last value.",
): SourceRecord {
  const record = decodeAnnotation(clone, SOURCE_ANNOTATION, sourceRecordSchema);
  if (record) return record;
  throw new ShiftyardError(
    `MachineSet ${clone.metadata.name} is this stack's, but its annotation ${SOURCE_ANNOTATION} is damaged or gone. ${fix}`,
  );
}

/** Undefined if it is not JSON. */
export function parseJson(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
