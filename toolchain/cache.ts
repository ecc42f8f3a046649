// The toolchain runs before `npm ci`, so it uses nothing but Node's own modules.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const CHECKOUT = dirname(import.meta.dirname);

/** A variable that `toolchain/run` sets. */
export function setting(name: "SHIFTYARD_CACHE" | "SHIFTYARD_CONDA"): string {
  const value = process.env[name];
  if (!value) throw new Error("Run this through toolchain/run, as the npm scripts do.");
  return value;
}

export function say(line: string): void {
  process.stderr.write(`toolchain: ${line}\n`);
}

/**
 * The cache folder that `build` fills, built once for each `recipe`. A link publishes the folder when it
 * is complete, so an interrupted build is never used.
 */
export async function cached(
  name: string,
  recipe: unknown,
  build: (folder: string) => Promise<void>,
  signal?: AbortSignal,
): Promise<string> {
  const cache = setting("SHIFTYARD_CACHE");
  const link = cachedPath(name, recipe);
  if (existsSync(link)) return link;
  mkdirSync(join(cache, "store"), { recursive: true });
  await exclusively(
    `${link}.lock`,
    async () => {
      if (existsSync(link)) return;
      const draft = mkdtempSync(join(cache, "store", `${name}.`));
      try {
        await build(draft);
      } catch (error) {
        rmSync(draft, { recursive: true, force: true });
        throw error;
      }
      pointLink(link, draft);
    },
    signal,
  );
  return link;
}

export function cachedPath(name: string, recipe: unknown): string {
  const hash = createHash("sha256").update(JSON.stringify(recipe)).digest("hex").slice(0, 10);
  return join(setting("SHIFTYARD_CACHE"), `${name}-${hash}`);
}

export function pointLink(link: string, target: string): void {
  const draft = `${link}.${process.pid}`;
  symlinkSync(target, draft);
  renameSync(draft, link);
}

/** Runs `work` while no other process holds the lock. A lock whose holder has died is taken over. */
export async function exclusively<T>(lock: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  while (!tryLock(lock)) await sleep(200, undefined, { signal });
  try {
    return await work();
  } finally {
    rmSync(lock, { force: true });
  }
}

function tryLock(lock: string): boolean {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ESRCH") rmSync(lock, { force: true });
  }
  return false;
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  /** Ends the program, and all that it has started. */
  signal?: AbortSignal | undefined;
  onErrorLine?: (line: string) => void;
}

/** Runs a program quietly and gives its standard output. All that it printed shows if it fails. */
export async function run(
  command: string,
  args: readonly string[],
  { cwd, env, signal, onErrorLine }: RunOptions = {},
): Promise<string> {
  signal?.throwIfAborted();
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    // Go's compilers outlive a `go build` that is killed alone, so they get a process group to be ended with.
    detached: signal !== undefined,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const stop = () => child.pid && child.exitCode === null && process.kill(-child.pid, "SIGINT");
  signal?.addEventListener("abort", stop);
  let stderr = "";
  createInterface(child.stderr).on("line", (line) => {
    stderr += `${line}\n`;
    onErrorLine?.(line);
  });
  const exit = new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
  const [stdout, code] = await Promise.all([text(child.stdout), exit]).finally(() =>
    signal?.removeEventListener("abort", stop),
  );
  signal?.throwIfAborted();
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${(stdout + stderr).slice(-4000)}`);
  return stdout;
}
