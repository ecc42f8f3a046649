// What Shiftyard records on a clone, so that a stack can go on without the source and without its state.
import { z } from "zod";
import { ShiftyardError } from "../../platform/errors.ts";
import { refuseNewerFormat } from "../../platform/format-version.ts";
import { canonical, parseJson } from "../../platform/json.ts";
import { type MachineSet, machineTemplateSchema, NAMESPACE, selectorSchema, SET_LABEL } from "../objects.ts";
import { OWNER_LABEL } from "../ownership.ts";

export const SOURCE_ANNOTATION = "shiftyard/source";

/** Raise it only together with a migration. */
const FORMAT = 1;

const formatSchema = z.object({ format: z.number() });
const sourceRecordSchema = z.object({
  source: z.string(),
  adopted: z.literal(true).optional(),
  selector: selectorSchema,
  template: machineTemplateSchema,
});

/**
 * A source as it was last seen, before any override. The selector is the clone's, and never changes.
 * An adopted set is its own source, as it was when it was adopted.
 */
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
  const { name } = clone.metadata;
  if (!record) {
    throw new ShiftyardError(
      `MachineSet ${name} is this stack's, but its annotation ${SOURCE_ANNOTATION} is damaged or gone. ${fix}`,
    );
  }
  refuseCopy(name, record.adopted ? record.source : (record.selector.matchLabels?.[SET_LABEL] ?? name));
  return record;
}

/** A set that was copied from a clone with `oc get` has its labels, and would be changed and deleted with it. */
export function refuseCopy(name: string, recordedName: string): void {
  if (name === recordedName) return;
  throw new ShiftyardError(
    `MachineSet ${name} has this stack's label, but seems to be a copy of ${recordedName}. To keep it out of the stack, run \`oc label -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${OWNER_LABEL}-\`.`,
  );
}
