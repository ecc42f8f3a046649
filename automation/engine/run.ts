// One `pulumi preview` or `pulumi up`, and everything that it reported.
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CommandRunner } from "../../components/platform/pulumi/sdk-internals.ts";
import {
  type AwaitingRestartReport,
  type Permit,
  PERMIT_VARIABLE,
  REPORT_DIR_VARIABLE,
  type UnhealthyReport,
} from "../../components/platform/run-report.ts";
import { SOAK_VARIABLE, type StandingReport } from "../../components/platform/standing.ts";
import {
  LIMITS_VARIABLE,
  type PropagationReport,
  type RolloutReport,
  type RunLimits,
} from "../../components/template-propagation/contract.ts";
import type { Message } from "../report.ts";
import type { PulumiProject } from "./project.ts";
import { PulumiError, runPulumi, type ProcessOptions } from "./pulumi-process.ts";
import { type EngineStep, stepsOf } from "./steps.ts";
import { EventLog } from "./event-log.ts";

export interface RunOptions extends ProcessOptions {
  refresh?: boolean;
  limits?: RunLimits;
  /** If given, the components destroy no machine that it lacks. */
  permit?: Permit | undefined;
  /** Has the components read the health of what they have changed. */
  readsHealth?: boolean;
  /** For the stack's history. */
  message?: string;
  progress?: (line: string) => void;
}

export interface Run {
  steps: EngineStep[];
  /** Every resource that the program or the state holds. */
  urns: string[];
  propagation: PropagationReport[];
  /** What an `up` did to each VM. */
  rollouts: RolloutReport[];
  standings: StandingReport[];
  /** The names of the Machines that have failed, or whose Node is not Ready or gone. */
  unhealthy: string[];
  /** The names of the nodes that get new hardware only at their next start. */
  awaitingRestart: string[];
  /** Lets a later run destroy what this one showed. */
  permit: Permit;
  messages: Message[];
  /** Empty if it succeeded. */
  errors: string[];
  /** Pulumi was killed, and may have left its lock. */
  killed: boolean;
}

/** How long to wait for the last event once Pulumi has exited. After a failure, that event may never come. */
const CATCH_UP_MS = { success: 30_000, failure: 1000 };

export async function runEngine(
  project: PulumiProject,
  stackName: string,
  operation: "preview" | "up",
  options: RunOptions,
): Promise<Run> {
  const folder = await mkdtemp(join(tmpdir(), "shiftyard-run-"));
  try {
    const reports = join(folder, "reports");
    const limits = join(folder, "limits.json");
    await Promise.all([mkdir(reports), writeFile(limits, JSON.stringify(options.limits ?? {}))]);
    const eventLog = new EventLog(options.progress ?? (() => undefined));
    const permitFile = options.permit ? join(folder, "permit.json") : "";
    if (permitFile) await writeFile(permitFile, JSON.stringify(options.permit));
    const variables = {
      [REPORT_DIR_VARIABLE]: reports,
      [LIMITS_VARIABLE]: limits,
      [PERMIT_VARIABLE]: permitFile,
      [SOAK_VARIABLE]: options.readsHealth ? "true" : "",
    };
    const stack = await project.stack(stackName, eventAwareRunner(operation, variables, eventLog, options));

    const { refresh, message } = options;
    const failure = await stack[operation]({
      refresh,
      message,
      color: "never",
      suppressOutputs: true,
      showSecrets: false,
      onEvent: (event) => eventLog.add(event),
    }).then(
      () => undefined,
      (error: unknown) => {
        if (error instanceof PulumiError) return error;
        if (options.signal?.aborted) return new PulumiError("", false);
        throw error;
      },
    );
    const published = await readReports(reports);
    const permit = published.filter(
      (report) => report.component === "Deletions" || report.component === "Unseen",
    );
    return {
      steps: stepsOf(eventLog.steps, permit),
      permit,
      urns: eventLog.steps.map(({ urn }) => urn),
      propagation: published.filter((report) => report.component === "TemplatePropagation"),
      rollouts: published.filter((report) => report.component === "Rollout"),
      standings: published.filter((report) => report.component === "Standing"),
      unhealthy: published.flatMap((report) => (report.component === "Unhealthy" ? report.machines : [])),
      awaitingRestart: published.flatMap((report) =>
        report.component === "AwaitingRestart" ? report.machines : [],
      ),
      messages: eventLog.messages,
      errors: errorsOf(eventLog, failure, options.signal),
      killed: failure?.killed ?? false,
    };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Runs the operation with `variables` set, and returns only when its events have been read. */
function eventAwareRunner(
  operation: string,
  variables: Record<string, string>,
  { ended }: EventLog,
  options: ProcessOptions,
): CommandRunner {
  const catchUp = (ms: number) => Promise.race([ended, sleep(ms, undefined, { ref: false })]);
  return async (args, cwd, env) => {
    if (args[0] !== operation) return runPulumi(args, cwd, env);
    const running = runPulumi(args, cwd, { ...env, ...variables }, options);
    await running.then(
      () => catchUp(CATCH_UP_MS.success),
      () => catchUp(CATCH_UP_MS.failure),
    );
    return running;
  };
}

function errorsOf(eventLog: EventLog, failure?: PulumiError, signal?: AbortSignal): string[] {
  // Without the summary event, steps may be missing, and one of them could be a deletion.
  if (!failure) return eventLog.complete ? [] : ["Pulumi's event log ended early. Run this again."];
  if (signal?.aborted) return ["Stopped before it was done. The next run carries on from here."];
  return eventLog.errors.size > 0 ? [...eventLog.errors] : [failure.message];
}

type Published =
  | PropagationReport
  | RolloutReport
  | StandingReport
  | UnhealthyReport
  | AwaitingRestartReport
  | Permit[number];

async function readReports(folder: string): Promise<Published[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith(".json")).sort();
  const texts = await Promise.all(names.map((name) => readFile(join(folder, name), "utf8")));
  return texts.map((text) => JSON.parse(text) as Published);
}
