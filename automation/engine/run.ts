// One `pulumi preview` or `pulumi up`, and all that it told.
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { REPORT_DIR_VARIABLE } from "../../components/platform/run-report.ts";
import {
  LIMITS_VARIABLE,
  type PropagationReport,
  type RunLimits,
} from "../../components/template-propagation/contract.ts";
import type { Message } from "../report.ts";
import type { PulumiProject, Runner } from "./project.ts";
import { PulumiFailure, runPulumi, type Supervision } from "./pulumi-process.ts";
import { type EngineStep, stepsOf } from "./steps.ts";
import { Transcript } from "./event-log.ts";

export interface RunOptions extends Supervision {
  refresh?: boolean;
  limits?: RunLimits;
  /** For the stack's history. */
  message?: string;
  progress?: (line: string) => void;
}

export interface Run {
  steps: EngineStep[];
  /** Every resource that the program or the state holds. */
  urns: string[];
  propagation: PropagationReport[];
  messages: Message[];
  /** Empty if it succeeded. */
  errors: string[];
  /** Pulumi was killed, and may have left its lock. */
  killed: boolean;
}

/** Events are read from a log, behind the process. A failure may come before there is any. */
const CATCH_UP_MS = { success: 30_000, failure: 1000 };

export async function runEngine(
  project: PulumiProject,
  stackName: string,
  operation: "preview" | "up",
  options: RunOptions,
): Promise<Run> {
  const folder = await mkdtemp(join(tmpdir(), "shiftyard-run-"));
  try {
    const [reports, limits] = [join(folder, "reports"), join(folder, "limits.json")];
    await Promise.all([mkdir(reports), writeFile(limits, JSON.stringify(options.limits ?? {}))]);
    const transcript = new Transcript(options.progress ?? (() => undefined));
    const channels = { [REPORT_DIR_VARIABLE]: reports, [LIMITS_VARIABLE]: limits };
    const stack = await project.stack(stackName, supervised(operation, channels, transcript, options));

    const { refresh, message } = options;
    const failure = await stack[operation]({
      refresh,
      message,
      color: "never",
      suppressOutputs: true,
      showSecrets: false,
      onEvent: (event) => transcript.add(event),
    }).then(
      () => undefined,
      (error: unknown) => {
        if (error instanceof PulumiFailure) return error;
        if (options.signal?.aborted) return new PulumiFailure("", false);
        throw error;
      },
    );
    return {
      steps: stepsOf(transcript.steps),
      urns: transcript.steps.map(({ urn }) => urn),
      propagation: await readReports(reports),
      messages: transcript.messages,
      errors: errorsOf(transcript, failure, options.signal),
      killed: failure?.killed ?? false,
    };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function supervised(
  operation: string,
  channels: Record<string, string>,
  { ended }: Transcript,
  supervision: Supervision,
): Runner {
  const catchUp = (ms: number) => Promise.race([ended, sleep(ms, undefined, { ref: false })]);
  return async (args, cwd, env) => {
    if (args[0] !== operation) return runPulumi(args, cwd, env);
    const running = runPulumi(args, cwd, { ...env, ...channels }, supervision);
    await running.then(
      () => catchUp(CATCH_UP_MS.success),
      () => catchUp(CATCH_UP_MS.failure),
    );
    return running;
  };
}

function errorsOf(transcript: Transcript, failure?: PulumiFailure, signal?: AbortSignal): string[] {
  // A list of steps that may lack a deletion must not pass for a plan.
  if (!failure) return transcript.complete ? [] : ["Pulumi's event log ended early. Run this again."];
  if (signal?.aborted) return ["Stopped before it was done. The next run carries on from here."];
  return transcript.errors.size > 0 ? [...transcript.errors] : [failure.message];
}

async function readReports(folder: string): Promise<PropagationReport[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith(".json")).sort();
  const texts = await Promise.all(names.map((name) => readFile(join(folder, name), "utf8")));
  return texts
    .map((text) => JSON.parse(text) as { component?: string })
    .filter((report): report is PropagationReport => report.component === "TemplatePropagation");
}
