import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { ShiftyardError } from "../errors.ts";
import { isObject } from "../json.ts";
import { oneLine } from "../text.ts";

type Issue = z.core.$ZodIssue;
type Path = readonly PropertyKey[];

/**
 * Checks config or args, and reports every error at once, each with its path under `place`.
 * A schema's own message continues the sentence that the value starts: `"x" is not a MAC address. Use ...`.
 * The message of a refinement on an object stands alone.
 */
export function parseConfig<Schema extends z.ZodType>(
  schema: Schema,
  raw: unknown,
  place: string,
): z.output<Schema> {
  const value = { root: structuredClone(raw) };
  const attempt = () => schema.safeParse(value.root, { error: explain });
  let result = attempt();
  while (result.error?.issues.filter((issue) => coerce(value, issue)).length) result = attempt();
  if (result.success) return result.data;
  const errors = result.error.issues.flatMap((issue) => describe(issue, value.root, schema, place));
  throw new ShiftyardError(errors.join("\n"));
}

/** Reads what is unambiguous as meant: `pulumi config set --path` stores some numbers and booleans as text. */
function coerce(holder: { root: unknown }, issue: Issue): boolean {
  if (issue.code !== "invalid_type") return false;
  const path = ["root", ...issue.path];
  const parent = valueAt(holder, path.slice(0, -1)) as Record<PropertyKey, unknown>;
  const key = path.at(-1) as PropertyKey;
  const given = parent[key];
  if (given === null && !Array.isArray(parent)) return delete parent[key];
  if (typeof given !== "string") return false;
  if (issue.expected === "number" && /^-?\d+(\.\d+)?$/.test(given)) parent[key] = Number(given);
  if (issue.expected === "boolean" && /^(true|yes|on)$/i.test(given)) parent[key] = true;
  if (issue.expected === "boolean" && /^(false|no|off)$/i.test(given)) parent[key] = false;
  return parent[key] !== given;
}

const EXPECTED: Record<string, string> = {
  string: "is not text.",
  number: "is not a number.",
  int: "is not a whole number.",
  boolean: "is not true or false.",
  array: "is not a list. Write it as [a, b], or as lines that start with a dash.",
  object: "is not a map of keys and values.",
  record: "is not a map of keys and values.",
};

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
      if (issue.origin === "number") {
        return `is too small. Use ${issue.inclusive ? `${issue.minimum} or more` : `more than ${issue.minimum}`}.`;
      }
      return Number(issue.minimum) === 1 ? "is empty. Give it a value." : undefined;
    case "too_big":
      return `is too ${issue.origin === "number" ? "large" : "long"}. The limit is ${issue.maximum}.`;
    default:
      return undefined;
  }
};

function describe(issue: Issue, root: unknown, schema: z.ZodType, place: string): string[] {
  const where = (path: Path) => z.core.toDotPath(place ? [place, ...path] : path);
  if (issue.code === "unrecognized_keys") {
    const known = keysAt(schema, issue.path);
    return issue.keys.map((key) => `${where([...issue.path, key])}: unknown key. ${suggest(key, known)}`);
  }
  const given = valueAt(root, issue.path);
  // Maps and lists may hold secrets, and a long or multi-line text may be one.
  const quotable = typeof given !== "object" && !(typeof given === "string" && /\n|.{200}/.test(given));
  const value = given !== undefined && quotable ? `${oneLine(JSON.stringify(given))} ` : "";
  // Pasted from a web page, it looks like a space, and YAML reads "key: value" around it as one text.
  const unseen = typeof given === "string" && given.includes("\u00a0");
  return [`${where(issue.path)}: ${value}${issue.message}${unseen ? " It holds a non-breaking space." : ""}`];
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
