// The watcher's use of Pulumi: the checks before a run, the run, and clearing a lock that an earlier one left.
import { hostname } from "node:os";
import type { Logger } from "pino";
import { failOn } from "../../components/platform/errors.ts";
import { sameJson } from "../../components/platform/json.ts";
import type { RunLimits } from "../../components/template-propagation/contract.ts";
import type { PulumiProject } from "../engine/project.ts";
import { type Run, runEngine } from "../engine/run.ts";
import type { Lease } from "./lease.ts";
import { type PulumiProcess, isOwnStaleLock } from "./stale-lock.ts";
import {
  readWatchedConfig,
  UnwatchableStackError,
  refuseOtherResources,
  type WatchedConfig,
} from "./watched-stack.ts";
import type { Telemetry } from "./telemetry.ts";

/** Keeps the Lease small, however often a watcher is killed. */
const MAX_UNFINISHED = 20;

export interface StackRunnerOptions {
  project: PulumiProject;
  stack: string;
  /** The config that the watcher started with. */
  config: WatchedConfig;
  limits: RunLimits;
  lease: Lease;
  log: Logger;
  telemetry: Telemetry;
}

export class StackRunner {
  readonly #options: StackRunnerOptions;
  readonly #signal: AbortSignal;
  #previewed = false;

  constructor(options: StackRunnerOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
  }

  /** Throws an UnwatchableStackError if the stack is not, or is no longer, one that may run unreviewed. */
  async check(): Promise<void> {
    const { project, stack, config, limits, telemetry } = this.#options;
    if (!sameJson(await readWatchedConfig(project, stack), config))
      throw new UnwatchableStackError(
        `The config of stack ${stack} has changed. Start the watcher again to follow it.`,
      );
    if (this.#previewed) return;
    // A program of the user's own may make anything, whatever its config says.
    const preview = await runEngine(project, stack, "preview", {
      limits,
      signal: this.#signal,
    });
    refuseOtherResources(stack, preview.urns);
    failOn(preview.errors);
    this.#previewed = telemetry.ready = true;
  }

  async update(message: string): Promise<Run> {
    const { project, stack, lease, log, telemetry } = this.#options;
    const run = await this.#up(message);
    if (this.#signal.aborted || !isOwnStaleLock(run.errors.join("\n"), lease.unfinished)) return run;
    await (await project.stack(stack)).cancel();
    log.warn({ runs: lease.unfinished }, "cleared the stack lock of a killed run");
    telemetry.locksCleared.inc();
    return this.#up(message);
  }

  async #up(message: string): Promise<Run> {
    const { project, stack, limits, lease, log } = this.#options;
    const earlier = lease.unfinished.slice(-MAX_UNFINISHED);
    // This fails if another watcher has taken the Lease since its last renewal.
    await lease.record(earlier);
    // If such a write fails, the next renewal carries it.
    const record = (runs: PulumiProcess[]) => void lease.record(runs).catch(() => undefined);
    const run = await runEngine(project, stack, "up", {
      limits,
      message,
      signal: this.#signal,
      onStart: (pid) => record([...earlier, { host: hostname(), pid, at: new Date().toISOString() }]),
      progress: (line) => this.#signal.aborted && log.info({ line }, "stopping"),
    });
    // A success proves that no lock is left.
    if (!run.killed) record(run.errors.length === 0 ? [] : earlier);
    return run;
  }
}
