// Scenario and e2e files share a process, so each leaves it as it found it.
import { afterAll, vi } from "vitest";

const folder = process.cwd();

afterAll(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  process.chdir(folder);
});
