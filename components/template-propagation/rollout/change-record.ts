// The annotation `shiftyard/changes`. A VM's owner can write it too, so it is read as untrusted input.
import { z } from "zod";
import { type JsonObject, parseJson } from "../../platform/json.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { roomFor } from "../plan/one-vm/room.ts";
import type { RecordedChange } from "../plan/types.ts";
import { CHANGES_ANNOTATION } from "../vm/annotations.ts";
import { isMetadata, type PlannedChange } from "../vm/change.ts";

const FORMAT = 1;
const MAX_ENTRIES = 20;
const MAX_BYTES = 4096;

type Author = Pick<RecordedChange, "stack" | "message">;
type Entry = Omit<RecordedChange, "time" | keyof Author>;

export const RESTART_ENTRY: Entry = { action: "restart", path: "" };

const line = z.string().transform((text) => oneLine(text, 200));
const entrySchema = z.object({
  time: z.iso.datetime(),
  stack: line,
  message: line.optional(),
  stagedOn: line.optional(),
  action: z.enum(["restart", "rollBack"]).optional(),
  path: line,
  from: line.optional(),
  to: line.optional(),
  movedFrom: line.optional(),
  difference: line.optional(),
});
const recordSchema = z.object({ format: z.number(), changes: z.unknown().optional() });

/** What Shiftyard changed on a VM, oldest first. What is damaged, or of a later format, is left out. */
export function readChangeRecord(vm: Pick<Metadata, "annotations">): RecordedChange[] {
  return entriesOf(vm) ?? [];
}

/**
 * The annotation with one write's changes added, and the oldest dropped to keep within the bounds and within
 * `room` bytes. Undefined if it is to stay as it is.
 */
export function extendChangeRecord(
  vm: Pick<Metadata, "annotations">,
  write: Author & { time: Date; changes: readonly PlannedChange[]; stagedOn?: string | undefined },
  room = MAX_BYTES,
): string | undefined {
  const added = write.changes
    .filter(({ outcome }) => outcome === "apply")
    // If one write has more than fits, its labels and annotations are dropped first.
    .sort((a, b) => Number(isMetadata(b)) - Number(isMetadata(a)))
    .map(({ path, from, to, movedFrom, difference }) => ({
      path,
      from,
      to,
      movedFrom,
      difference,
      stagedOn: write.stagedOn?.slice(0, 8),
    }));
  return extended(vm, added, write, room);
}

/** The annotation with a restart or a rollback added, to go with `patch`. */
export function recordOf(
  vm: KubeObject,
  { stack, message }: Author,
  entries: Entry[],
  patch: JsonObject = {},
): Record<string, string> {
  const text = extended(
    vm.metadata,
    entries,
    { time: new Date(), stack, message },
    roomFor(CHANGES_ANNOTATION, vm, patch),
  );
  return text ? { [CHANGES_ANNOTATION]: text } : {};
}

function extended(
  vm: Pick<Metadata, "annotations">,
  entries: Entry[],
  { time, stack, message }: Author & { time: Date },
  room: number,
): string | undefined {
  const earlier = entriesOf(vm);
  const added = entries.map((entry) => ({
    time: time.toISOString().replace(/\.\d+Z$/, "Z"),
    stack,
    message,
    ...entry,
  }));
  if (!earlier || added.length === 0) return undefined;
  for (const changes = [...earlier, ...added].slice(-MAX_ENTRIES); changes.length > 0; changes.shift()) {
    const text = JSON.stringify({ format: FORMAT, changes });
    if (Buffer.byteLength(text) <= Math.min(room, MAX_BYTES)) return text;
  }
  return undefined;
}

/** Undefined for a later format, which must not be overwritten. */
function entriesOf({ annotations }: Pick<Metadata, "annotations">): RecordedChange[] | undefined {
  const { format = FORMAT, changes } =
    recordSchema.safeParse(parseJson(annotations?.[CHANGES_ANNOTATION])).data ?? {};
  if (format > FORMAT) return undefined;
  const entries: unknown[] = Array.isArray(changes) ? changes.slice(-MAX_ENTRIES) : [];
  return entries.flatMap((entry) => entrySchema.safeParse(entry).data ?? []);
}
