import { createHash } from "node:crypto";
import { z } from "zod";
import { ShiftyardError } from "../../platform/errors.ts";
import { readText } from "../../platform/files.ts";
import { configSchema, inlineText, type MergedConfig, mergeInline } from "./config.ts";

export const REGENERATE = "Run `openshift-install create ignition-configs` again, in a new folder.";

/** The installer's file. It holds the cluster's keys: no part of it may reach a message or the state. */
export interface IgnitionFile extends MergedConfig {
  /** `<config key>: <file>`, which starts a message about it. */
  source: string;
  text: string;
  sha256: string;
  /** The Ignition spec of the outermost config. */
  version: string;
}

export function readIgnition(path: string, place: string): IgnitionFile {
  return parseIgnition(readText(path, place), `${place}: ${path}`);
}

export function parseIgnition(saved: string, source: string): IgnitionFile {
  // A checkout that converts line endings must not rebuild the VM.
  const text = saved.replaceAll("\r\n", "\n");
  const fix = "Use the file that `openshift-install create ignition-configs` wrote.";
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's own message would quote the file.
    throw new ShiftyardError(`${source} is not JSON, or is cut short. ${fix}`);
  }
  const { data: config, error } = configSchema.safeParse(json);
  if (!config) {
    const where = z.core.toDotPath(error.issues[0]?.path ?? []) || "its top level";
    throw new ShiftyardError(`${source} is not an Ignition config: check ${where}. ${fix}`);
  }
  const sha256 = createHash("sha256").update(text).digest("hex");
  return { source, text, sha256, version: config.ignition.version, ...mergeInline(config) };
}

/** The text of a file that the config holds inline. */
export function inlineFile({ files }: IgnitionFile, path: string): string | undefined {
  const contents = files.get(path);
  return contents && inlineText(contents);
}

/** The text of the config's inline files whose paths match. */
export function inlineFiles(file: IgnitionFile, paths: RegExp): { path: string; text: string }[] {
  return [...file.files.keys()].flatMap((path) => {
    const text = paths.test(path) ? inlineFile(file, path) : undefined;
    return text === undefined ? [] : [{ path, text }];
  });
}
