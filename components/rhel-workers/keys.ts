// Key files on this machine. They are needed only while there is something to create or to log in to.
import { existsSync, statSync } from "node:fs";
import { ShiftyardError } from "../platform/errors.ts";
import { readText, resolvePath } from "../platform/files.ts";
import { fingerprintOf } from "../platform/ssh/key.ts";
import type { Findings } from "./preflight.ts";
import type { Spec } from "./config/resolve.ts";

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

export function checkIdentityFiles(spec: Spec, needed: boolean): Omit<Findings, "warnings"> {
  const files = Object.entries({
    identityFile: spec.identityFile,
    "bastion.identityFile": spec.bastion.identityFile,
  });
  const problems = files.flatMap(([key, path]) => {
    const problem = path && problemWith(path);
    return problem ? [{ start: `rhelWorkers.${key}: ${path} ${problem[0]}`, fix: problem[1] }] : [];
  });
  return needed
    ? { faults: problems.map(({ start, fix }) => `${start}. ${fix}`), notes: [] }
    : {
        faults: [],
        notes: problems.map(({ start }) => `${start}, and is not checked: no host is waiting to join.`),
      };
}

/** Only a warning, since an AMI may bring keys of its own. */
export async function checkKeyPair({ identityFile, publicKeyFile }: Spec): Promise<string[]> {
  if (!identityFile || !publicKeyFile) return [];
  const [ours, theirs] = await Promise.all([identityFile, publicKeyFile].map(fingerprintOf));
  if (!ours || !theirs || ours === theirs) return [];
  return [
    `rhelWorkers.identityFile: ${identityFile} is not the other half of ${publicKeyFile}, so new hosts are likely to refuse it. Name the two files of one key.`,
  ];
}

function problemWith(path: string): [problem: string, fix: string] | undefined {
  if (!isPresent(path)) return ["does not exist", "Paths are relative to the folder of Pulumi.yaml."];
  const stats = statSync(resolvePath(path));
  if (stats.isDirectory()) return ["is a folder", "Name the private key."];
  // A public key picks its other half from the agent.
  const exposed = !path.endsWith(".pub") && stats.uid === process.getuid?.() && (stats.mode & 0o077) !== 0;
  return exposed ? ["is open to other users", "ssh ignores such a key; run `chmod 600` on it."] : undefined;
}
