import { join as shellJoin } from "shlex";
import { ShiftyardError } from "../errors.ts";
import { resolvePath } from "../files.ts";

/** One SSH server, and the login to it. */
export interface SshHop {
  host: string;
  port: number;
  user: string;
  /** As config gives it: relative to the project, or under `~`. Unset: the agent and ssh's default keys. */
  identityFile?: string | undefined;
  /** What its host key is filed under. Name the machine here, so that a reused address is not a changed key. */
  keyAlias?: string | undefined;
}

export interface SshTarget extends SshHop {
  jump?: SshHop | undefined;
  /** The stack's own file, from `Scope.workFile`. A key is trusted when first seen, and pinned from then on. */
  knownHostsFile: string;
}

type Option = [keyword: string, value: string];

/** Host names, addresses and user names. Nothing in them means anything to a shell, to ssh or to Jinja. */
export const SSH_WORD = /^[\w:][\w.:@-]*$/;

/** The arguments that make `ssh` reach a target, whatever the user's own ssh files say. */
export function sshArguments(target: SshTarget): string[] {
  return ["-F", "/dev/null", ...optionsOf(target).flatMap((option) => ["-o", option.join("=")])];
}

/** A block of an ssh_config file that reaches the target under each of the names. */
export function sshConfigBlock(names: readonly string[], target: SshTarget): string {
  const lines = optionsOf(target).map((option) => `  ${option.join(" ")}\n`);
  return `Host ${names.map(word).join(" ")}\n${lines.join("")}`;
}

/** The name of a hop in the known-hosts file. */
export function knownHostName({ keyAlias, host, port }: SshHop): string {
  return (keyAlias ? word(keyAlias) : port === 22 ? word(host) : `[${word(host)}]:${port}`).toLowerCase();
}

function optionsOf(target: SshTarget): Option[] {
  const { identityFile, jump, knownHostsFile } = target;
  const options: Option[] = [
    ["HostName", word(target.host)],
    ["Port", String(target.port)],
    ["User", word(target.user)],
    ["HostKeyAlias", knownHostName(target)],
    ["UserKnownHostsFile", quotePath(knownHostsFile)],
    ["GlobalKnownHostsFile", "/dev/null"],
    ["StrictHostKeyChecking", "accept-new"],
    ["CheckHostIP", "no"],
    ["UpdateHostKeys", "no"],
    ["BatchMode", "yes"],
    ["LogLevel", "ERROR"],
    ["ConnectTimeout", "15"],
    // A host that reboots closes nothing, so only silence tells that it has gone.
    ["ServerAliveInterval", "5"],
    ["ServerAliveCountMax", "4"],
  ];
  if (identityFile) options.push(["IdentityFile", quotePath(identityFile)], ["IdentitiesOnly", "yes"]);
  if (jump) {
    // ProxyJump would hand the config file's path to a shell unquoted, and takes no options for its hop.
    const ssh = shellJoin(["ssh", ...sshArguments({ ...jump, knownHostsFile })]).replaceAll("%", "%%");
    options.push(["ProxyCommand", `${ssh} -W '[%h]:%p' jump`]);
  }
  return options;
}

function word(text: string): string {
  if (SSH_WORD.test(text)) return text;
  throw new ShiftyardError(`${JSON.stringify(text)} is not a host or user name that ssh can be given.`);
}

function quotePath(path: string): string {
  const file = resolvePath(path);
  if (/\$\{|\p{Cc}/u.test(file)) {
    throw new ShiftyardError(
      `ssh cannot be given the path ${JSON.stringify(file)}: it has no way to quote "\${" or a control character. Rename it.`,
    );
  }
  return `"${file.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}
