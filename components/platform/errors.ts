/**
 * An error that the user can fix. Its message names the place, the value and the fix, and is shown
 * without a stack trace. Any other error is a bug, and keeps its trace.
 */
export class ShiftyardError extends Error {
  override name = "ShiftyardError";
}

/** Reports every error in one go, so that fixing them takes one round. */
export function failOn(errors: readonly string[]): void {
  if (errors.length > 0) throw new ShiftyardError(errors.join("\n"));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What to show for a caught error: the message of a ShiftyardError, the trace of a bug. */
export function describeError(error: unknown): string {
  return error instanceof Error && !(error instanceof ShiftyardError)
    ? (error.stack ?? error.message)
    : messageOf(error);
}

/** The code of a system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
