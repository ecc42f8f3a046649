import { consoleExcerpt, quotedLogLine } from "../../libvirt/domains/log-excerpt.ts";
import type { ScriptResult } from "../../platform/ssh/run-script.ts";
import { oneLine } from "../../platform/text.ts";
import { MACHINE_CONFIG_PORT } from "./stages.ts";

/** What is known about a VM that did not get ready. */
export interface Stall {
  name: string;
  address: string;
  hasJumpHost: boolean;
  stage: string;
  /** The stages that passed, in order. */
  passed: readonly string[];
  loggedIn: boolean;
  waitedSeconds: number;
  /** libvirt's word for the domain. */
  state: string | undefined;
  /** How the last connection failed, if the guest does not answer now. */
  ssh: Pick<ScriptResult, "failure" | "detail"> | undefined;
  /** The output of `UNITS_SCRIPT`. */
  units: string;
  serialLog: { path: string; text: string | undefined };
}

export function stallReport(stall: Stall): string {
  const { name, state = "running", ssh, loggedIn, passed } = stall;
  const timeout = loggedIn ? "stageTimeoutSeconds" : "sshTimeoutSeconds";
  return [
    `${name} is not ready after ${stall.waitedSeconds} s: ${symptom(stall)}.`,
    ...(loggedIn ? [`Last stage: ${passed.at(-1) ?? "none"}.`] : []),
    ...(ssh
      ? [
          ...(state === "running" ? [sshAdvice(stall, ssh)] : []),
          ...consoleExcerpt("The serial log", stall.serialLog),
        ]
      : unitLines(stall.units)),
    state === "running"
      ? `The VM is left running for inspection. \`pulumi up\` waits again; readiness.${timeout} sets how long.`
      : "`pulumi up` starts it and waits again.",
  ].join("\n");
}

function symptom({ state = "running", loggedIn, address, stage, passed }: Stall): string {
  if (state !== "running") return `it is ${state}`;
  if (!loggedIn) return `no SSH login as core at ${address}`;
  return passed.includes(stage)
    ? `${stage} has passed, but nothing answers on port ${MACHINE_CONFIG_PORT}`
    : `it has not reached the stage ${stage}`;
}

function sshAdvice({ hasJumpHost }: Stall, { failure, detail }: NonNullable<Stall["ssh"]>): string {
  const advice =
    failure === "denied"
      ? "Check identityFile, and add a key that has a passphrase to your agent. A guest that got no Ignition config refuses every key."
      : hasJumpHost
        ? "Check that jumpHost can reach the guest's network, and the guest's address."
        : "If the guest is on a private network, set jumpHost (the hypervisor usually serves), or start your VPN.";
  return `ssh: ${detail.replace(/^ssh: |\.$/g, "") || "no answer"}. ${advice}`;
}

function unitLines(units: string): string[] {
  return units.split("\n").flatMap((line) => {
    const [, unit, state] = /^unit (\S+) ?(\S*)/.exec(line) ?? [];
    if (unit) return `${oneLine(state ? `${unit} (${state})` : unit)}:`;
    return line.startsWith("| ") ? quotedLogLine(line.slice(2)) : [];
  });
}
