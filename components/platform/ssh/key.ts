import { statSync } from "node:fs";
import { execa } from "execa";
import { ShiftyardError } from "../errors.ts";
import { readBytes, resolvePath } from "../files.ts";

/** A key file of the user's, and the fingerprint that `ssh-keygen -l` prints for it. */
export interface IdentityFile {
  path: string;
  fingerprint: string;
}

/** Checks that ssh can log in with a file: a private key, or a public one that picks a key from the agent. */
export async function readIdentityFile(path: string, place: string): Promise<IdentityFile> {
  const isPrivate = readBytes(path, place).includes("PRIVATE KEY");
  const { mode, uid } = statSync(resolvePath(path));
  if (isPrivate && mode & 0o077 && uid === process.getuid?.()) {
    throw new ShiftyardError(
      `${place}: other users can read ${path}, so ssh ignores it. Run \`chmod 600 ${path}\`.`,
    );
  }
  const fingerprint = await fingerprintOf(path);
  if (!fingerprint) {
    throw new ShiftyardError(
      `${place}: ${path} is not a key that OpenSSH can read. Name a private key file.`,
    );
  }
  if (!isPrivate && !process.env.SSH_AUTH_SOCK) {
    throw new ShiftyardError(`${place}: ${path} is not a private key. Name the file without .pub.`);
  }
  return { path, fingerprint };
}

/** Of either half of a key pair, with no need for its passphrase. Undefined if OpenSSH cannot read the file. */
export async function fingerprintOf(path: string): Promise<string | undefined> {
  const options = { reject: false, stdin: "ignore", timeout: 60_000 } as const;
  const { stdout, code } = await execa(
    "ssh-keygen",
    ["-l", "-E", "sha256", "-f", resolvePath(path)],
    options,
  );
  if (code === "ENOENT")
    throw new ShiftyardError("There is no `ssh-keygen` on PATH. Install the OpenSSH client.");
  return /SHA256:\S+/.exec(stdout)?.[0];
}
