// Runs a command that only reads on the stacks of a project. It is loaded on demand, since it brings Pulumi's SDK.
import pLimit from "p-limit";
import { z } from "zod";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { describeError, ShiftyardError } from "../../components/platform/errors.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import type { StoredStack } from "../../components/template-propagation/contract.ts";
import { PulumiProject } from "../engine/project.ts";
import type { LoginOptions, StacksOptions } from "../options.ts";
import { type FoundWorkers, workersOfStack } from "../pools/status.ts";
import { loginOf, unlessStopped } from "./reading.ts";
import { NoPropagationError, readStoredStacks } from "./stored-stack.ts";

/** Of "all" stacks, those with neither template propagation nor workers are left out. */
export async function eachStack<Result extends object>(
  { cwd, stacks, parallel = 1, signal, onProgress, ...options }: StacksOptions & LoginOptions,
  work: (stack: string, components: StoredStack[], workers: FoundWorkers | undefined) => Promise<Result[]>,
  failed: (stack: string, error: string) => Result,
): Promise<Result[]> {
  const concurrency = parseConfig(z.int().min(1), parallel, "parallel");
  const login = loginOf(options);
  const project = await PulumiProject.open(cwd);
  const one = async (stack: string) => {
    onProgress?.(stack, "reading");
    try {
      return await unlessStopped(async () => {
        const content = await project.read(stack);
        const workers = await workersOfStack(project, content, login);
        const components = await readStoredStacks(project, stack, login, content).catch((error: unknown) => {
          if (workers && error instanceof NoPropagationError) return [];
          throw error;
        });
        return work(stack, components, workers);
      }, signal);
    } catch (error) {
      return stacks === "all" && error instanceof NoPropagationError
        ? []
        : [failed(stack, describeError(error))];
    }
  };
  const results = (await pLimit(concurrency).map(await project.chooseStacks(stacks), one)).flat();
  if (results.length > 0) return results;
  throw new ShiftyardError(
    `--all: no stack of the project ${project.name} has templatePropagation, workerPools or rhelWorkers.`,
  );
}

export async function componentsOf(stack: string, cwd?: string, login?: ClusterRef): Promise<StoredStack[]> {
  return readStoredStacks(await PulumiProject.open(cwd), stack, login);
}
