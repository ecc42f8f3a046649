// Whether a stack may start, given how the stacks before it have ended.
import type { ChangedMachine, Standing } from "../../components/platform/standing.ts";
import { count, someOf } from "../../components/platform/text.ts";
import type { Result, SkipReason } from "../report.ts";

const MINUTE_MS = 60_000;
/** A change that waits for weekly windows takes a week to reach all machines. Any before that is another change. */
const ONE_CHANGE_MS = 7 * 24 * 60 * MINUTE_MS;

export interface EarlierStack {
  stack: string;
  result: Result;
  /** Absent if its `up` did not run. */
  standing?: Standing | undefined;
}

/** None if the stack may start. */
export function skipReasons(earlier: readonly EarlierStack[], soakMinutes: number, now: Date): SkipReason[] {
  return earlier.flatMap((each) => {
    const reason = failure(each) ?? unfinished(each) ?? soak(each, soakMinutes, now);
    return reason ? { stack: each.stack, ...reason } : [];
  });
}

/** For stacks that `--all` could not take. Their followers must not overtake them. */
export function notCreatedReasons(stacks: readonly string[]): SkipReason[] {
  return stacks.map((stack) => ({ stack, kind: "notCreated", text: `${stack} is not in the backend yet` }));
}

/** `blocked` takes a person to clear, and `waiting` may clear by itself. */
export function resultOfSkip(reasons: readonly SkipReason[]): Result {
  return reasons.some(({ kind }) => ["failed", "rolledBack", "blocked"].includes(kind))
    ? "blocked"
    : "waiting";
}

type Reason = Omit<SkipReason, "stack">;

function failure({ stack, result, standing }: EarlierStack): Reason | undefined {
  const failed = standing?.failed ?? [];
  const rolledBack = failed.filter((each) => each.rolledBack);
  if (rolledBack.length > 0) return { kind: "rolledBack", text: `${stack} rolled back ${names(rolledBack)}` };
  if (failed.length > 0) return { kind: "failed", text: `${names(failed)} failed in ${stack}` };
  if (result === "failed") return { kind: "failed", text: `${stack} failed` };
  return result === "blocked" ? { kind: "blocked", text: `${stack} was skipped` } : undefined;
}

function unfinished({ stack, result, standing }: EarlierStack): Reason | undefined {
  if (result === "waiting") return { kind: "waiting", text: `${stack} has not had its turn` };
  const waiting = standing?.waiting ?? [];
  if (waiting.length === 0) return undefined;
  const openings = waiting.flatMap(({ until }) => (until ? Date.parse(until) : []));
  const text = `${stack} has work left for ${names(waiting)}`;
  if (openings.length === 0) return { kind: "unfinished", text };
  const until = latest(openings);
  return { kind: "unfinished", text: `${text}, and its window opens at ${shown(until)}`, until: iso(until) };
}

function soak({ stack, standing }: EarlierStack, soakMinutes: number, now: Date): Reason | undefined {
  if (soakMinutes === 0) return undefined;
  const machines = inLatestChange(standing?.changed ?? [], soakMinutes, now);
  const unhealthy = machines.filter(({ problem }) => problem !== undefined);
  if (unhealthy.length > 0) {
    const problems = unhealthy.map(({ machine, problem }) => `${machine} ${problem}`);
    return { kind: "unhealthy", text: `in ${stack}, ${someOf(problems)}` };
  }
  const starts = machines.flatMap(({ changedAt, healthySince = changedAt }) => [changedAt, healthySince]);
  const until = latest(starts.map(Date.parse)) + soakMinutes * MINUTE_MS;
  // Other stacks may have run for hours since this one's health was read.
  if (until <= (standing?.readAt ? Date.parse(standing.readAt) : now.getTime())) return undefined;
  if (until <= now.getTime())
    return {
      kind: "soaking",
      text: `${stack} was last checked before its soak had ended`,
      until: iso(until),
    };
  const text = `${stack} must stay healthy for ${count(soakMinutes, "minute")}, until ${shown(until)}`;
  return { kind: "soaking", text, until: iso(until) };
}

/** A machine that fell ill long after its change must not hold up every later one. */
function inLatestChange(
  changed: readonly ChangedMachine[],
  soakMinutes: number,
  now: Date,
): ChangedMachine[] {
  // A VM's owner can write its record, and a time far in the future would hold up the stack for good.
  const credible = changed.filter(({ changedAt }) => Date.parse(changedAt) < now.getTime() + 60 * MINUTE_MS);
  const last = latest(credible.map(({ changedAt }) => Date.parse(changedAt)));
  const first = last - Math.max(ONE_CHANGE_MS, soakMinutes * MINUTE_MS);
  return credible.filter(({ changedAt }) => Date.parse(changedAt) >= first);
}

function latest(times: readonly number[]): number {
  return times.reduce((most, time) => (time > most ? time : most), -Infinity);
}

function names(machines: readonly { machine: string }[]): string {
  return someOf([...new Set(machines.map(({ machine }) => machine))]);
}

function iso(time: number): string {
  return new Date(time).toISOString();
}

/** Rounded up, so that a run at that time finds the wait over. */
function shown(time: number): string {
  return `${iso(Math.ceil(time / MINUTE_MS) * MINUTE_MS)
    .slice(0, 16)
    .replace("T", " ")} UTC`;
}
