// The keys on the machine that runs Pulumi: those for logging in, and those in the installer's files.
import { statSync } from "node:fs";
import { resolvePath } from "../../platform/files.ts";
import { collectError, Finding } from "../../platform/findings.ts";
import { type IdentityFile, readIdentityFile } from "../../platform/ssh/key.ts";

/** Undefined if there is no path, or if the key cannot be used, which then adds an error to `findings`. */
export async function readKey(
  findings: Finding[],
  path: string | undefined,
  place: string,
): Promise<IdentityFile | undefined> {
  return path ? collectError(findings, () => readIdentityFile(path, place)) : undefined;
}

export function checkPrivate(path: string, place: string): Finding[] {
  const message = `${place}: ${path} holds the cluster's keys, and every user of this machine may read it. Run \`chmod 600\` on it.`;
  return statSync(resolvePath(path)).mode & 0o004 ? [Finding.warning(message)] : [];
}
