// Key files on this machine. They are needed only while there is something to create or to log in to.
import { existsSync } from "node:fs";
import { ShiftyardError } from "../../platform/errors.ts";
import { readText, resolvePath } from "../../platform/files.ts";
import { collectError, Finding } from "../../platform/findings.ts";
import { fingerprintOf, readIdentityFile } from "../../platform/ssh/key.ts";
import type { Spec } from "../config/resolve.ts";

const PLACE = "rhelWorkers.publicKeyFile";

export function isPresent(path: string): boolean {
  return existsSync(resolvePath(path));
}

/** The key without its comment, so that editing the comment does not replace the key pair. */
export function readPublicKey(path: string): string {
  const key = /^(ssh-rsa|ssh-ed25519) [\w+/]+=*/.exec(readText(path, PLACE).trim())?.[0];
  if (key) return key;
  throw new ShiftyardError(
    `${PLACE}: ${path} is not an RSA or Ed25519 public key, which EC2 needs. Name the .pub file.`,
  );
}

/** A key that ssh cannot use is an error if this run needs it, and otherwise a note. */
export async function checkIdentityFiles(spec: Spec, needed: boolean): Promise<Finding[]> {
  const files = { identityFile: spec.identityFile, "bastion.identityFile": spec.bastion.identityFile };
  const findings: Finding[] = [];
  for (const [key, path] of Object.entries(files)) {
    if (path) await collectError(findings, () => readIdentityFile(path, `rhelWorkers.${key}`));
  }
  if (needed) return findings;
  return findings.map(({ message }) => Finding.note(`${message} This run does not need the key.`));
}

/** Only a warning, since an AMI may bring keys of its own. */
export async function checkKeyPair({ identityFile, publicKeyFile }: Spec): Promise<Finding[]> {
  if (!identityFile || !publicKeyFile) return [];
  const [ours, theirs] = await Promise.all([identityFile, publicKeyFile].map(fingerprintOf));
  if (!ours || !theirs || ours === theirs) return [];
  return [
    Finding.warning(
      `rhelWorkers.identityFile: ${identityFile} is not the other half of ${publicKeyFile}, so new hosts are likely to refuse it. Name the two files of one key.`,
    ),
  ];
}
