import { LineCounter, parseAllDocuments, type ScalarTag, type SchemaOptions } from "yaml";
import { messageOf, ShiftyardError } from "./errors.ts";
import { readText } from "./files.ts";
import { deeperThan, type Json } from "./json.ts";

export const MAX_DEPTH = 64;
export const MAX_ALIASES = 10_000;

/**
 * How unquoted scalars are read. "kubernetes" agrees with `oc`: yes, no, on and off are booleans and 0644
 * is octal, while MAC addresses and dates stay text. "text" leaves every scalar a string.
 */
export type Dialect = "kubernetes" | "text";

const scalar = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

const DIALECTS: Record<Dialect, SchemaOptions> = {
  text: { schema: "failsafe" },
  kubernetes: {
    schema: "core",
    customTags: (core) => [
      scalar("bool", /^(?:[Yy]|[Yy]es|YES|[Oo]n|ON)$/, () => true),
      scalar("bool", /^(?:[Nn]|[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
      scalar("int", /^0[0-7]+$/, (text) => parseInt(text, 8)),
      ...core,
    ],
  },
};

/** The non-empty documents of a YAML or JSON file. `place` is the config key that names it. */
export function readDocuments(path: string, place: string, dialect: Dialect = "kubernetes"): Json[] {
  return parseDocuments(readText(path, place), `${place}: ${path}`, dialect);
}

/** Errors give a line and never quote it, since the text may hold secrets. */
export function parseDocuments(text: string, source: string, dialect: Dialect = "kubernetes"): Json[] {
  const documents = (dialect === "kubernetes" && parseJson(text)) || parseYaml(text, source, dialect);
  if (deeperThan(documents, MAX_DEPTH + 1)) throw tooDeep(source);
  return documents.filter((document) => document !== null && document !== "");
}

// JSON is YAML, but its own parser is a hundred times faster on a large export.
function parseJson(text: string): Json[] | undefined {
  try {
    return [JSON.parse(text) as Json];
  } catch {
    return undefined;
  }
}

function parseYaml(text: string, source: string, dialect: Dialect): Json[] {
  const lineCounter = new LineCounter();
  const options = { ...DIALECTS[dialect], merge: true, prettyErrors: false, logLevel: "error" } as const;
  try {
    // YAML counts a lone CR as a line break, and the library does not.
    const lines = text.split(/\r\n?|\n/);
    return parseAllDocuments(lines.join("\n"), { ...options, lineCounter }).map((document) => {
      const [error] = document.errors;
      if (!error) return document.toJS({ maxAliasCount: MAX_ALIASES }) as Json;
      if (error.code === "RESOURCE_EXHAUSTION") throw tooDeep(source);
      const { line, col } = lineCounter.linePos(error.pos[0]);
      const reason = copyPasteMistake(lines[line - 1]) ?? error.message.replace(/: .*/s, "");
      throw new ShiftyardError(`${source}, line ${line}, column ${col}: not valid YAML. ${reason}.`);
    });
  } catch (error) {
    if (error instanceof ShiftyardError) throw error;
    if (error instanceof RangeError) throw tooDeep(source);
    if (!messageOf(error).includes("Excessive alias")) {
      throw new ShiftyardError(`${source}: not valid YAML. ${messageOf(error).replace(/: .*/s, "")}.`);
    }
    throw new ShiftyardError(`${source} expands more than the limit of ${MAX_ALIASES} YAML aliases.`);
  }
}

// The parser's own words would not show these, and neither does an editor.
function copyPasteMistake(line = ""): string | undefined {
  if (line.startsWith("```")) return "Remove the Markdown fence";
  return line.includes("\u00a0") ? "Replace the non-breaking space with a plain one" : undefined;
}

function tooDeep(source: string): ShiftyardError {
  return new ShiftyardError(`${source} nests deeper than the limit of ${MAX_DEPTH} levels.`);
}
