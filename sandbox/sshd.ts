import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { type Daemon, freePort, type Site, until } from "./site.ts";
import { needPackages } from "./system-packages.ts";

const SSHD = "/usr/sbin/sshd";

export interface SshdOptions {
  /** Public keys that may log in. */
  authorizedKeys: readonly string[];
  /** Default: 127.0.0.1. */
  address?: string;
  /** Default: a free one. */
  port?: number;
  /** A command that sshd runs under, such as `nsenter ... --`. */
  enter?: readonly string[];
  /** Variables for every session. HOME is a new folder, unless it is set here. */
  env?: Record<string, string>;
}

export interface Sshd extends Daemon {
  host: string;
  port: number;
  /** The user who runs the sandbox. No account is added to the system. */
  user: string;
  hostKey: string;
}

export function needOpenSsh(): Promise<void> {
  return needPackages("SSH", { "openssh-client": "/usr/bin/ssh-keygen", "openssh-server": SSHD });
}

/** Writes a new private key to `file` and its public half to `file.pub`, and gives the public half. */
export async function generateKey(file: string, passphrase = ""): Promise<string> {
  await needOpenSsh();
  mkdirSync(dirname(file), { recursive: true });
  await execa("ssh-keygen", ["-q", "-t", "ed25519", "-N", passphrase, "-C", "", "-f", file]);
  return readFileSync(`${file}.pub`, "utf8").trim();
}

/** Writes the files of an sshd that reads nothing of the system's or the user's, and gives its command. */
export async function prepareSshd(
  site: Site,
  { authorizedKeys, enter = [], env }: SshdOptions,
): Promise<{ command: string[]; hostKey: string }> {
  const dir = site.folder("sshd");
  const hostKey = await generateKey(join(dir, "host_key"));
  const variables = Object.entries({ HOME: dir, ...env }).map((pair) => JSON.stringify(pair.join("=")));
  const config = [
    `HostKey "${dir}/host_key"`,
    `AuthorizedKeysFile "${dir}/authorized_keys"`,
    `SetEnv ${variables.join(" ")}`,
    "AuthenticationMethods publickey",
    // The default exchange costs each login a tenth of a CPU-second.
    "KexAlgorithms curve25519-sha256",
    "PermitUserRC no",
    "PidFile none",
    "StrictModes no",
    "UsePAM no",
    "Subsystem sftp internal-sftp",
  ];
  writeFileSync(join(dir, "authorized_keys"), `${authorizedKeys.join("\n")}\n`);
  writeFileSync(join(dir, "sshd_config"), `${config.join("\n")}\n`);
  // As root, sshd needs the empty folder that its system service would have made.
  const prelude = ["sh", "-c", '[ "$(id -u)" != 0 ] || mkdir -p /run/sshd; exec "$@"', "sh"];
  return { command: [...enter, ...prelude, SSHD, "-e", "-f", join(dir, "sshd_config")], hostKey };
}

/** A real sshd, ready for logins. */
export async function startSshd(site: Site, options: SshdOptions): Promise<Sshd> {
  const { address: host = "127.0.0.1", port = await freePort() } = options;
  const { command, hostKey } = await prepareSshd(site, options);
  const name = `sshd-${Buffer.from(hostKey).subarray(-12).toString("hex")}`;
  const daemon = site.spawn(name, [...command, "-D", "-o", `ListenAddress=[${host}]:${port}`]);
  await until(`sshd to listen on ${host}:${port}`, () => {
    if (!daemon.log().includes("Server listening")) throw new Error(daemon.log());
    return true;
  });
  return { ...daemon, host, port, user: userInfo().username, hostKey };
}
