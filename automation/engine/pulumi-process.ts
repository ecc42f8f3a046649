// Starts `pulumi` for the Automation API. The SDK's own way has three problems: Pulumi shares our process group,
// so Ctrl-C reaches it twice; its process id, which a lock names, is hidden; and errors quote standard output,
// which may hold secrets.
import { getCompileCacheDir } from "node:module";
import { execa } from "execa";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { hideSpans, spansOf, urlPasswords } from "../../components/platform/redaction.ts";

/** How long the engine gets to finish the steps under way. CI runners allow little more before they kill. */
export const STOP_GRACE_MS = 5000;
const KILL_AFTER_MS = 60_000;

export interface ProcessOptions {
  signal?: AbortSignal | undefined;
  /** Learns Pulumi's process id, which is also that of its process group. */
  onStart?: ((pid: number) => void) | undefined;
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
  { signal, onStart }: ProcessOptions = {},
): Promise<{ stdout: string; stderr: string; code: number }> {
  signal?.throwIfAborted();
  const child = execa("pulumi", [...args, "--non-interactive"], {
    cwd,
    stdin: "ignore",
    // The program and the provider load Pulumi's SDK before any code of ours can turn the compile cache on.
    env: { PULUMI_SKIP_UPDATE_CHECK: "true", NODE_COMPILE_CACHE: compileCache(), ...env },
    detached: process.platform !== "win32",
    maxBuffer: 2 ** 28,
    reject: false,
  });

  // After one SIGINT nothing new begins, and a second abandons what is under way. Pulumi unlocks after either.
  const timers: NodeJS.Timeout[] = [];
  const send = (name: NodeJS.Signals, afterMs: number) =>
    timers.push(setTimeout(() => child.kill(name), afterMs));
  const stop = () => [send("SIGINT", 0), send("SIGINT", STOP_GRACE_MS), send("SIGKILL", KILL_AFTER_MS)];
  signal?.addEventListener("abort", stop);
  if (child.pid) onStart?.(child.pid);
  const { stdout, stderr, exitCode, signal: killedBy, code } = await child;
  signal?.removeEventListener("abort", stop);
  timers.forEach(clearTimeout);

  if (exitCode === 0) return { stdout, stderr, code: 0 };
  const ending = killedBy ? `was ended by ${killedBy}` : `failed (${exitCode ?? code})`;
  throw new PulumiError(stderr.trim() || `pulumi ${args[0]} ${ending}.`, killedBy !== undefined);
}

function compileCache(): string | undefined {
  return process.env.NODE_COMPILE_CACHE ?? getCompileCacheDir();
}

/** A backend's URL may carry a password or a signature, and Pulumi quotes it in some errors. */
export function redactCredentials(text: string): string {
  const signatures = spansOf(text, /([?&][\w-]*(?:sig|signature|password|token|secret|key)=)[^\s"'&]+/gi);
  return hideSpans(text, [...urlPasswords(text), ...signatures], "***");
}
