// Tells whether a stack lock was left by a killed watcher. Each run is recorded on the Lease as Pulumi
// starts, and a self-managed backend's lock names the host, process and time of its holder.
import { hostname } from "node:os";
import { z } from "zod";
import { codeOf } from "../../components/platform/errors.ts";
import { lockHolders } from "../../components/platform/pulumi/sdk-internals.ts";

/** A Pulumi process, and when it started or took its lock. */
export interface PulumiProcess {
  host: string;
  pid: number;
  at: string;
}

/** Pulumi locks within moments of its start. A later lock is another process's, which has the same id. */
const LOCKS_WITHIN_MS = 120_000;

const processesSchema = z.array(z.object({ host: z.string(), pid: z.int(), at: z.string() }));

export function parseProcesses(annotation: string | undefined): PulumiProcess[] {
  try {
    return processesSchema.parse(JSON.parse(annotation ?? "[]"));
  } catch {
    return [];
  }
}

/** Whether Pulumi's error is about locks, all of which belong to unfinished runs that are now dead. */
export function isOwnStaleLock(error: string, unfinished: readonly PulumiProcess[]): boolean {
  const dead = unfinished.filter((run) => !isRunning(run));
  // `pulumi cancel` removes every lock, so every one of them must be ours.
  return lockHolders(error)?.every((lock) => dead.some((run) => wasTakenBy(lock, run))) ?? false;
}

function wasTakenBy(lock: PulumiProcess, run: PulumiProcess): boolean {
  // A lock's time is cut to the second.
  const delay = Date.parse(lock.at) + 1000 - Date.parse(run.at);
  return lock.host === run.host && lock.pid === run.pid && delay >= 0 && delay < LOCKS_WITHIN_MS;
}

/** A process on another host counts as ended, since a watcher stops Pulumi before its Lease can be taken. */
function isRunning({ host, pid }: PulumiProcess): boolean {
  try {
    // This asks for the group that Pulumi leads. A restarted container keeps its host name, and may have given
    // the id itself to one of this watcher's threads.
    return host === hostname() && process.kill(-pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
