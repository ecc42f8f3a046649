// Runs a command that only reads on the stacks of a project. It is loaded on demand, since it brings Pulumi's SDK.
import pLimit from "p-limit";
import { z } from "zod";
import type { NodesStatus } from "../../components/libvirt-cluster/contract.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { describeError, ShiftyardError } from "../../components/platform/errors.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import type { StoredStack } from "../../components/template-propagation/contract.ts";
import { PulumiProject } from "../engine/project.ts";
import { hasLibvirtCluster, nodesOfStack } from "../nodes/status.ts";
import type { LoginOptions, StacksOptions } from "../options.ts";
import { type FoundWorkers, workersOfStack } from "../pools/status.ts";
import { loginOf, unlessStopped } from "./reading.ts";
import { NoPropagationError, readStoredStacks } from "./stored-stack.ts";

/** What a stack has besides template propagation. */
export interface Machines {
  workers: FoundWorkers | undefined;
  /** Unset if it has no LibvirtCluster. */
  readNodes: (() => Promise<NodesStatus>) | undefined;
}

/** Of "all" stacks, those with neither template propagation nor machines are left out. */
export async function eachStack<Result extends object>(
  { cwd, stacks, parallel = 1, signal, onProgress, ...options }: StacksOptions & LoginOptions,
  work: (stack: string, components: StoredStack[], machines: Machines) => Promise<Result[]>,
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
        const readNodes = hasLibvirtCluster(content) ? () => nodesOfStack(project, content) : undefined;
        const components = await readStoredStacks(project, stack, login, content).catch((error: unknown) => {
          if ((workers ?? readNodes) && error instanceof NoPropagationError) return [];
          throw error;
        });
        return work(stack, components, { workers, readNodes });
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
    `--all: no stack of the project ${project.name} has templatePropagation, workerPools, rhelWorkers or libvirtCluster.`,
  );
}

export async function componentsOf(stack: string, cwd?: string, login?: ClusterRef): Promise<StoredStack[]> {
  return readStoredStacks(await PulumiProject.open(cwd), stack, login);
}
