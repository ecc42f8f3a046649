// The annotation `shiftyard/changes`. A VM's owner can write it too, so it is read as untrusted input.
import { z } from "zod";
import { type JsonObject, parseJson } from "../../platform/json.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { roomFor } from "../plan/one-vm/room.ts";
import type { RecordedChange } from "../plan/types.ts";
import { type Annotations, CHANGES_ANNOTATION } from "../vm/annotations.ts";
import { isApplied, isMetadata, type PlannedChange } from "../vm/change.ts";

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

/** The entries for a write. `stagedOn` is the UID of an instance that cannot take it. */
export function entriesFor(changes: readonly PlannedChange[], stagedOn?: string): Entry[] {
  // If one write has more than fits, its labels and annotations are dropped first.
  const applied = changes.filter(isApplied).sort((a, b) => Number(isMetadata(b)) - Number(isMetadata(a)));
  return applied.map(({ path, from, to, movedFrom, difference }) => ({
    path,
    from,
    to,
    movedFrom,
    difference,
    stagedOn: stagedOn?.slice(0, 8),
  }));
}

/** The annotation to go with `patch`: with these entries added, and the oldest dropped until it fits. */
export function extendChangeRecord(
  vm: KubeObject,
  { stack, message }: Author,
  entries: Entry[],
  patch: JsonObject = {},
): Annotations {
  const earlier = entriesOf(vm.metadata);
  if (!earlier || entries.length === 0) return {};
  const time = new Date().toISOString().replace(/\.\d+Z$/, "Z");
  const added = entries.map((entry) => ({ time, stack, message, ...entry }));
  const room = Math.min(MAX_BYTES, roomFor(CHANGES_ANNOTATION, vm, patch));
  for (const changes = [...earlier, ...added].slice(-MAX_ENTRIES); changes.length > 0; changes.shift()) {
    const text = JSON.stringify({ format: FORMAT, changes });
    if (Buffer.byteLength(text) <= room) return { [CHANGES_ANNOTATION]: text };
  }
  return {};
}

/** Undefined for a later format, which must not be overwritten. */
function entriesOf({ annotations }: Pick<Metadata, "annotations">): RecordedChange[] | undefined {
  const { format = FORMAT, changes } =
    recordSchema.safeParse(parseJson(annotations?.[CHANGES_ANNOTATION])).data ?? {};
  if (format > FORMAT) return undefined;
  const entries: unknown[] = Array.isArray(changes) ? changes.slice(-MAX_ENTRIES) : [];
  return entries.flatMap((entry) => entrySchema.safeParse(entry).data ?? []);
}
