import { rmSync } from "node:fs";
import { execa } from "execa";
import { ShiftyardError } from "../../platform/errors.ts";
import { resolvePath, writeAtomically } from "../../platform/files.ts";
import { defineProbe, type Report } from "../../platform/pulumi/define-probe.ts";

export interface JoinProbeInput {
  command: string;
  /** The hosts that lack a Node. */
  hosts: string[];
  inventoryFile: string;
  sshConfigFile: string;
  /** A kubeconfig that was given as content. It is on disk only while the command runs. */
  kubeconfig?: { file: string; content: string } | undefined;
  timeoutMinutes: number;
}

// On Ctrl-C the Command plugin ends this process with SIGKILL, which runs no handler. So a second process reads
// the command's process group from a pipe, and cleans up if that pipe closes before it has been told "done".
const WATCHDOG = `
read -r group
read -r _ && exit
[ -z "$1" ] || rm -f -- "$1"
[ -n "$group" ] && kill -s TERM -- "-$group" || exit
for _ in 1 2 3 4 5; do sleep 1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group"`;

export default defineProbe(runJoinCommand);

/** Runs the user's command, if there is a host to join. */
export async function runJoinCommand(input: JoinProbeInput, report: Report): Promise<void> {
  const { command, hosts, kubeconfig, timeoutMinutes } = input;
  if (hosts.length === 0) return;
  const watchdog = execa("/bin/sh", ["-c", WATCHDOG, "sh", kubeconfig ? resolvePath(kubeconfig.file) : ""], {
    detached: true,
    stdout: "ignore",
    stderr: "ignore",
    reject: false,
  });
  if (kubeconfig) writeAtomically(kubeconfig.file, kubeconfig.content, 0o600);
  // The command may be a secret, so it stays out of the argument list.
  const shell = execa("/bin/sh", ["-c", 'eval "unset SHIFTYARD_JOIN; $SHIFTYARD_JOIN"'], {
    env: {
      SHIFTYARD_JOIN: command,
      ANSIBLE_INVENTORY: resolvePath(input.inventoryFile),
      // Ansible before 2.11 ignores the inventory's variable for this.
      ANSIBLE_HOST_KEY_CHECKING: "true",
      SHIFTYARD_SSH_CONFIG: resolvePath(input.sshConfigFile),
      SHIFTYARD_NEW_HOSTS: hosts.join(" "),
    },
    timeout: Math.ceil(timeoutMinutes * 60_000),
    killDescendants: true,
    stdin: "ignore",
    all: true,
    buffer: false,
    reject: false,
  });
  watchdog.stdin.write(`${shell.pid}\n`);
  try {
    for await (const line of shell.iterable({ from: "all" })) report(line);
    const { failed, timedOut, exitCode, signal } = await shell;
    if (!failed) return;
    const how = timedOut
      ? `did not end within ${timeoutMinutes} min (timeouts.joinMinutes)`
      : `ended with ${signal ?? `status ${exitCode}`}`;
    throw new ShiftyardError(
      `rhelWorkers.joinCommand ${how}. The next \`pulumi up\` runs it again for the hosts that lack a Node.`,
    );
  } finally {
    if (kubeconfig) rmSync(kubeconfig.file, { force: true });
    watchdog.stdin.end("done\n");
    await watchdog;
  }
}
