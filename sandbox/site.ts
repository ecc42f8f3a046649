import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

// Linux can end a child when its parent dies, even by `kill -9`.
const TETHER = existsSync("/usr/bin/setpriv") ? ["/usr/bin/setpriv", "--pdeathsig", "KILL"] : [];
/** How long `stop` waits for a start, which may be in the middle of an install. */
const START_GRACE_MS = 120_000;

export interface Daemon {
  readonly process: ChildProcess;
  /** The end of what it has printed. */
  log(): string;
  stop(): Promise<void>;
}

/** This machine cannot run a part of the sandbox. The message says why, and what to install. */
export class Unavailable extends Error {}

/** A temporary folder and everything that was started for it. `stop` ends the lot, last first. */
export class Site {
  readonly dir = mkdtempSync(join(tmpdir(), "shiftyard-"));
  readonly #cleanups: (() => unknown)[] = [];
  readonly #children: ChildProcess[] = [];
  readonly #starts: Promise<unknown>[] = [];
  readonly #stopping = new AbortController();

  /** Aborts when the site stops. */
  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** A new folder in the site. */
  folder(name: string): string {
    let path = join(this.dir, name);
    for (let n = 2; existsSync(path); n++) path = join(this.dir, `${name}-${n}`);
    mkdirSync(path, { recursive: true });
    return path;
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** Has `stop` wait for a start that is under way, which would otherwise add servers and folders after it. */
  starting<T>(start: Promise<T>): Promise<T> {
    this.#starts.push(start);
    return start;
  }

  /** Starts a server in a process group of its own, so that Ctrl-C in the sandbox's shell does not reach it. */
  spawn(name: string, command: readonly string[], env: NodeJS.ProcessEnv = process.env): Daemon {
    const logFile = join(this.dir, `${name}.log`);
    const output = openSync(logFile, "a");
    const [file = "", ...args] = [...TETHER, ...command];
    const child = spawn(file, args, { env, detached: true, stdio: ["ignore", output, output] });
    closeSync(output);
    const exited = once(child, "exit").catch(() => undefined);
    const stop = async () => {
      killGroup(child);
      await exited;
    };
    this.#children.push(child);
    this.defer(stop);
    return { process: child, log: () => readFileSync(logFile, "utf8").slice(-3000), stop };
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.race([Promise.allSettled(this.#starts), sleep(START_GRACE_MS, undefined, { ref: false })]);
    const failures: unknown[] = [];
    for (let cleanup; (cleanup = this.#cleanups.pop());) {
      await Promise.resolve()
        .then(cleanup)
        .catch((error: unknown) => failures.push(error));
    }
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
    if (failures.length > 0) throw new AggregateError(failures, "The sandbox did not stop cleanly.");
  }

  /** Kills the servers and removes the folder, for a process that is exiting and cannot wait for `stop`. */
  abandon(): void {
    this.#children.forEach(killGroup);
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}

function killGroup({ pid, exitCode, signalCode }: ChildProcess): void {
  if (pid && exitCode === null && signalCode === null) process.kill(-pid, "SIGKILL");
}

/** A loopback port that nothing listens on, below the range that the kernel gives to clients. */
export async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 22_000), "127.0.0.1");
    if (!(await once(server, "listening").catch(() => false))) continue;
    const { port } = server.address() as AddressInfo;
    await once(server.close(), "close");
    return port;
  }
}

/** Polls until `probe` gives something truthy. An error counts as "not yet", and is quoted at the deadline. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  seconds = 120,
): Promise<Exclude<T, false | undefined | null>> {
  let last: unknown;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(100)) {
    try {
      const result = await probe();
      if (result) return result as Exclude<T, false | undefined | null>;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`Waited ${seconds} s in vain for ${what}.${last ? ` ${String(last)}` : ""}`);
}
