import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { MACHINES, NAMESPACE } from "../../machine-api/objects.ts";
import { backoffMs } from "../../platform/backoff.ts";
import { failOn } from "../../platform/errors.ts";
import { KubeApi } from "../../platform/kube/api.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { defineProbe, type Report } from "../../platform/pulumi/define-probe.ts";
import { knownHostName, type SshTarget } from "../../platform/ssh/config.ts";
import { type HostKeys, readHostKeys, runScript, type ScriptResult } from "../../platform/ssh/run-script.ts";

export interface SshProbeInput {
  hosts: { name: string; joined: boolean; target: SshTarget }[];
  /** Where the hosts' Machines are. Each target's `keyAlias` is its Machine's name. */
  cluster?: ClusterRef | undefined;
  knownHostsFile: string;
  concurrency: number;
  timeoutMinutes: number;
}

const ATTEMPT_SECONDS = 45;
// sshd can be up before cloud-init has installed the key, but not for long.
const DENIED_FOR_MS = 120_000;

export default defineProbe(logInToHosts);

/** Logs in to every host, and gives the host keys that it saw. */
export async function logInToHosts(input: SshProbeInput, report: Report): Promise<HostKeys> {
  const { hosts, knownHostsFile, timeoutMinutes } = input;
  const deadline = AbortSignal.timeout(Math.ceil(timeoutMinutes * 60_000));
  const giveUp = new AbortController();
  const signal = AbortSignal.any([deadline, giveUp.signal]);
  setMaxListeners(0, signal);
  // A slot is held for one attempt only, so hosts that are down cannot starve the others.
  const limit = pLimit(input.concurrency);
  const isDeleted = deletionCheck(input.cluster, signal);
  let reached = 0;

  const logIn = async ({ name, joined, target }: SshProbeInput["hosts"][number]): Promise<string[]> => {
    let last: ScriptResult | undefined;
    let deniedSince: number | undefined;
    for (let attempt = 0; !signal.aborted; attempt++) {
      const result = await limit(() =>
        runScript(target, "true", { timeoutSeconds: ATTEMPT_SECONDS, signal }),
      );
      if (result.exitCode === 0) {
        report(`${name} takes logins (${++reached} of ${hosts.length})`);
        return [];
      }
      if (signal.aborted) break;
      if (joined) {
        // It may be stopped, or hold an earlier key pair. Neither should hold up the new hosts.
        report(`${name} has joined, and is not waited for: ${explain(result, target)}`);
        return [];
      }
      if (await isDeleted(target.keyAlias)) {
        report(`${name} is not waited for, as its Machine has been deleted`);
        return [];
      }
      deniedSince = result.failure === "denied" ? (deniedSince ?? Date.now()) : undefined;
      if (isFinal(result, target) || Date.now() - (deniedSince ?? Infinity) > DENIED_FOR_MS) {
        if (giveUp.signal.aborted) break;
        giveUp.abort();
        return [`${name}: ${explain(result, target)}`];
      }
      if (attempt === 0 || result.failure !== last?.failure) report(`waiting for ${name}: ${result.detail}`);
      last = result;
      await sleep(backoffMs(attempt + 1, { firstMs: 250 }), undefined, { signal }).catch(() => undefined);
    }
    if (!deadline.aborted || joined) return [];
    return [
      `${name}: no login within ${timeoutMinutes} min (rhelWorkers.timeouts.sshMinutes). ${explain(last, target)}`,
    ];
  };

  failOn((await Promise.all(hosts.map(logIn))).flat());
  return readHostKeys(
    knownHostsFile,
    hosts.flatMap(({ target }) => [target, ...(target.jump ? [target.jump] : [])]),
  );
}

/** While the cluster does not answer, a Machine is taken to exist. */
function deletionCheck(cluster: ClusterRef | undefined, signal: AbortSignal) {
  let api: KubeApi | undefined;
  return async (machine: string | undefined): Promise<boolean> => {
    if (!cluster || !machine) return false;
    const options = {
      namespace: NAMESPACE,
      fieldSelector: `metadata.name=${machine}`,
      metadataOnly: true,
      signal,
    };
    const found = await (api ??= new KubeApi(cluster)).list(MACHINES, options).catch(() => undefined);
    return found?.every(({ metadata }) => metadata.deletionTimestamp) ?? false;
  };
}

function isFinal(result: ScriptResult, target: SshTarget): boolean {
  return result.failure === "hostKeyChanged" || isBastionDenial(result, target);
}

function isBastionDenial({ detail }: ScriptResult, { jump }: SshTarget): boolean {
  return jump !== undefined && detail.includes(`${jump.user}@${jump.host.toLowerCase()}: Permission denied`);
}

function explain(result: ScriptResult | undefined, target: SshTarget): string {
  const { jump, user, knownHostsFile } = target;
  if (result?.failure === "hostKeyChanged") {
    const names = [target, ...(jump ? [jump] : [])].map(knownHostName).join(" or ");
    return `The host key of ${names} has changed. If you know why, delete its line from ${knownHostsFile}.`;
  }
  if (result && isBastionDenial(result, target)) {
    return `The bastion refuses the login as ${jump?.user}. Check rhelWorkers.bastion.user and bastion.identityFile; the stock bastion takes the cluster's install key.`;
  }
  if (result?.failure === "denied" || result?.exitCode !== undefined) {
    return `The host refuses the login as ${user}. Check rhelWorkers.user, and that identityFile belongs to the key pair and is in the agent if it has a passphrase.`;
  }
  return `ssh said: ${result?.detail || "nothing"}. Check that the security groups let ${jump ? "this machine reach the bastion, and the bastion" : "this machine"} reach port 22.`;
}
