import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { ShiftyardError } from "../errors.ts";
import { isObject } from "../json.ts";
import { hideSpans, urlPasswords } from "../redaction.ts";
import { oneLine } from "../text.ts";

type Issue = z.core.$ZodIssue;
type Path = readonly PropertyKey[];

/** Advice may parse the whole input again, and a tenant's Template can hold any number of errors. */
const MAX_ERRORS = 50;

/** Changes the value that an issue is about, in its map or list, and says whether it did. */
type Repair = (parent: Record<PropertyKey, unknown>, key: PropertyKey, expected: string) => boolean;

/**
 * Checks config or args, and reports every error at once, each with its path under `place`.
 * A schema's own message continues the sentence that the value starts: `"x" is not a MAC address. Use ...`.
 * The message of a refinement on an object stands alone.
 *
 * A key with no value is an error. It is what remains when a key's last entry is commented out, and to read it
 * as unset would often mean "all", "at any time" or "delete".
 */
export function parseConfig<Schema extends z.ZodType>(
  schema: Schema,
  raw: unknown,
  place: string,
): z.output<Schema> {
  return parse(schema, raw, place, [convertText]);
}

/**
 * Like `parseConfig`, for a Kubernetes object. There a key with no value is unset, as the API server reads it.
 * An error quotes no value of a field in `secretFields`.
 */
export function parseManifest<Schema extends z.ZodType>(
  schema: Schema,
  raw: unknown,
  place: string,
  secretFields: PropertyKey[] = [],
): z.output<Schema> {
  return parse(schema, raw, place, [convertText, dropNull], secretFields);
}

function parse<Schema extends z.ZodType>(
  schema: Schema,
  raw: unknown,
  place: string,
  repairs: Repair[],
  secretFields: PropertyKey[] = [],
): z.output<Schema> {
  const holder = { root: structuredClone(raw) };
  const attempt = () => schema.safeParse(holder.root, { error: explain });
  const repair = (issue: Issue) =>
    issue.code === "invalid_type" &&
    repairs.some((each) => each(...slotAt(holder, issue.path), issue.expected));
  let result = attempt();
  while (result.error?.issues.filter(repair).length) result = attempt();
  if (result.success) return result.data;
  const { issues } = result.error;
  const errors = issues
    .slice(0, MAX_ERRORS)
    .flatMap((issue) => describe(issue, holder.root, schema, place, secretFields));
  if (issues.length > MAX_ERRORS) errors.push(`... and ${issues.length - MAX_ERRORS} more.`);
  throw new ShiftyardError([...new Set(errors)].join("\n"));
}

/** Reads what is unambiguous as meant: `pulumi config set --path` stores some numbers and booleans as text. */
const convertText: Repair = (parent, key, expected) => {
  const given = parent[key];
  if (typeof given !== "string") return false;
  if (expected === "number" && /^-?\d+(\.\d+)?$/.test(given)) parent[key] = Number(given);
  if (expected === "boolean" && /^(true|yes|on)$/i.test(given)) parent[key] = true;
  if (expected === "boolean" && /^(false|no|off)$/i.test(given)) parent[key] = false;
  return parent[key] !== given;
};

const dropNull: Repair = (parent, key) =>
  parent[key] === null && !Array.isArray(parent) && delete parent[key];

const EXPECTED: Record<string, string> = {
  string: "is not text.",
  number: "is not a number.",
  int: "is not a whole number.",
  boolean: "is not true or false.",
  array: "is not a list. Write it as [a, b], or as lines that start with a dash.",
  object: "is not a map of keys and values.",
  record: "is not a map of keys and values.",
};

const NUMERIC = new Set(["number", "int"]);

const explain: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case "invalid_type":
      if (issue.input === undefined) return "is required.";
      if (issue.expected === "string" && typeof issue.input !== "object") {
        return `was read as a ${typeof issue.input}, and must be text. Put it in quotes.`;
      }
      return EXPECTED[issue.expected];
    case "invalid_value":
      return `is not allowed. Use ${issue.values.map(String).join(", ")}.`;
    case "too_small":
      if (NUMERIC.has(issue.origin)) {
        return `is too small. Use ${issue.inclusive ? `${issue.minimum} or more` : `more than ${issue.minimum}`}.`;
      }
      return Number(issue.minimum) === 1 ? "is empty. Give it a value." : undefined;
    case "too_big":
      return `is too ${NUMERIC.has(issue.origin) ? "large" : "long"}. The limit is ${issue.maximum}.`;
    default:
      return undefined;
  }
};

function describe(
  issue: Issue,
  root: unknown,
  schema: z.ZodType,
  place: string,
  secretFields: PropertyKey[],
): string[] {
  const where = (path: Path) => z.core.toDotPath(place ? [place, ...path] : path);
  if (issue.code === "unrecognized_keys") {
    const known = keysAt(schema, issue.path);
    return issue.keys.map((key) => `${where([...issue.path, key])}: unknown key. ${suggest(key, known)}`);
  }
  const given = valueAt(root, issue.path);
  // Pulumi hands over a section with nothing under it as empty text, and any other such key as null.
  if (given === null || (typeof given === "string" && given.trim() === "")) {
    return [`${where(issue.path)}: has no value. ${blankAdvice(schema, root, issue.path)}`];
  }
  if (secretFields.includes(issue.path.at(-1) ?? "")) return [`${where(issue.path)}: it ${issue.message}`];
  // Maps and lists may hold secrets, and a long or multi-line text may be one.
  const quotable = typeof given !== "object" && !(typeof given === "string" && /\n|.{200}/.test(given));
  const shown = typeof given === "number" ? String(given) : JSON.stringify(given);
  const value =
    given !== undefined && quotable ? `${oneLine(hideSpans(shown, urlPasswords(shown), "(hidden)"))} ` : "";
  // Pasted from a web page, it looks like a space, and YAML reads "key: value" around it as one text.
  const unseen = typeof given === "string" && given.includes("\u00a0");
  return [`${where(issue.path)}: ${value}${issue.message}${unseen ? " It holds a non-breaking space." : ""}`];
}

function blankAdvice(schema: z.ZodType, root: unknown, path: Path): string {
  const isFineAs = (value?: object) => {
    const holder = { root: structuredClone(root) };
    const [parent, key] = slotAt(holder, path);
    if (value) parent[key] = value;
    else delete parent[key];
    const { issues = [] } = schema.safeParse(holder.root).error ?? {};
    return !issues.some((issue) => path.every((step, index) => issue.path[index] === step));
  };
  const choices = [
    "Give it one",
    ...(isFineAs({}) ? ["write {} for its defaults"] : []),
    ...(isFineAs() || typeof path.at(-1) === "number" ? ["remove it"] : []),
  ];
  return `${new Intl.ListFormat("en", { type: "disjunction" }).format(choices)}.`;
}

function suggest(key: string, known: string[]): string {
  const nearest = known.find((name) => name.toLowerCase() === key.toLowerCase()) ?? closest(key, known);
  const near = nearest && distance(key.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, key.length / 2);
  return near ? `Did you mean ${nearest}?` : `The keys here are ${known.join(", ")}.`;
}

function keysAt(schema: z.ZodType, path: Path): string[] {
  const choices = (node: unknown): unknown[] =>
    isObject(node) && Array.isArray(node.anyOf) ? node.anyOf.flatMap(choices) : [node];
  let nodes = choices(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }));
  for (const key of path) {
    const steps = typeof key === "number" ? [["items"]] : [["properties", key], ["additionalProperties"]];
    nodes = nodes.flatMap((node) => steps.flatMap((step) => choices(valueAt(node, step))));
  }
  return nodes.flatMap((node) => Object.keys(valueAt(node, ["properties"]) ?? {}));
}

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null)?.[key], root);
}

/** The map or list that holds the value at a path, and the value's key in it. */
function slotAt(holder: { root: unknown }, path: Path): [Record<PropertyKey, unknown>, PropertyKey] {
  const parent = valueAt(holder, ["root", ...path].slice(0, -1));
  return [parent as Record<PropertyKey, unknown>, path.at(-1) ?? "root"];
}
