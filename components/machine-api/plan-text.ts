// The table in which preview and `up` show the clones.
import { count } from "../platform/text.ts";
import type { Clone, ClonePlan } from "./clones/clone.ts";
import { awsOf } from "./objects.ts";

/** A sign as in a diff, a name, and what there is to say of it. A long row is broken between those facts. */
export type Row = [sign: string, name: string, ...facts: string[]];

/** Pulumi indents a message by four, which makes 100 columns. */
const WIDTH = 96;

export function formatRows(rows: readonly Row[]): string[] {
  const width = Math.max(0, ...rows.map(([, name]) => name.length));
  return rows.flatMap(([sign, name, first = "", ...others]) => {
    const start = `  ${sign} ${name.padEnd(width)}  `;
    const lines: string[] = [];
    let line = start + first;
    for (const fact of others) {
      if (`${line}, ${fact},`.length <= WIDTH) line += `, ${fact}`;
      else {
        lines.push(`${line},`);
        line = " ".repeat(start.length) + fact;
      }
    }
    return [...lines, line];
  });
}

/** These come first, as they are what cannot be undone. */
export function removedNodeLines({ removedNodes }: ClonePlan): string[] {
  return removedNodes.map(({ name, set }) => `  - Node ${name}: drained and deleted, from ${set}`);
}

/** `details` follow the count and the instance type. */
export function cloneRow(clone: Clone, details: readonly string[] = []): Row {
  const { name, live, replicas, record, instanceType, amiId } = clone;
  const known = (...facts: (string | undefined)[]) => facts.flatMap((fact) => fact || []);
  const machines = count(replicas, "Machine");
  if (!live) return ["+", name, ...known(machines, instanceType, ...details, `cloned from ${record.source}`)];

  const { ami, instanceType: liveType } = awsOf(live) ?? {};
  const resized = live.spec.replicas !== replicas && `${live.spec.replicas} -> ${machines}`;
  const retyped = instanceType && instanceType !== liveType && `${liveType} -> ${instanceType}`;
  const reimaged = amiId !== ami?.id && `${ami?.id} -> ${amiId ?? "a new AMI"}`;
  const facts = known(resized || machines, retyped || liveType, reimaged || undefined, ...details);
  return [resized || retyped || reimaged ? "~" : "=", name, ...facts];
}
