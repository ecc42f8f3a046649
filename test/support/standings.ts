import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { REPORT_DIR_VARIABLE } from "../../components/platform/run-report.ts";

/** What the work publishes for `shiftyard apply`, about how its machines stand. */
export async function standingsFrom(work) {
  const folder = mkdtempSync(join(tmpdir(), "shiftyard-standings-"));
  vi.stubEnv(REPORT_DIR_VARIABLE, folder);
  try {
    await work();
    return readdirSync(folder)
      .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")))
      .filter(({ component }) => component === "Standing");
  } finally {
    vi.stubEnv(REPORT_DIR_VARIABLE, undefined);
    rmSync(folder, { recursive: true });
  }
}
