// How a component's machines stand after `up`. `shiftyard apply` decides from this whether later stacks may start.
import { digest } from "./json.ts";
import { publishReport } from "./run-report.ts";

/** If this is set, a later stack waits for a soak, so components also read the health of what they have changed. */
export const SOAK_VARIABLE = "SHIFTYARD_SOAK_ASKED";

/** Machines are named with their kind, as in `VM team-a/web-1`. Times are ISO 8601. */
export interface Standing {
  /** Machines that did not survive a change, in this run or an earlier one, for as long as that stands. */
  failed: { machine: string; rolledBack: boolean }[];
  /** Machines whose change, restart or replacement is left to a later run. `until` is when their window opens. */
  waiting: { machine: string; until?: string | undefined }[];
  changed: ChangedMachine[];
  /** When their health was read. Nothing is known of the time since. */
  readAt?: string | undefined;
}

export interface ChangedMachine {
  machine: string;
  changedAt: string;
  /** What is wrong with it now, to follow its name: "is not Ready". */
  problem?: string | undefined;
  /** When it last became healthy, if that is known. */
  healthySince?: string | undefined;
}

export interface StandingReport extends Partial<Standing> {
  component: "Standing";
}

/** Any component or provider may call this, and more than once. The command adds the reports up. */
export function publishStanding(standing: Partial<Standing>): void {
  const report: StandingReport = { component: "Standing", ...standing };
  publishReport(`standing-${digest(report)}`, report);
}

/** Calls `read` only if the run asks for it. Call this once the component's own work is done. */
export async function publishChanged(read: () => Promise<ChangedMachine[]>): Promise<void> {
  if (process.env[SOAK_VARIABLE])
    publishStanding({ readAt: new Date().toISOString(), changed: await read() });
}
