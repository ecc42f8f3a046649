// How the processes of a run learn that it was cancelled, or that its engine has died. Pulumi starts each plugin
// in a process group of its own, so no signal to `pulumi` reaches a provider, a probe or the program.
import { readFileSync } from "node:fs";
import { ShiftyardError } from "../errors.ts";
import { onCancelRequest, onEngineExit } from "./sdk-internals.ts";

const POLL_MS = 250;

const cancellation = new AbortController();
let isFollowing = false;

/**
 * In a provider, aborts at the first Ctrl-C. The engine then waits for the calls under way, so a provider that
 * works through many machines must look at this before each one.
 */
export const cancelled: AbortSignal = cancellation.signal;

/** Fails a provider's call once the run is cancelled. `left` is a sentence on what remains to be done. */
export function failIfCancelled(left: string): void {
  if (cancelled.aborted) throw new ShiftyardError(`The run was cancelled. ${left}`);
}

/** For a provider's process: hears a cancellation, and exits when the engine does. */
export function followEngine(): void {
  if (isFollowing) return;
  isFollowing = true;
  onCancelRequest(() => cancellation.abort());
  onEngineExit(exit);
}

/**
 * For a probe or the program, which the engine starts through a plugin that can outlive it: exits once the
 * `pulumi` above this process is gone. It does nothing where there is no such process, or no `/proc`.
 */
export function exitWithEngine(): void {
  const engine = engineAbove(process.ppid);
  if (isFollowing || engine === undefined) return;
  isFollowing = true;
  setInterval(() => engineAbove(process.ppid) === engine || exit(), POLL_MS).unref();
}

/** The command line of the `pulumi` above this process. Empty where there is no such process, or no `/proc`. */
export function engineArguments(): string[] {
  const engine = engineAbove(process.ppid);
  return engine === undefined ? [] : readFileSync(`/proc/${engine}/cmdline`, "utf8").split("\0");
}

// Every step is safe against a kill at any point, and nobody is left to read a result.
function exit(): never {
  process.exit(1);
}

/** The nearest process called `pulumi`, from `pid` upwards. A dead process has no children, so it is never found. */
function engineAbove(pid: number): number | undefined {
  const { name, parent } = processStatus(pid) ?? {};
  if (name === "pulumi") return pid;
  return parent ? engineAbove(parent) : undefined;
}

function processStatus(pid: number): { name: string | undefined; parent: number } | undefined {
  try {
    const [, name, parent] = /\((.*)\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    return { name, parent: Number(parent) };
  } catch {
    return undefined;
  }
}
