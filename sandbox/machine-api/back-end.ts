import type { KubeObject } from "../../components/platform/kube/objects.ts";
import type { Instance } from "./network.ts";

/** What becomes of a Machine: an instance, no status at all, or an error with this message that is retried (`stuck`) or final (`fails`). */
export type LaunchOutcome = "boots" | "ignored" | { stuck: string } | { fails: string };

/** Whatever runs the Machine API's controllers and stands in for EC2. Tests steer it through this alone. */
export interface MachineApiBackEnd {
  /** How long an instance takes to get its addresses. */
  provisionMs: number;
  /** While true, sets neither make nor remove Machines. */
  stalled: boolean;
  outcome: (machine: KubeObject) => LaunchOutcome;
  /** When a Machine last got its addresses, by `Date.now()`. */
  readonly lastProvisionedAt: number;
  /** Does for every RHEL host what `join-cluster` does on one. */
  joinAll(): Promise<void>;
  instanceOf(machine: string): Instance | undefined;
}
