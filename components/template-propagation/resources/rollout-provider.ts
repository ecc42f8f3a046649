// The dynamic resource of one Template. Deleting it leaves the VMs as they are.
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { unpack } from "./packing.ts";
import type { Order } from "../rollout/rollout-spec.ts";

export interface Given {
  template: string;
  digest: string;
  /** The packed `Order`, or nothing if no work is pending. */
  order: string;
}

interface Inputs extends Given {
  revision: number;
}

export interface RolloutResult {
  updated: number;
  awaitingRestart: number;
  /** The program fails the run with this. A failed resource would make the engine drop the other Templates. */
  failure: { message: string; at: number } | null;
}

export interface RolloutOutputs extends RolloutResult {
  template: string;
  revision: number;
}

async function run({ template, revision, order }: Inputs): Promise<RolloutOutputs> {
  if (!order) return { template, revision, updated: 0, awaitingRestart: 0, failure: null };
  // Preview never gets here, and should not pay for loading the merge.
  const { rollOut } = await import("../rollout/rollout.ts");
  return { template, revision, ...(await rollOut(unpack<Order>(order))) };
}

export default defineProvider<Given, Inputs, RolloutOutputs>({
  // A digest alone would neither settle once the work is done, nor see the same drift come back.
  check: (given, old) => (old && !given.order ? old : { ...given, revision: (old?.revision ?? 0) + 1 }),
  diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
  create: async (inputs) => ({ id: "rollout", outputs: await run(inputs) }),
  update: (_id, _old, inputs) => run(inputs),
});
