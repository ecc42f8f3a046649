import pLimit from "p-limit";
import type { Stage } from "./order.ts";

/**
 * Does the work for each stage once it is done for those that the stage follows, whose results it is given.
 * A stage that waits takes none of the `parallel` places. The stages must be in the order of `orderStacks`.
 */
export function inOrder<Done>(
  stages: readonly Stage[],
  parallel: number,
  work: (stage: Stage, earlier: Done[]) => Promise<Done>,
  { waits = true } = {},
): Promise<Done[]> {
  const limit = pLimit(parallel);
  const started = new Map<string, Promise<Done>>();
  for (const stage of stages) {
    const earlier = Promise.all((waits ? stage.after : []).flatMap((stack) => started.get(stack) ?? []));
    started.set(
      stage.stack,
      earlier.then((results) => limit(() => work(stage, results))),
    );
  }
  return Promise.all(started.values());
}
