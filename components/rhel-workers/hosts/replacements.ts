// The SSH probe gives up on a host whose Machine is deleted. This waits for the hosts that take such places.
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import type { HostKeys } from "../../platform/ssh/run-script.ts";
import type { Spec } from "../config/resolve.ts";
import type { ReachableHosts } from "./hosts.ts";
import { sshProbeInput, sshTriggers } from "./ssh-input.ts";
import { logInToHosts } from "./ssh-probe.ts";

/** A health check would otherwise keep a run waiting for ever on hosts that cannot boot. */
const MAX_ROUNDS = 3;

export interface FollowOptions {
  knownHostsFile: string;
  /** Waits until every set has its hosts, and gives them. */
  readAgain: () => Promise<ReachableHosts | undefined>;
  report: (line: string) => void;
}

/** `probed` are the hosts that the probe was given. Gives the hosts as they are now, and the keys of any new ones. */
export async function followReplacements(
  spec: Spec,
  probed: ReachableHosts,
  { knownHostsFile, readAgain, report }: FollowOptions,
): Promise<{ found: ReachableHosts; keys: HostKeys }> {
  let last = { found: probed, keys: {} };
  for (let round = 0; last.found.hosts.some(({ joined }) => !joined); round++) {
    const found = await readAgain();
    if (!found || sameJson(sshTriggers(found), sshTriggers(last.found))) break;
    if (round === MAX_ROUNDS) {
      throw new ShiftyardError(
        "RHEL Machines keep being deleted before they take logins. Check whether a MachineHealthCheck removes them.",
      );
    }
    last = { found, keys: await logInToHosts(sshProbeInput(spec, found, knownHostsFile), report) };
  }
  return last;
}
