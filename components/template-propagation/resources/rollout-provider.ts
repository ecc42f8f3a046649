// The dynamic resource of one Template. Deleting it leaves the VMs as they are.
import { getOrMake } from "../../platform/collections.ts";
import { digest } from "../../platform/json.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { publishReport } from "../../platform/run-report.ts";
import type { RolloutTrace } from "../plan/failures/record.ts";
import { unpack } from "../plan/packing.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { countDone, type DoneCounts } from "../report/done.ts";
import type { Scheduler } from "../rollout/scheduler.ts";

export interface RolloutProps {
  template: string;
  digest: string;
  /** A fingerprint of `order`, which stands for it in the inputs. */
  orderId: string;
  /** The packed `RolloutSpec`, or "" if no work is pending. It holds the cluster's login and the Template's text. */
  order: string;
  /** A random id for this run of the component, shared by its Templates. */
  runId: string;
  /** What the rollout changes, as masked text for `pulumi preview --diff`. */
  changes: string[];
}

interface RolloutInputs extends Omit<RolloutProps, "order" | "runId" | "changes"> {
  revision: number;
  /** Listed under their revision, so that a diff shows them all, and not how they differ from the last ones. */
  changes?: Record<string, string[]>;
  /** Earlier releases stored this. `check` takes it out. */
  order?: string | undefined;
}

export interface RolloutOutputs extends RolloutTrace {
  template: string;
  revision: number;
  updated: number;
  awaitingRestart: number;
  /**
   * The program fails the run with this, since a failed resource would make the engine drop the other
   * Templates. Earlier releases stored a time, `at`, in place of `runId`.
   */
  failure: { message: string; runId?: string } | null;
  /** What its last run with any work did. */
  done?: (DoneCounts & { runId: string }) | undefined;
}

/** One provider serves one run of the engine. `log` gets the lines of progress. */
export function createRolloutProvider(log = progress): ReturnType<typeof defineProvider> {
  // These are passed from `check` to `create` or `update` here, not in the inputs. An input that differs
  // between preview and `up` makes `pulumi up --plan` fail and print it, even if it is a secret.
  const checkedByOrderId = new Map<string, Pick<RolloutProps, "order" | "runId">>();
  const schedulerByRunId = new Map<string, Promise<Scheduler>>();

  async function run({ template, revision, orderId }: RolloutInputs): Promise<RolloutOutputs> {
    const checked = checkedByOrderId.get(orderId);
    if (!checked) throw new Error(`The rollout of ${template} was not checked in this run.`);
    const { order, runId } = checked;
    if (!order) return { template, revision, updated: 0, awaitingRestart: 0, failure: null };
    // Preview never gets here, and should not pay for loading the merge.
    const [{ Rollout }, { Scheduler }] = await Promise.all([
      import("../rollout/rollout.ts"),
      import("../rollout/scheduler.ts"),
    ]);
    const spec = unpack<RolloutSpec>(order);
    const scheduler = getOrMake(schedulerByRunId, runId, () => Scheduler.start(spec));
    const { error, report, ...counts } = await new Rollout(await scheduler, spec, log).run();
    publishReport(`rollout-${digest([spec.component, template])}`, report);
    const done = { ...countDone([report]), runId };
    return { template, revision, ...counts, done, failure: error ? { message: error, runId } : null };
  }

  return defineProvider<RolloutProps, RolloutInputs, RolloutOutputs>({
    check({ order, runId, changes, ...given }, old) {
      checkedByOrderId.set(given.orderId, { order, runId });
      if (old && !order) return { ...old, order: undefined };
      const revision = nextRevision(old?.revision, true);
      return {
        ...given,
        revision,
        ...(changes.length > 0 && { changes: { [`revision ${revision}`]: changes } }),
      };
    },
    diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
    create: async (inputs) => ({ id: "rollout", outputs: await run(inputs) }),
    update: (_id, _old, inputs) => run(inputs),
  });
}

export default createRolloutProvider();
