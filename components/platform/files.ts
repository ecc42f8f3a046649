import { isUtf8 } from "node:buffer";
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { codeOf, messageOf, ShiftyardError } from "./errors.ts";

export const MAX_FILE_MIB = 32;

/** A path from config: relative to the project, with `~` for the home folder. */
export function resolvePath(path: string): string {
  return resolve(path.replace(/^~(?=$|\/)/, () => homedir()));
}

/** Reads UTF-8, or UTF-16 with a byte order mark, as PowerShell's `>` writes it. `place` is the config key. */
export function readText(path: string, place: string): string {
  const bytes = readBytes(path, place);
  const text = legacyHookDecode(bytes);
  // Going on with replacement characters would change the user's text.
  if (isUtf8(bytes) || !text.includes("\ufffd")) return text;
  throw new ShiftyardError(`${place}: ${path} is not UTF-8 text. Save it as UTF-8.`);
}

export function readBytes(path: string, place: string): Buffer {
  const file = resolvePath(path);
  try {
    if (statSync(file).size <= MAX_FILE_MIB * 2 ** 20) return readFileSync(file);
  } catch (error) {
    const reasons: Record<string, string> = {
      ENOENT: whyMissing(path),
      EISDIR: "is a folder. Name a file",
      EACCES: "may not be read by this user. Check its permissions",
    };
    throw new ShiftyardError(`${place}: ${path} ${reasons[codeOf(error) ?? ""] ?? messageOf(error)}.`);
  }
  throw new ShiftyardError(`${place}: ${path} is larger than the limit of ${MAX_FILE_MIB} MiB.`);
}

/** The sorted names of what is in a folder, without its subfolders. Undefined if the path is no folder. */
export function filesIn(path: string, place: string): string[] | undefined {
  try {
    const entries = readdirSync(resolvePath(path), { withFileTypes: true });
    return entries.flatMap((entry) => (entry.isDirectory() ? [] : [entry.name])).sort();
  } catch (error) {
    if (["ENOTDIR", "ENOENT"].includes(codeOf(error) ?? "")) return undefined;
    throw new ShiftyardError(`${place}: ${path} cannot be read: ${messageOf(error)}.`);
  }
}

export function whyMissing(path: string): string {
  if (isAbsolute(path)) return "does not exist. Check the path";
  const start = /^~(\/|$)/.test(path) ? "" : " Paths are relative to the folder of Pulumi.yaml.";
  return `does not exist.${start} It was looked for at ${resolvePath(path)}`;
}

/** Why `writeAtomically` would fail, as far as that can be told without writing. */
export function whyUnwritable(path: string): string | undefined {
  const file = resolvePath(path);
  if (existsSync(file) && statSync(file).isDirectory()) return "is a folder";
  let folder = dirname(file);
  while (!existsSync(folder)) folder = dirname(folder);
  if (!statSync(folder).isDirectory()) return `lies under ${folder}, which is not a folder`;
  try {
    accessSync(folder, constants.W_OK);
    return undefined;
  } catch {
    return `lies under ${folder}, where this user may not write`;
  }
}

/** Writes a file whole or not at all, making its folder first. */
export function writeAtomically(path: string, content: string, mode = 0o644): void {
  const file = resolvePath(path);
  const draft = `${file}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, content, { mode });
    renameSync(draft, file);
  } catch (error) {
    throw new ShiftyardError(`Cannot write ${path}: ${messageOf(error)}`);
  }
}
