// Tells whether a stack lock was left by a killed watcher. Each run is recorded on the Lease before Pulumi
// starts, and a self-managed backend's lock names the host, process and time of its holder.
import { existsSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { z } from "zod";
import { codeOf } from "../../components/platform/errors.ts";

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
export function isOwnStaleLock(
  error: string,
  unfinished: readonly PulumiProcess[],
  isAlive: (run: PulumiProcess) => boolean = isRunning,
): boolean {
  const stated = Number(/the stack is currently locked by (\d+) lock/.exec(error)?.[1]);
  const locks = [...error.matchAll(/ created by .*@(\S+) \(pid (\d+)\) at (\S+)$/gm)];
  // `pulumi cancel` removes every lock, so every one of them must be ours.
  return (
    locks.length === stated &&
    locks.every(([, host, pid, at = ""]) =>
      unfinished.some((run) => {
        // A lock's time is cut to the second.
        const delay = Date.parse(at) + 1000 - Date.parse(run.at);
        const matches = run.host === host && run.pid === Number(pid) && delay >= 0 && delay < LOCKS_WITHIN_MS;
        return matches && !isAlive(run);
      }),
    )
  );
}

/** A process on another host counts as ended, since a watcher stops Pulumi before its Lease can be taken. */
function isRunning({ host, pid }: PulumiProcess): boolean {
  if (host !== hostname()) return false;
  try {
    // A restarted container keeps its host name and hands out the same ids, so a live id proves little.
    if (existsSync("/proc/self")) return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("pulumi");
    return process.kill(pid, 0);
  } catch (error) {
    return !["ENOENT", "ESRCH"].includes(codeOf(error) ?? "");
  }
}
