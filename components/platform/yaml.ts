import {
  Composer,
  type CST,
  LineCounter,
  Parser,
  type ScalarTag,
  type SchemaOptions,
  type YAMLError,
} from "yaml";
import { messageOf, ShiftyardError } from "./errors.ts";
import { readText } from "./files.ts";
import { deeperThan, type Json, parseJson } from "./json.ts";
import { lex } from "./yaml-lexer.ts";

export const MAX_DEPTH = 64;
export const MAX_ALIASES = 10_000;

/**
 * How unquoted scalars are read. "kubernetes" agrees with `oc`: yes, no, on and off are booleans, 0644
 * is octal and 1_000 a number, while MAC addresses and dates stay text. "text" leaves every scalar a string.
 */
export type Dialect = "kubernetes" | "text";

const scalar = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

const GO_INTEGER = /^[-+]?(?:\d[\d_]*|0[xX]_*[\da-fA-F][\da-fA-F_]*|0[oO]_*[0-7][0-7_]*|0[bB]_*[01][01_]*)$/;

function goInteger(text: string): number {
  const digits = text.replace(/[-+_]/g, "");
  const amount = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
  return text.startsWith("-") ? 0 - amount : amount;
}

const DIALECTS: Record<Dialect, SchemaOptions> = {
  text: { schema: "failsafe" },
  kubernetes: {
    schema: "core",
    customTags: (core) => [
      scalar("bool", /^(?:[Yy]|[Yy]es|YES|[Oo]n|ON)$/, () => true),
      scalar("bool", /^(?:[Nn]|[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
      scalar("int", GO_INTEGER, goInteger),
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
  // JSON is YAML, but its own parser is a hundred times faster on a large export.
  const json = dialect === "kubernetes" ? parseJson(text) : undefined;
  const documents = json === undefined ? parseYaml(text, source, dialect) : [json];
  if (deeperThan(documents, MAX_DEPTH + 1)) throw tooDeep(source);
  return documents.filter((document) => document !== null && document !== "");
}

/** The first and last line of a quoted scalar that has several. */
type Quote = [first: number, last: number];

function parseYaml(text: string, source: string, dialect: Dialect): Json[] {
  // YAML counts a lone CR as a line break, and the library does not.
  const lines = text.split(/\r\n?|\n/);
  const lineCounter = new LineCounter();
  const quotes: Quote[] = [];
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lineCounter.addNewLine);
    lineCounter.addNewLine(0);
    for (const [lexeme, isQuoted] of lex(lines.join("\n"))) {
      const first = lineCounter.lineStarts.length;
      yield* parser.next(lexeme);
      if (isQuoted && lexeme.includes("\n")) quotes.push([first, lineCounter.lineStarts.length]);
    }
    yield* parser.end();
  }
  // Like `oc`, `strict: false` lets a comment follow a quote or a bracket without a space.
  const composer = new Composer({ ...DIALECTS[dialect], merge: true, strict: false, logLevel: "error" });
  try {
    return [...composer.compose(tokens())].map((document) => {
      const [error] = document.errors;
      if (!error) return document.toJS({ maxAliasCount: MAX_ALIASES }) as Json;
      if (error.code === "RESOURCE_EXHAUSTION") throw tooDeep(source);
      const { line, col } = lineCounter.linePos(error.pos[0]);
      const reason =
        copyPasteMistake(lines[line - 1]) ??
        runawayQuote(error, line, quotes) ??
        error.message.replace(/: .*/s, "");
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

// A quote that is left open runs on to the next one, and only there does the parser find an error.
function runawayQuote({ code }: YAMLError, line: number, quotes: Quote[]): string | undefined {
  const quote = code !== "BAD_DQ_ESCAPE" && quotes.find(([first, last]) => first <= line && line <= last);
  return quote ? `The quote that opens on line ${quote[0]} is not closed where its value ends` : undefined;
}

function tooDeep(source: string): ShiftyardError {
  return new ShiftyardError(`${source} nests deeper than the limit of ${MAX_DEPTH} levels.`);
}
