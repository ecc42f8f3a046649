import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { ShiftyardError } from "../errors.ts";
import { resolvePath, writeAtomically } from "../files.ts";
import { knownHostName, sshArguments, type SshHop, type SshTarget } from "./config.ts";
import { oneLine } from "../text.ts";

export interface ScriptOptions {
  /** ssh is ended after this long, whatever it is doing. */
  timeoutSeconds: number;
  /** Gets each line of the script's standard output as it is printed. */
  onLine?: (line: string) => void;
  signal?: AbortSignal | undefined;
}

/** Why a script did not run to its end. `denied` and `hostKeyChanged` may come from the jump host. */
export type SshFailure = "unreachable" | "denied" | "hostKeyChanged" | "timeout";

export interface ScriptResult {
  /** The script's exit status. Unset if `failure` is set. */
  exitCode?: number;
  failure?: SshFailure;
  stdout: string;
  /** The standard error of ssh and of the script, as one safe line. */
  detail: string;
}

/** Public host keys as `<type> <base64>`, by `knownHostName`. */
export type HostKeys = Record<string, string>;

const SSH_FAILED = 255;
const NO_SSH = "There is no `ssh` on PATH. Install the OpenSSH client.";

export async function requireSsh(): Promise<void> {
  const { code } = await execa("ssh", ["-V"], { reject: false, stdin: "ignore", timeout: 60_000 });
  if (code === "ENOENT") throw new ShiftyardError(NO_SSH);
}

/** One attempt to run a script with the host's `sh`. It goes by standard input, so no process list shows it. */
export async function runScript(
  target: SshTarget,
  script: string,
  { timeoutSeconds, onLine, signal }: ScriptOptions,
): Promise<ScriptResult> {
  mkdirSync(dirname(resolvePath(target.knownHostsFile)), { recursive: true });
  const ssh = execa("ssh", [...sshArguments(target), "-T", "target", "sh"], {
    // The braces make sh read the whole script first, so a command that reads its input cannot eat the rest.
    input: `{\n${script}\n} </dev/null\n`,
    // ssh runs its ProxyCommand with the user's shell, which may quote differently, or be nologin.
    env: { SHELL: "/bin/sh" },
    timeout: Math.max(1, Math.ceil(timeoutSeconds * 1000)),
    reject: false,
    ...(signal && { cancelSignal: signal }),
  });
  if (onLine) for await (const line of ssh) onLine(line);
  const { code, exitCode, stdout, stderr, timedOut, isCanceled } = await ssh;
  if (code === "ENOENT") throw new ShiftyardError(NO_SSH);
  const result = { stdout, detail: oneLine(withoutBanners(stderr)) };
  if (timedOut || isCanceled) return { ...result, failure: "timeout" };
  if (exitCode !== undefined && exitCode !== SSH_FAILED) return { ...result, exitCode };
  if (stderr.includes("Host key verification failed")) return { ...result, failure: "hostKeyChanged" };
  return { ...result, failure: /Permission denied \(/.test(stderr) ? "denied" : "unreachable" };
}

/** The keys that the file holds for these hops. */
export function readHostKeys(knownHostsFile: string, hops: readonly SshHop[]): HostKeys {
  const file = resolvePath(knownHostsFile);
  const wanted = new Set(hops.map(knownHostName));
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return Object.fromEntries(
    lines
      .map((line) => line.split(" "))
      .flatMap(([name = "", type, key]) => (wanted.has(name) && key ? [[name, `${type} ${key}`]] : [])),
  );
}

/** Makes the file hold exactly these keys. */
export function writeHostKeys(knownHostsFile: string, keys: HostKeys): void {
  const lines = Object.entries(keys).map(([name, key]) => `${name} ${key}\n`);
  writeAtomically(knownHostsFile, lines.join(""));
}

/** Adds the keys of hosts that the file lacks, and keeps what it has. */
export function addHostKeys(knownHostsFile: string, keys: HostKeys): void {
  const file = resolvePath(knownHostsFile);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const added = Object.entries(keys).filter(([name]) => !lines.some((line) => line.startsWith(`${name} `)));
  writeAtomically(knownHostsFile, [...lines, ...added.map((entry) => entry.join(" ")), ""].join("\n"));
}

// ssh frames its warnings in rows of @, and adds lines of its own whenever a ProxyCommand ends.
function withoutBanners(stderr: string): string {
  const lines = stderr.split(/\r?\n/).map((line) => line.replace(/^@+|@+$/g, "").trim());
  const telling = lines.filter((line) => line && !/^kex_exchange_identification|UNKNOWN port/.test(line));
  return (telling.length > 0 ? telling : lines).join(" ");
}
