import type { Report, StatusReport } from "../report.ts";

const EXIT_CODES = { unchanged: 0, applied: 0, failed: 1, blocked: 1, changes: 2, waiting: 2 } as const;

/** 0 for done or no changes, 2 for changes, drift or a wait, and 1 if any stack failed or is blocked. A status is never 2. */
export function exitCode(report: Report | StatusReport): 0 | 1 | 2 {
  if (report.command === "status") return report.stacks.some(({ errors }) => errors.length > 0) ? 1 : 0;
  return EXIT_CODES[report.result];
}
