import {
  CST,
  type Document,
  isScalar,
  LineCounter,
  Parser,
  type ScalarTag,
  type SchemaOptions,
  visit,
  type YAMLError,
  YAMLParseError,
} from "yaml";
import { messageOf, ShiftyardError } from "./errors.ts";
import { readText } from "./files.ts";
import { deeperThan, type Json, parseJson } from "./json.ts";
import { FirstErrorComposer, lex } from "./yaml-internals.ts";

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
  const json = dialect === "kubernetes" && hasShallowBrackets(text) ? parseJson(text) : undefined;
  const documents = json === undefined ? parseYaml(text, source, dialect) : [json];
  if (deeperThan(documents, MAX_DEPTH + 1)) throw tooDeep(source);
  return documents.filter((document) => document !== null && document !== "");
}

// JSON.parse has no limit of its own, and takes 40 bytes for each bracket that is open.
function hasShallowBrackets(text: string): boolean {
  let depth = 0;
  let isQuoted = false;
  for (let at = 0; at < text.length && depth <= MAX_DEPTH; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') isQuoted = !isQuoted;
    else if (isQuoted) continue;
    else if (character === "[" || character === "{") depth++;
    else if (character === "]" || character === "}") depth--;
  }
  return depth <= MAX_DEPTH;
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
    let aliases = 0;
    for (const [lexeme, isQuoted] of lex(lines.join("\n"))) {
      const first = lineCounter.lineStarts.length;
      for (const token of parser.next(lexeme)) {
        yield token;
        if (token.type === "error") return yield* parser.end();
      }
      if (CST.tokenType(lexeme) === "alias" && ++aliases > MAX_ALIASES) throw tooManyAliases(source);
      // Besides the open maps and lists, the stack holds the document and the current scalar.
      if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep(source);
      if (isQuoted && lexeme.includes("\n")) quotes.push([first, lineCounter.lineStarts.length]);
    }
    yield* parser.end();
  }
  // Like `oc`, `strict: false` lets a comment follow a quote or a bracket without a space.
  const options = { merge: true, strict: false, uniqueKeys: false, logLevel: "error" } as const;
  const composer = new FirstErrorComposer({ ...DIALECTS[dialect], ...options });
  try {
    return [...composer.compose(tokens())].map((document) => {
      const error = document.errors[0] ?? repeatedKey(document);
      if (!error) return document.toJS({ maxAliasCount: MAX_ALIASES }) as Json;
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
    throw tooManyAliases(source);
  }
}

// The library's own check compares each key of a map with every earlier one, which takes quadratic time.
function repeatedKey(document: Document.Parsed): YAMLError | undefined {
  let error: YAMLError | undefined;
  visit(document, {
    Map(_place, map) {
      const seen = new Set<unknown>();
      for (const key of map.items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) {
          const [start = 0, end = 0] = key.range ?? [];
          error = new YAMLParseError([start, end], "DUPLICATE_KEY", "Map keys must be unique");
          return visit.BREAK;
        }
        seen.add(key.value);
      }
      return undefined;
    },
  });
  return error;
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

function tooManyAliases(source: string): ShiftyardError {
  return new ShiftyardError(`${source} expands more than the limit of ${MAX_ALIASES} YAML aliases.`);
}

function tooDeep(source: string): ShiftyardError {
  return new ShiftyardError(`${source} nests deeper than the limit of ${MAX_DEPTH} levels.`);
}
