import {
  type ReadyInput,
  type ReadyResult,
  unresolvedWarning,
  waitForStage,
} from "../../bootstrap-vm/contract.ts";
import { defineProbe, type Report } from "../../platform/pulumi/define-probe.ts";
import type { HostKeys } from "../../platform/ssh/run-script.ts";
import { followCluster, type FollowInput } from "../api/follow.ts";

export type ProbeInput =
  /** `guest` is unset if the bootstrap VM has done its work. */
  { goal: "stage"; guest?: ReadyInput | undefined } | FollowInput;

export interface ProbeResult {
  /** A result is stored, and its warnings hold only for the run that got it. */
  finishedAt: number;
  warnings: string[];
  hostKeys?: HostKeys | undefined;
}

export default defineProbe(probe);

export async function probe(input: ProbeInput, report: Report): Promise<ProbeResult> {
  if (input.goal !== "stage") return { warnings: await followCluster(input, report), finishedAt: Date.now() };
  const result: Partial<ReadyResult> = input.guest ? await waitForStage(input.guest, report) : {};
  const warnings = result.internalApi?.resolves === false ? [unresolvedWarning(result.internalApi)] : [];
  return { warnings, hostKeys: result.hostKeys, finishedAt: Date.now() };
}
