import { json } from "node:stream/consumers";
import { describeError } from "../errors.ts";
import { exitWithEngine } from "./stopping.ts";

/** Shows the user a line of progress. */
export type Report = (line: string) => void;

/**
 * The process side of a `waitCommand`, kept apart so that a probe does not load Pulumi's SDK. The probe must end
 * at a deadline of its own. A ShiftyardError fails the command with its message alone.
 */
export function defineProbe<Input, Result>(
  probe: (input: Input, report: Report) => Promise<Result>,
): () => Promise<void> {
  const report: Report = (line) => void process.stderr.write(`${line}\n`);
  return async () => {
    exitWithEngine();
    try {
      const result = await probe((await json(process.stdin)) as Input, report);
      process.stdout.write(JSON.stringify(result ?? null));
    } catch (error) {
      report(describeError(error));
      process.exitCode = 1;
    }
  };
}
