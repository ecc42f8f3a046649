import { ShiftyardError } from "./errors.ts";

/** Refuses data that a later Shiftyard stored, since rewriting it could lose what this one does not know. */
export function refuseNewerFormat(what: string, found: unknown, known: number): void {
  if (Number(found) > known) {
    throw new ShiftyardError(
      `${what} has format ${Number(found)}, and this Shiftyard reads up to ${known}. Upgrade Shiftyard.`,
    );
  }
}
