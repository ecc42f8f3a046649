// The commands that only read. They run template propagation's steps in this process, without the engine.
import pLimit from "p-limit";
import { z } from "zod";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { namespaceName } from "../../components/platform/config/values.ts";
import { describeError, ShiftyardError } from "../../components/platform/errors.ts";
import { messagesAt } from "../../components/platform/findings.ts";
import { oneLine } from "../../components/platform/text.ts";
import { inspection, type StoredStack, VM_STATES } from "../../components/template-propagation/contract.ts";
import { combineReports, failedStack, stackReport } from "../ci/result.ts";
import { PulumiProject } from "../engine/project.ts";
import type { ExplainOptions, PlanOptions, StacksOptions, StatusOptions } from "../options.ts";
import type {
  ExplainReport,
  Message,
  NamespaceTotals,
  Report,
  StackStatus,
  StatusReport,
  VmStatus,
} from "../report.ts";
import { inStates } from "./state-filter.ts";
import { NoPropagationError, readStoredStack } from "./stored-stack.ts";

/** One row for every VM in each stack's scope. */
export async function status(options: StatusOptions): Promise<StatusReport> {
  const namespaces = parseConfig(z.array(namespaceName), options.namespaces ?? [], "namespaces");
  const states = parseConfig(z.array(z.enum(VM_STATES)), options.states ?? [], "states");
  const stacks = await eachStack<StackStatus>(
    options,
    async (stack, stored) => {
      const { server, vms: all, notes } = await (await inspection()).readStatus(stored, namespaces);
      const { vms, note } = inStates(all, states);
      return {
        stack,
        server,
        vms,
        namespaces: totalsByNamespace(vms),
        notes: [note ?? [], notes].flat(),
        errors: [],
      };
    },
    (stack, error) => ({ stack, vms: [], namespaces: [], notes: [], errors: [error] }),
  );
  return { format: 1, command: "status", stacks };
}

/** One VM's source and base, what its owner changed, and what is due, held or in conflict. */
export async function explain({ cwd, signal, stack, vm }: ExplainOptions): Promise<ExplainReport> {
  const [, namespace, name] = /^([^/\s]+)\/([^/\s]+)$/.exec(vm) ?? [];
  if (!name) throw new ShiftyardError(`"${oneLine(vm)}" is not a VM's full name. Write NAMESPACE/VM.`);
  const work = async () => {
    const [stored, steps] = await Promise.all([
      readStoredStack(await PulumiProject.open(cwd), stack),
      inspection(),
    ]);
    return steps.explainVm(stored, { namespace, name });
  };
  return { format: 1, command: "explain", stack, ...(await unlessStopped(work, signal)) };
}

/** `plan`, if the Templates in the files of `whatIf` were on the cluster. It covers template propagation alone. */
export async function planWhatIf({ whatIf = [], out, ...options }: PlanOptions): Promise<Report> {
  if (out !== undefined) {
    throw new ShiftyardError(
      "--out: a plan with --what-if cannot be saved, since its Templates are not on the cluster. Plan again once they are.",
    );
  }
  const stacks = await eachStack(
    options,
    async (stack, stored) => {
      const { report, findings } = await (await inspection()).planWhatIf(stored, [whatIf].flat());
      const messages: Message[] = [
        { severity: "info", resource: report.name, text: `Cluster: ${report.server}` },
        ...messagesAt("warning", findings).map((text) => ({ severity: "warning" as const, text })),
      ];
      const errors = messagesAt("error", findings);
      return stackReport("plan", stack, { steps: [], propagation: [report], messages, errors });
    },
    failedStack,
  );
  return combineReports("plan", stacks);
}

/** Of "all" stacks, those without template propagation are left out. */
async function eachStack<Result extends object>(
  { cwd, stacks, parallel = 1, signal, onProgress }: StacksOptions,
  work: (stack: string, stored: StoredStack) => Promise<Result>,
  failed: (stack: string, error: string) => Result,
): Promise<Result[]> {
  const concurrency = parseConfig(z.int().min(1), parallel, "parallel");
  const project = await PulumiProject.open(cwd);
  const one = async (stack: string) => {
    onProgress?.(stack, "reading");
    try {
      return [await unlessStopped(async () => work(stack, await readStoredStack(project, stack)), signal)];
    } catch (error) {
      return stacks === "all" && error instanceof NoPropagationError
        ? []
        : [failed(stack, describeError(error))];
    }
  };
  const results = (await pLimit(concurrency).map(await project.chooseStacks(stacks), one)).flat();
  if (results.length > 0) return results;
  throw new ShiftyardError(`--all: no stack of the project ${project.name} has templatePropagation.`);
}

/** The work only reads, so it can be abandoned at any moment. */
async function unlessStopped<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const stop = () => reject(new ShiftyardError("Stopped before it was done."));
  if (signal?.aborted) stop();
  else work().then(resolve, reject);
  signal?.addEventListener("abort", stop);
  return promise.finally(() => signal?.removeEventListener("abort", stop));
}

function totalsByNamespace(vms: VmStatus[]): NamespaceTotals[] {
  return [...Map.groupBy(vms, ({ vm }) => vm.slice(0, vm.indexOf("/")))].map(([namespace, rows]) => {
    const states = VM_STATES.map((state) => [state, rows.filter((row) => row.state === state).length]);
    return {
      namespace,
      vms: rows.length,
      ...(Object.fromEntries(states) as Record<VmStatus["state"], number>),
      awaitingRestart: rows.filter((row) => row.awaitingRestart).length,
    };
  });
}
