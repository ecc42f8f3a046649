// Starts `pulumi` for the Automation API. The SDK's own way has three problems: Pulumi shares our process group,
// so Ctrl-C reaches it twice; its process id, which a lock names, is hidden; and errors quote standard output,
// which may hold secrets.
import { execa } from "execa";
import { ShiftyardError } from "../../components/platform/errors.ts";

/** How long the engine gets to finish the steps under way. CI runners allow little more before they kill. */
export const STOP_GRACE_MS = 5000;
const KILL_AFTER_MS = 60_000;

/** A shell that becomes Pulumi, with the same process id, once we send a line. If we die first, it exits. */
const WAIT_FOR_GO = 'read -r go && exec "$0" "$@"';

export interface ProcessOptions {
  signal?: AbortSignal | undefined;
  /** Learns the process id before Pulumi starts. If it rejects, Pulumi never does. */
  beforeStart?: ((pid: number) => Promise<void>) | undefined;
}

/** Pulumi failed. The message is its standard error alone. */
export class PulumiError extends ShiftyardError {
  /** It was killed, and so had no chance to unlock the stack. */
  readonly killed: boolean;

  constructor(stderr: string, killed: boolean) {
    super(redactCredentials(stderr.replace(/^error: /gm, "").trim()));
    this.killed = killed;
  }
}

export async function runPulumi(
  args: readonly string[],
  cwd: string,
  env: Record<string, string>,
  { signal, beforeStart }: ProcessOptions = {},
): Promise<{ stdout: string; stderr: string; code: number }> {
  signal?.throwIfAborted();
  const command = ["pulumi", ...args, "--non-interactive"];
  const [file = "", ...rest] = beforeStart ? ["sh", "-c", WAIT_FOR_GO, ...command] : command;
  const child = execa(file, rest, {
    cwd,
    env: { PULUMI_SKIP_UPDATE_CHECK: "true", ...env },
    detached: process.platform !== "win32",
    maxBuffer: 2 ** 28,
    reject: false,
  });

  // One SIGINT lets the steps under way finish, and a second abandons them. Pulumi unlocks after either.
  const timers: NodeJS.Timeout[] = [];
  const send = (name: NodeJS.Signals, afterMs: number) =>
    timers.push(setTimeout(() => child.kill(name), afterMs));
  const stop = () => [send("SIGINT", 0), send("SIGINT", STOP_GRACE_MS), send("SIGKILL", KILL_AFTER_MS)];
  signal?.addEventListener("abort", stop);
  try {
    if (beforeStart && child.pid)
      await Promise.race([child, beforeStart(child.pid).then(() => child.stdin.write("\n"))]);
  } finally {
    child.stdin.end();
    await child;
    signal?.removeEventListener("abort", stop);
    timers.forEach(clearTimeout);
  }

  const { stdout, stderr, exitCode, signal: killedBy, code } = await child;
  if (exitCode === 0) return { stdout, stderr, code: 0 };
  const ending = killedBy ? `was ended by ${killedBy}` : `failed (${exitCode ?? code})`;
  throw new PulumiError(stderr.trim() || `pulumi ${args[0]} ${ending}.`, killedBy !== undefined);
}

/** A backend's URL may carry a password or a signature, and Pulumi quotes it in some errors. */
export function redactCredentials(text: string): string {
  return text
    .replace(/(:\/\/[^\s/:@]*):[^\s/]*@/g, "$1:***@")
    .replace(/([?&][\w-]*(?:sig|signature|password|token|secret|key)=)[^\s"'&]+/gi, "$1***");
}
