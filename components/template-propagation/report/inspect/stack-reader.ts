// The steps of a preview without the engine, for commands that only read. The stack's memory comes from its
// exported state, and goes through the same fold as in a preview, so the cluster is checked in the same way.
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { resolveConfig, type ResolvedSpec } from "../../config/resolve.ts";
import { connect, type Connection, type CurrentState, readCurrentState } from "../../plan/current-state.ts";
import type { StoredRollouts } from "../../plan/failures/record.ts";
import { fold, type Kept, offer, recall } from "../../plan/memory.ts";
import { makePlan, type Plan } from "../../plan/plan.ts";
import { type Catalog, readCatalog } from "../../sources/templates/catalog.ts";

/** One stack's TemplatePropagation, as its config and state describe it. */
export interface StoredStack {
  /** The stack's name. Empty for a cluster that is read without a stack. */
  stack: string;
  /** The component's name. */
  name: string;
  /** Its owner name, under the stack's present name. */
  owner: string;
  /** Its args as they were written, except that no path is relative. */
  args: object;
  /** What its memory resource keeps. A stack that has never run has none. */
  kept: unknown;
  rollouts?: StoredRollouts;
}

export interface OpenStack {
  stored: StoredStack;
  spec: ResolvedSpec;
  connection: Connection;
  catalog: Catalog;
}

/** `api` takes the place of the stack's own connection. */
export async function openStack(stored: StoredStack, api?: KubeApi): Promise<OpenStack> {
  const spec = resolveConfig(stored.name, stored.args, {});
  const connection = await connect(spec, api);
  return { stored, spec, connection, catalog: await readCatalog(connection.api, spec) };
}

/** Plans for these VMs. `see` gets each of them, whether or not it is followed. */
export async function planVms(
  { stored: { stack, owner, kept, rollouts = {} }, spec, connection, catalog }: OpenStack,
  pages: AsyncIterable<KubeObject[]> | KubeObject[][],
  see: (vm: KubeObject) => void = () => undefined,
): Promise<{ current: CurrentState; plan: Plan }> {
  const memory = fold(kept as Kept | undefined, offer(spec, connection.identity, catalog, owner));
  const remembered = Promise.resolve({ remembered: recall(memory, owner) });
  async function* seen() {
    for await (const page of pages) {
      page.forEach(see);
      yield page;
    }
  }
  const current = await readCurrentState(spec, connection, catalog, remembered, rollouts, seen());
  // A first look at a cluster sends nothing but reads, not even the write of a dry run.
  if (stack === "") for (const { samples } of current.scan.rollouts) samples.clear();
  return { current, plan: await makePlan(spec, current) };
}
