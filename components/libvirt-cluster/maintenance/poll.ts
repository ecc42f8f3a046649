import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../platform/backoff.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { someOf } from "../../platform/text.ts";

const STATUS_MS = 60_000;
const MAX_LINES = 20;

/**
 * Asks until `whatIsLeft` names nothing, the time is up or the run is cancelled, and gives what it named last.
 * It asks at least once. A failure to ask counts as something left, since the API goes away with a master.
 */
export async function pollUntilDone(
  timeoutSeconds: number,
  whatIsLeft: () => Promise<string[]>,
): Promise<string[]> {
  const deadline = Date.now() + timeoutSeconds * 1000;
  for (let round = 1, reported = Date.now(); ; round++) {
    const left = await whatIsLeft().catch((error: unknown) => {
      if (error instanceof ShiftyardError) return [error.message];
      throw error;
    });
    if (left.length === 0 || cancelled.aborted || Date.now() >= deadline) return left;
    if (Date.now() - reported >= STATUS_MS) {
      reported = Date.now();
      progress(`Still waiting: ${someOf(left, 1)}`);
    }
    await sleep(backoffMs(round));
  }
}

/** An error that lists what was left, between a line on what failed and one on what to do. */
export function timedOut(failure: string, left: readonly string[], advice: string): ShiftyardError {
  const more = left.length > MAX_LINES ? [`and ${left.length - MAX_LINES} more`] : [];
  const lines = [...left.slice(0, MAX_LINES), ...more].map((line) => `  ${line}`);
  return new ShiftyardError([failure, ...lines, advice].join("\n"));
}
