// Pulumi's errors about a lock and about a cluster that is down, in words that say what is safe to do.
import { quote } from "shlex";
import { isLockedInCloud, lockHolders, UNREACHABLE } from "../../components/platform/pulumi/sdk-internals.ts";
import { count } from "../../components/platform/text.ts";
import type { Run } from "./run.ts";

export function plainErrors(
  { errors, messages }: Pick<Run, "errors" | "messages">,
  stack: string,
  now = new Date(),
): Pick<Run, "errors" | "messages"> {
  // The Kubernetes plugin gives the cause in a warning, and advises, for each object, dropping it from the state.
  const warnings = messages.filter(({ text }) => UNREACHABLE.isWarning(text));
  const causes = warnings.map(({ text }) => UNREACHABLE.causeIn(text));
  const plain = errors.flatMap((error) =>
    UNREACHABLE.isError(error) ? unreachableErrors(causes) : (lockError(error, stack, now) ?? error),
  );
  if (!errors.some(UNREACHABLE.isError)) return { errors: plain, messages };
  return { errors: [...new Set(plain)], messages: messages.filter((each) => !warnings.includes(each)) };
}

function unreachableErrors(causes: { server: string | undefined; detail: string }[]): string[] {
  const fix = "Check the network and the stack's kubeconfig, and run this again.";
  if (causes.length === 0) return [`Cannot reach the stack's cluster. ${fix}`];
  return causes.map(({ server, detail }) => {
    return `Cannot reach ${server ? `the cluster at ${server}` : "the stack's cluster"} (${detail}). ${fix}`;
  });
}

function lockError(error: string, stack: string, now: Date): string | undefined {
  const fix = `If that run has ended, as a cancelled job has, free the stack with:\n  pulumi cancel --yes --stack ${quote(stack)}`;
  if (isLockedInCloud(error)) return `${error}\n${fix}`;
  const holders = lockHolders(error)?.map(
    ({ user, host, pid, at }) => `${user}@${host} (pid ${pid}), ${age(now.getTime() - Date.parse(at))} ago`,
  );
  return holders && `The stack was locked by ${holders.join(", and by ")}.\n${fix}`;
}

function age(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "less than a minute";
  if (minutes < 120) return count(minutes, "minute");
  return minutes < 48 * 60
    ? count(Math.floor(minutes / 60), "hour")
    : count(Math.floor(minutes / 1440), "day");
}
