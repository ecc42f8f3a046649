// Runs a command's work on each of its stacks, in the order of their promotion.
import { quote } from "shlex";
import { z } from "zod";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { describeError } from "../../components/platform/errors.ts";
import type { Standing } from "../../components/platform/standing.ts";
import { plainErrors } from "../engine/plain-errors.ts";
import type { PulumiProject } from "../engine/project.ts";
import { type Run, runEngine, type RunOptions } from "../engine/run.ts";
import { shortName } from "../engine/stack-name.ts";
import type { StacksOptions } from "../options.ts";
import { notCreatedReasons, resultOfSkip, skipReasons } from "../promotion/gate.ts";
import { orderStacks, type Stage } from "../promotion/order.ts";
import { inOrder } from "../promotion/schedule.ts";
import { stackFilesOf } from "../promotion/stack-files.ts";
import { standingOf } from "../promotion/standing.ts";
import type { CommandName, Report, SkipReason, StackReport } from "../report.ts";
import { combineReports, failedStack } from "./result.ts";

type Engine = (operation: "preview" | "up", bounds?: Pick<RunOptions, "limits" | "permit">) => Promise<Run>;

export async function eachStack(
  command: CommandName,
  project: PulumiProject,
  options: StacksOptions,
  work: (stack: string, engine: Engine) => Promise<StackReport>,
): Promise<Report> {
  const { stacks, parallel = 1, signal, onProgress } = options;
  const concurrency = parseConfig(z.int().min(1), parallel, "parallel");
  const chosen = await project.chooseStacks(stacks);
  const files = stackFilesOf(project);
  const notCreated =
    stacks === "all" ? files.names.filter((name) => !chosen.map(shortName).includes(name)) : [];
  const stages = orderStacks(
    chosen,
    command === "drift" ? { ...files, promotionOf: () => undefined } : files,
  );
  const standings = new Map<string, Standing>();

  function engineOf(stack: string): Engine {
    const progress = (line: string) => onProgress?.(stack, line);
    const isSoaked = stages.some(({ after, soakMinutes }) => soakMinutes > 0 && after.includes(stack));
    return async (operation, bounds) => {
      progress(operation === "up" ? "applying" : "previewing");
      const run = await runEngine(project, stack, operation, {
        ...bounds,
        refresh: true,
        readsHealth: operation === "up" && isSoaked,
        message: bounds?.limits?.message ?? `shiftyard ${command}`,
        signal,
        progress,
      });
      if (operation === "up") standings.set(stack, standingOf(run));
      return { ...run, ...plainErrors(run, stack) };
    };
  }

  function whySkipped({ without, soakMinutes }: Stage, earlier: StackReport[]): SkipReason[] {
    if (command !== "apply") return [];
    const ended = earlier.map(({ stack, result }) => ({ stack, result, standing: standings.get(stack) }));
    return [
      ...notCreatedReasons(without.filter((name) => notCreated.includes(name))),
      ...skipReasons(ended, soakMinutes, new Date()),
    ];
  }

  async function outcomeOf(stage: Stage, skipped: SkipReason[]): Promise<StackReport> {
    const { stack } = stage;
    if (signal?.aborted) return failedStack(stack, "Stopped before this stack began.");
    if (skipped.length > 0) return { ...failedStack(stack), result: resultOfSkip(skipped) };
    return work(stack, engineOf(stack)).catch((error: unknown) => failedStack(stack, describeError(error)));
  }

  async function one(stage: Stage, earlier: StackReport[]): Promise<StackReport> {
    const { stack, ...order } = stage;
    const skipped = signal?.aborted ? [] : whySkipped(stage, earlier);
    const report = await outcomeOf(stage, skipped);
    onProgress?.(stack, skipped[0] ? `skipped: ${skipped[0].text}` : `done: ${report.result}`);
    const follows = order.after.length + order.without.length > 0;
    return follows ? { ...report, promotion: { ...order, skipped } } : report;
  }

  // A preview changes nothing, so it need not wait for another.
  const reports = await inOrder(stages, concurrency, one, { waits: command === "apply" });
  return {
    ...combineReports(command, reports),
    ...(notCreated.length > 0 && {
      notCreated: notCreated.map((stack) => ({ stack, command: `pulumi stack init ${quote(stack)}` })),
    }),
  };
}
