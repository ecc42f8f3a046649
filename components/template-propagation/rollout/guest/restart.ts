// Gets a guest restarted exactly once, also when another run wants the same restart, or an answer is lost.
import { randomUUID } from "node:crypto";
import { restartMark, type RestartMark } from "../../plan/one-vm/restarts.ts";
import { RESTART_ANNOTATION } from "../../vm/annotations.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { condition, whyNotRestartable } from "../../vm/status.ts";
import { MAX_CONFLICTS, tooManyConflicts } from "../conflicts.ts";
import type { WindowEnd } from "../window-end.ts";
import { whyBusy } from "./busy.ts";
import { isGuestOf, isStoppingOrStarting, type Observation, type Observer } from "./observer.ts";

/** How long another run that has set out to restart the guest is given to ask for that. */
const CLAIM_SECONDS = 5;

export interface RestartTerms {
  mayRestart: boolean;
  windowEnd: WindowEnd;
  timeoutSeconds: number;
}

export type RestartResult =
  /** The guest is on its way down, or past that. Someone else may have asked for it. */
  | { outcome: "begun"; hasAsked: boolean }
  | { outcome: "withheld"; busy: Reason | undefined }
  | { outcome: "guestGone" };

/** Begins with what `observer` saw last. `setMark` gives false if the VM no longer has that version. */
export async function restartOnce(
  observer: Observer,
  mark: RestartMark,
  { mayRestart, windowEnd, timeoutSeconds }: RestartTerms,
  setMark: (mark: RestartMark, ifVersion?: string) => Promise<boolean>,
): Promise<RestartResult> {
  const isPending = (seen: Observation) =>
    seen.instance?.metadata.uid === mark.instance && !isStoppingOrStarting(seen);
  const claim = randomUUID().slice(0, 8);
  let requests = 0;
  let lostClaims = 0;
  // Look before each request: an earlier one may have arrived although its answer did not.
  for (let seen = observer.last; isPending(seen); seen = await observer.read()) {
    const other = claimIn(seen);
    if (other && !other.endsWith(claim))
      seen = await observer.poll(Math.min(CLAIM_SECONDS, timeoutSeconds), (each) => !isPending(each));
    if (whyBusy(seen))
      seen = await observer.poll(
        timeoutSeconds,
        (each) => !isPending(each) || !whyBusy(each) || windowEnd.hasPassed,
      );
    if (!isPending(seen)) break;
    // KubeVirt would power on a guest that has shut down, and drop the memory of one that is paused.
    if (!seen.vm || !isGuestOf(mark, seen)) return { outcome: "guestGone" };
    const busy = whyBusy(seen);
    const isUnfit = busy || whyNotRestartable(seen.vm) || condition(seen.instance, "Paused");
    if (!mayRestart || windowEnd.hasPassed || isUnfit) return { outcome: "withheld", busy };
    // Of two runs that get here at once, only one can write its claim to this version of the VM.
    const isClaimed =
      claimIn(seen)?.endsWith(claim) ||
      (claimIn(seen) === other &&
        (await setMark({ ...mark, state: "requested", claim }, seen.vm.metadata.resourceVersion)));
    if (!isClaimed && ++lostClaims >= MAX_CONFLICTS) throw tooManyConflicts("restart it");
    if (isClaimed && (await observer.requestRestart(++requests, () => windowEnd.hasPassed))) break;
  }
  return { outcome: "begun", hasAsked: requests > 0 };
}

function claimIn({ vm }: Observation): string | undefined {
  const isRequested = vm && restartMark(vm)?.state === "requested";
  return isRequested ? vm.metadata.annotations?.[RESTART_ANNOTATION] : undefined;
}
