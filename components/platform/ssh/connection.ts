import { existsSync } from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { readText, resolvePath } from "../files.ts";
import { knownHostName, type SshHop } from "./config.ts";

/** One hop of an `SshConnection`. */
export interface SshEndpoint {
  host: string;
  port: number;
  user: string;
  /** Absent if the key file is not on this machine or has a passphrase. The SSH agent is then used. */
  privateKey?: string;
  /** The key that the host showed when Shiftyard first reached it. Absent if it never tried. */
  hostKey?: string;
  dialErrorLimit: number;
}

/** The `connection` of a `remote.Command` from `@pulumi/command`. */
export interface SshConnection extends SshEndpoint {
  proxy?: SshEndpoint;
}

// The default of 10 is used up in 11 s. This is about two minutes, which outlasts a reboot.
const DIAL_ATTEMPTS = 32;

/** A secret, with no key that `remote.Command` does not know: it prints a connection that has one. */
export function sshConnection(
  target: SshHop & { jump?: SshHop | undefined },
  hostKeys: Record<string, string>,
): pulumi.Output<SshConnection> {
  const proxy = target.jump && endpoint(target.jump, hostKeys);
  return pulumi.secret({ ...endpoint(target, hostKeys), ...(proxy && { proxy }) });
}

function endpoint(hop: SshHop, hostKeys: Record<string, string>): SshEndpoint {
  const { host, port, user } = hop;
  const hostKey = hostKeys[knownHostName(hop)];
  const privateKey = privateKeyOf(hop);
  return {
    host,
    port,
    user,
    ...(privateKey && { privateKey }),
    ...(hostKey && { hostKey }),
    dialErrorLimit: DIAL_ATTEMPTS,
  };
}

/** The key that goes into a connection through this hop. */
export function privateKeyOf({ identityFile }: Pick<SshHop, "identityFile"> = {}): string | undefined {
  const key = identityFile && existsSync(resolvePath(identityFile)) && readText(identityFile, "identityFile");
  return key && isPlainPrivateKey(key) ? key : undefined;
}

function isPlainPrivateKey(pem: string): boolean {
  const openssh = /BEGIN OPENSSH PRIVATE KEY-+([^-]*)/.exec(pem)?.[1];
  if (openssh === undefined) return pem.includes("PRIVATE KEY") && !pem.includes("ENCRYPTED");
  // OpenSSH's own format names its cipher first.
  return Buffer.from(openssh, "base64").toString("latin1").startsWith("openssh-key-v1\0\0\0\0\x04none");
}
