// The dynamic resource of one Template. Deleting it leaves the VMs as they are.
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import type { RolloutSpec } from "../rollout/rollout-spec.ts";
import type { Scheduler } from "../rollout/scheduler.ts";
import { unpack } from "./packing.ts";

export interface RolloutProps {
  template: string;
  digest: string;
  /** The packed `RolloutSpec`, or "" if no work is pending. */
  order: string;
  /** A random id for this run of the component, shared by its Templates. */
  runId: string;
}

interface RolloutInputs extends Omit<RolloutProps, "runId"> {
  revision: number;
}

export interface RolloutOutputs {
  template: string;
  revision: number;
  updated: number;
  awaitingRestart: number;
  /**
   * The program fails the run with this, since a failed resource would make the engine drop the other
   * Templates. Earlier releases stored a time, `at`, in place of `runId`.
   */
  failure: { message: string; runId?: string } | null;
}

/** One provider serves one run of the engine. `log` gets the lines of progress. */
export function createRolloutProvider(log = progress): ReturnType<typeof defineProvider> {
  // The run id is passed from `check` to `create` or `update` here, not in the inputs: an input that differs
  // between preview and `up` would make `pulumi up --plan` fail.
  const runIdByOrder = new Map<string, string>();
  const schedulerByRunId = new Map<string, Promise<Scheduler>>();

  async function run({ template, revision, order }: RolloutInputs): Promise<RolloutOutputs> {
    if (!order) return { template, revision, updated: 0, awaitingRestart: 0, failure: null };
    const runId = runIdByOrder.get(order);
    if (!runId) throw new Error(`The rollout of ${template} was not checked in this run.`);
    // Preview never gets here, and should not pay for loading the merge.
    const [{ rollOut }, { Scheduler }] = await Promise.all([
      import("../rollout/rollout.ts"),
      import("../rollout/scheduler.ts"),
    ]);
    const spec = unpack<RolloutSpec>(order);
    const scheduler = schedulerByRunId.get(runId) ?? Scheduler.start(spec);
    schedulerByRunId.set(runId, scheduler);
    const { error, ...counts } = await rollOut(await scheduler, spec, log);
    return { template, revision, ...counts, failure: error ? { message: error, runId } : null };
  }

  return defineProvider<RolloutProps, RolloutInputs, RolloutOutputs>({
    check({ runId, ...given }, old) {
      runIdByOrder.set(given.order, runId);
      // A hash of the pending changes would cause an extra update once they are done, and would miss the
      // same drift returning. So a counter rises for each run that has work.
      return old && !given.order ? old : { ...given, revision: (old?.revision ?? 0) + 1 };
    },
    diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
    create: async (inputs) => ({ id: "rollout", outputs: await run(inputs) }),
    update: (_id, _old, inputs) => run(inputs),
  });
}

export default createRolloutProvider();
