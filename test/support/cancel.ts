import { vi } from "vitest";
import { cancelled } from "../../components/platform/pulumi/stopping.ts";

/** Does the work as a provider that has heard a Ctrl-C from the moment when `hasHeard` is true. */
export async function whileCancelled(work, hasHeard = () => true) {
  const aborted = vi.spyOn(cancelled, "aborted", "get").mockImplementation(hasHeard);
  try {
    return await work();
  } finally {
    aborted.mockRestore();
  }
}
