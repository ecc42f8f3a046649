import { setTimeout as sleep } from "node:timers/promises";
import { ShiftyardError } from "../../platform/errors.ts";
import { defineProbe, type Report } from "../../platform/pulumi/define-probe.ts";
import type { SshTarget } from "../../platform/ssh/config.ts";
import {
  type HostKeys,
  readHostKeys,
  runScript,
  type ScriptResult,
  writeHostKeys,
} from "../../platform/ssh/run-script.ts";
import { oneLine } from "../../platform/text.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { type InternalApi, internalApiIn } from "./internal-api.ts";
import { UNITS_SCRIPT, watchScript } from "./stages.ts";
import { stallReport } from "./stall-report.ts";

export interface ReadyInput {
  name: string;
  target: SshTarget;
  stage: string;
  sshTimeoutSeconds: number;
  stageTimeoutSeconds: number;
  libvirtUri: string;
  uuid: string;
  serialLog: string;
}

export interface ReadyResult {
  hostKeys: HostKeys;
  internalApi?: InternalApi | undefined;
}

/** The wait so far. It spans several connections if the guest reboots. */
interface Wait {
  readonly started: number;
  readonly passed: string[];
  loggedIn: boolean;
  ready: boolean;
  internalApi?: InternalApi | undefined;
  deadline: number;
  /** The last connection that ended before the deadline. */
  last?: ScriptResult;
}

const STATE_CHECK_MS = 15_000;

export default defineProbe(waitForStage);

/** Waits for an SSH login and then for the stage. At the deadline, it fails with a report of what is wrong. */
export async function waitForStage(input: ReadyInput, report: Report): Promise<ReadyResult> {
  const { target, name } = input;
  const jump = target.jump ? [target.jump] : [];
  const hops = [target, ...jump];
  const started = Date.now();
  const wait: Wait = {
    started,
    passed: [],
    loggedIn: false,
    ready: false,
    deadline: started + input.sshTimeoutSeconds * 1000,
  };
  const pinned = readHostKeys(target.knownHostsFile, hops);
  report(`${name}: waiting for SSH at ${target.host}`);

  for (let checked = started; Date.now() < wait.deadline; await sleep(500)) {
    // Pin the guest's host key only once a login succeeds: a PXE installer answers with a different key from
    // the system that it installs.
    if (!wait.loggedIn)
      writeHostKeys(target.knownHostsFile, { ...readHostKeys(target.knownHostsFile, jump), ...pinned });
    await watch(input, wait, report);
    if (wait.ready)
      return { hostKeys: readHostKeys(target.knownHostsFile, hops), internalApi: wait.internalApi };
    if (wait.last?.failure === "hostKeyChanged") {
      throw new ShiftyardError(
        `${name}: the guest or the jump host shows another host key than before. If you know why, remove its line from ${target.knownHostsFile}.`,
      );
    }
    if (Date.now() - checked < STATE_CHECK_MS) continue;
    checked = Date.now();
    if ((await domainState(input)) === "shut off") break;
  }
  throw new ShiftyardError(await explain(input, wait));
}

/** One connection, which lasts until the guest is ready, it drops, or the deadline comes. */
async function watch(
  { name, target, stage, sshTimeoutSeconds, stageTimeoutSeconds }: ReadyInput,
  wait: Wait,
  report: Report,
): Promise<void> {
  const say = (news: string) => report(`${name}: ${news} (${secondsSince(wait.started)} s)`);
  const overdue = new AbortController();
  // The first login moves the deadline.
  const clock = setInterval(() => Date.now() > wait.deadline && overdue.abort(), 250);
  let connected = false;
  const onLine = (line: string) => {
    if (!connected) say(wait.loggedIn ? "SSH is back" : "SSH is up");
    if (!wait.loggedIn) wait.deadline = Date.now() + stageTimeoutSeconds * 1000;
    connected = wait.loggedIn = true;
    wait.internalApi ??= internalApiIn(line);
    wait.ready ||= line === "ready";
    const marker = oneLine(/^stage (.*)/.exec(line)?.[1] ?? "", 80);
    if (!marker || wait.passed.includes(marker)) return;
    wait.passed.push(marker);
    say(`${marker} done`);
  };
  const options = { timeoutSeconds: sshTimeoutSeconds + stageTimeoutSeconds, signal: overdue.signal, onLine };
  const result = await runScript(target, watchScript(stage), options).finally(() => clearInterval(clock));
  if (overdue.signal.aborted) return;
  wait.last = result;
  if (connected && !wait.ready) say("SSH dropped, as it does at a reboot; reconnecting");
}

async function explain(input: ReadyInput, { started, passed, loggedIn, last }: Wait): Promise<string> {
  const { name, target, stage, serialLog: path } = input;
  const waitedSeconds = secondsSince(started);
  const state = await domainState(input);
  const units =
    loggedIn && state !== "shut off"
      ? await runScript(target, UNITS_SCRIPT, { timeoutSeconds: 60 })
      : undefined;
  const ssh = units && !units.failure ? undefined : (units ?? last ?? { detail: "" });
  const { readSerialLog } = await import("../../libvirt/domains/serial-log.ts");
  const text = ssh && (await readSerialLog(hypervisor(input), path).catch(() => undefined));
  const guest = {
    name,
    address: target.host,
    hasJumpHost: Boolean(target.jump),
    state,
    serialLog: { path, text },
  };
  return stallReport({ ...guest, stage, passed, loggedIn, waitedSeconds, ssh, units: units?.stdout ?? "" });
}

/** Undefined if the hypervisor does not say, which is no reason to stop waiting for the guest. */
function domainState(input: ReadyInput): Promise<string | undefined> {
  return hypervisor(input)
    .run(["domstate", input.uuid])
    .then(
      (state) => state.trim(),
      () => undefined,
    );
}

function hypervisor({ libvirtUri }: ReadyInput): Virsh {
  return new Virsh(libvirtUri, 30);
}

function secondsSince(time: number): number {
  return Math.round((Date.now() - time) / 1000);
}
