// The table in which preview and `up` show the clones.
import { count } from "../platform/text.ts";
import type { Clone, ClonePlan } from "./clones/clone.ts";
import { awsOf } from "./objects.ts";

/** A sign as in a diff, a name, and what there is to say of it. */
export type Row = [sign: string, name: string, text: string];

export function formatRows(rows: readonly Row[]): string[] {
  const width = Math.max(0, ...rows.map(([, name]) => name.length));
  return rows.map(([sign, name, text]) => `  ${sign} ${name.padEnd(width)}  ${text}`);
}

/** These come first, as they are what cannot be undone. */
export function removedNodeLines({ removedNodes }: ClonePlan): string[] {
  return removedNodes.map(({ name, set }) => `  - Node ${name}: drained and deleted, from ${set}`);
}

/** `details` follow the count and the instance type. */
export function cloneRow(clone: Clone, details: readonly string[] = []): Row {
  const { name, live, replicas, record, instanceType, amiId } = clone;
  const join = (...parts: (string | undefined)[]) => parts.filter(Boolean).join(", ");
  const machines = count(replicas, "Machine");
  if (!live) return ["+", name, join(machines, instanceType, ...details, `cloned from ${record.source}`)];

  const { ami, instanceType: liveType } = awsOf(live) ?? {};
  const resized = live.spec.replicas !== replicas && `${live.spec.replicas} -> ${machines}`;
  const retyped = instanceType && instanceType !== liveType && `${liveType} -> ${instanceType}`;
  const reimaged = amiId !== ami?.id && `${ami?.id} -> ${amiId ?? "a new AMI"}`;
  const text = join(resized || machines, retyped || liveType, reimaged || undefined, ...details);
  return [resized || retyped || reimaged ? "~" : "=", name, text];
}
