import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { ShiftyardError } from "../../platform/errors.ts";
import { MAX_FILE_MIB, readText } from "../../platform/files.ts";

const resource = z.object({ source: z.string().nullish(), compression: z.string().nullish() });

/** The parts of a config that Shiftyard looks at. */
const configSchema = z.object({
  ignition: z.object({
    version: z.string().regex(/^\d+\.\d+\.\d+(-experimental)?$/),
    config: z.object({ merge: z.array(resource).nullish(), replace: resource.nullish() }).nullish(),
    security: z
      .object({ tls: z.object({ certificateAuthorities: z.array(resource).nullish() }).nullish() })
      .nullish(),
  }),
  passwd: z
    .object({
      users: z
        .array(z.object({ name: z.string(), sshAuthorizedKeys: z.array(z.string()).nullish() }))
        .nullish(),
    })
    .nullish(),
  storage: z
    .object({ files: z.array(z.object({ path: z.string(), contents: resource.nullish() })).nullish() })
    .nullish(),
});

/** The installer's file. It holds the cluster's keys: no part of it may reach a message or the state. */
export interface IgnitionFile {
  /** `<config key>: <file>`, which starts a message about it. */
  source: string;
  text: string;
  sha256: string;
  config: z.output<typeof configSchema>;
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
  return { source, text, config, sha256: createHash("sha256").update(text).digest("hex") };
}

/** The text of the config's inline files whose paths match. */
export function inlineFiles({ config }: IgnitionFile, paths: RegExp): { path: string; text: string }[] {
  return (config.storage?.files ?? [])
    .filter(({ path }) => paths.test(path))
    .flatMap(({ path, contents }) => {
      const text = contents ? inlineText(contents) : undefined;
      return text === undefined ? [] : [{ path, text }];
    });
}

/** Undefined unless the source is a `data:` URL that can be read. */
export function inlineText({ source, compression }: z.output<typeof resource>): string | undefined {
  const [, type, data] = /^data:([^,]*),(.*)/s.exec(source ?? "") ?? [];
  if (data === undefined) return undefined;
  try {
    const bytes = type?.endsWith(";base64")
      ? Buffer.from(data, "base64")
      : Buffer.from(decodeURIComponent(data));
    const limit = { maxOutputLength: MAX_FILE_MIB * 2 ** 20 };
    return String(compression === "gzip" ? gunzipSync(bytes, limit) : bytes);
  } catch {
    return undefined;
  }
}

/** The addresses of the other configs that this one pulls in, which Shiftyard does not read. */
export function referencedConfigs({ config }: IgnitionFile): string[] {
  const { merge, replace } = config.ignition.config ?? {};
  return [...(merge ?? []), replace].flatMap((reference) => reference?.source ?? []);
}
