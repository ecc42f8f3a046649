// An Ignition config, and the configs that it holds inline, as Butane's `ignition.config.merge` wraps them.
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { MAX_FILE_MIB } from "../../platform/files.ts";
import { parseJson } from "../../platform/json.ts";

const resource = z.object({ source: z.string().nullish(), compression: z.string().nullish() });

/** The parts of a config that Shiftyard looks at. */
export const configSchema = z.object({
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

type Config = z.output<typeof configSchema>;
type Resource = z.output<typeof resource>;

/** What a guest gets from a config and from those inside it. */
export interface MergedConfig {
  /** The contents of each file, by its path. */
  files: Map<string, Resource>;
  /** The entries of `sshAuthorizedKeys` for the user `core`. */
  coreKeys: string[];
  certificateAuthorities: Resource[];
  /** The addresses of the configs that the guest fetches, which Shiftyard does not read. */
  remoteConfigs: string[];
  /** What is wrong with a config inside it, as the end of a sentence. */
  fault: string | undefined;
}

const MAX_BYTES = MAX_FILE_MIB * 2 ** 20;
const MAX_DEPTH = 10;

export function mergeInline(outermost: Config): MergedConfig {
  // As Ignition applies them: a parent, and then its children in order. The last one wins.
  const layers: Config[] = [];
  const remoteConfigs: string[] = [];
  let bytes = 0;
  let fault: string | undefined;

  function visit(config: Config, depth: number): void {
    const { merge, replace } = config.ignition.config ?? {};
    if (!isInline(replace)) layers.push(config);
    for (const reference of replace?.source ? [replace] : (merge ?? [])) {
      if (fault || !reference.source) continue;
      if (isInline(reference)) open(reference, depth + 1);
      else remoteConfigs.push(reference.source);
    }
  }

  function open(reference: Resource, depth: number): void {
    const text = inlineText(reference) ?? "";
    bytes += text.length;
    if (depth > MAX_DEPTH || bytes > MAX_BYTES) {
      fault = `configs that are more than ${MAX_DEPTH} deep, or more than ${MAX_FILE_MIB} MiB in all`;
      return;
    }
    const { data: child } = configSchema.safeParse(parseJson(text));
    if (!child) fault = "a config that cannot be read";
    else if (child.ignition.version.startsWith("3.")) visit(child, depth);
    else fault = `a config of Ignition spec ${child.ignition.version}, which spec 3 cannot merge`;
  }

  visit(outermost, 0);
  const files = layers.flatMap(({ storage }) => storage?.files ?? []);
  const users = layers.flatMap(({ passwd }) => passwd?.users ?? []);
  return {
    // An entry without a source changes only the file's mode or owner.
    files: new Map(files.flatMap(({ path, contents }) => (contents?.source ? [[path, contents]] : []))),
    coreKeys: users.flatMap(({ name, sshAuthorizedKeys }) => (name === "core" && sshAuthorizedKeys) || []),
    certificateAuthorities: layers.flatMap(
      ({ ignition }) => ignition.security?.tls?.certificateAuthorities ?? [],
    ),
    remoteConfigs,
    fault,
  };
}

function isInline(reference: Resource | null | undefined): boolean {
  return reference?.source?.startsWith("data:") ?? false;
}

/** Undefined unless the source is a `data:` URL that can be read. */
export function inlineText({ source, compression }: Resource): string | undefined {
  const [, type, data] = /^data:([^,]*),(.*)/s.exec(source ?? "") ?? [];
  if (data === undefined) return undefined;
  const bytes = type?.endsWith(";base64") ? Buffer.from(data, "base64") : percentDecoded(data);
  try {
    return String(compression === "gzip" ? gunzipSync(bytes, { maxOutputLength: MAX_BYTES }) : bytes);
  } catch {
    return undefined;
  }
}

/** Unlike `decodeURIComponent`, it takes bytes that are not UTF-8, such as gzip's. */
function percentDecoded(data: string): Buffer {
  const byteOf = (_: string, hex: string) => String.fromCharCode(parseInt(hex, 16));
  return Buffer.from(
    Buffer.from(data)
      .toString("latin1")
      .replace(/%([\da-f]{2})/gi, byteOf),
    "latin1",
  );
}
