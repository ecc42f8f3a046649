import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa, type Options } from "execa";
import pRetry from "p-retry";
import { sshArguments, type SshHop, type SshTarget } from "../../components/platform/ssh/config.ts";
import { runScript, writeHostKeys } from "../../components/platform/ssh/run-script.ts";
import type { Endpoint, Inputs } from "./inputs.ts";

export interface Printed {
  stdout: string;
  stderr: string;
}

/** As in the official plugin, a cancelled run ends each command with SIGKILL, and leaves its children alone. */
export const cancellation = new AbortController();

type Log = (line: string) => void;

export function runLocal(inputs: Inputs, command: string, log: Log, before: Printed): Promise<Printed> {
  const previous = inputs.addPreviousOutputInEnv !== false && {
    ...(before.stdout && { PULUMI_COMMAND_STDOUT: before.stdout }),
    ...(before.stderr && { PULUMI_COMMAND_STDERR: before.stderr }),
  };
  const options = { cwd: inputs.dir ?? ".", env: { ...inputs.environment, ...previous } };
  return execute(inputs.interpreter ?? ["/bin/sh", "-c"], command, inputs, log, options);
}

export async function runRemote(inputs: Inputs, command: string, log: Log): Promise<Printed> {
  const { connection } = inputs;
  if (!connection) throw new Error("A remote command needs a connection.");
  const dir = mkdtempSync(join(tmpdir(), "command-"));
  try {
    const target = targetIn(dir, connection);
    await dial(target, connection);
    return await execute(["ssh", ...sshArguments(target), "-T", "--", "target"], command, inputs, log, {});
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

function targetIn(dir: string, connection: Endpoint & { proxy?: Endpoint }): SshTarget {
  const hop = (keyAlias: string, { host, port, user, privateKey = "" }: Endpoint): SshHop => {
    const identityFile = join(dir, keyAlias);
    writeFileSync(identityFile, privateKey, { mode: 0o600 });
    return { host, port, user, keyAlias, ...(privateKey && { identityFile }) };
  };
  const { proxy, hostKey } = connection;
  const knownHostsFile = join(dir, "known_hosts");
  writeHostKeys(knownHostsFile, {
    ...(hostKey && { target: hostKey }),
    ...(proxy?.hostKey && { proxy: proxy.hostKey }),
  });
  return { ...hop("target", connection), jump: proxy && hop("proxy", proxy), knownHostsFile };
}

// As in the official plugin, only the dial is repeated, and never the command.
function dial(target: SshTarget, { dialErrorLimit, perDialTimeout }: Endpoint): Promise<void> {
  const retries = dialErrorLimit < 0 ? Infinity : dialErrorLimit;
  return pRetry(
    async (attempt) => {
      const { failure, detail } = await runScript(target, "true", { timeoutSeconds: perDialTimeout || 3600 });
      if (failure) throw new Error(`after ${attempt} failed attempts: ${failure}: ${detail}`);
    },
    { retries, signal: cancellation.signal, minTimeout: 100, factor: 1.5, maxTimeout: 5000 },
  );
}

async function execute(
  [file = "", ...args]: string[],
  command: string,
  { stdin = "", logging = "stdoutAndStderr" }: Inputs,
  log: Log,
  options: Pick<Options, "cwd" | "env">,
): Promise<Printed> {
  const cancellable = { cancelSignal: cancellation.signal, killSignal: "SIGKILL" } as const;
  const child = execa(file, [...args, command], {
    ...options,
    ...cancellable,
    input: stdin,
    all: true,
    reject: false,
  });
  if (logging !== "none") {
    const from = logging === "stdoutAndStderr" ? "all" : logging;
    for await (const line of child.iterable({ from })) log(line);
  }
  const { failed, exitCode, originalMessage, signal, all, stdout, stderr } = await child;
  if (!failed) return { stdout, stderr };
  const cause = exitCode === undefined ? (signal ?? originalMessage) : `exit status ${exitCode}`;
  throw new Error(`${cause}: running ${JSON.stringify(command)}:\n${all}`);
}
