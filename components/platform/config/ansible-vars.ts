import { ShiftyardError } from "../errors.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import { oneLine } from "../text.ts";
import { readDocuments } from "../yaml.ts";

const JINJA = /\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\{[{%#].*/gs;
const REFERENCE = /^\{\{\s*([A-Za-z_]\w*(?:\.\w+|\[\d+\]|\['[^']*'\]|\["[^"]*"\])*)\s*\}\}$/;
const MAX_REFERENCES = 1000;

/** The variables being resolved, outermost first, and how many references the look-up may still follow. */
interface Trail {
  readonly names: readonly string[];
  readonly budget: { left: number };
}

/**
 * An Ansible variables file. Values are looked up by dotted path, and `{{ name }}` references are resolved
 * only then, so Jinja and vault text in variables that nobody asks for do no harm.
 */
export class AnsibleVars {
  /** `<config key>: <file>`, which starts every error. */
  readonly source: string;
  readonly #root: JsonObject;

  /** `place` is the config key that names the file. */
  static read(path: string, place: string): AnsibleVars {
    // Read as text, so that an unquoted MAC or a version such as 8.10 arrives as it was written.
    return new AnsibleVars(readDocuments(path, place, "text"), `${place}: ${path}`);
  }

  constructor(documents: readonly Json[], source: string) {
    const [root = {}, ...more] = documents;
    if (typeof root === "string" && isVault(root)) {
      throw new ShiftyardError(`${source} is encrypted with ansible-vault. Give a decrypted copy.`);
    }
    if (!isObject(root) || more.length > 0) {
      throw new ShiftyardError(`${source} is not one map of variables, as the files in group_vars/ are.`);
    }
    this.source = source;
    this.#root = root;
  }

  /** Whether the variable is set. What it holds is not resolved. */
  has(path: string): boolean {
    return this.#find(path.split("."), newTrail()) !== undefined;
  }

  text(path: string): string | undefined {
    const value = this.#value(path.split("."), newTrail());
    if (value === undefined || typeof value === "string") return value;
    throw this.#error(path, "is a list or map. Use a single value.");
  }

  /** A list of values, or one value as a list of one. */
  list(path: string): string[] | undefined {
    const value = this.#value(path.split("."), newTrail());
    if (!Array.isArray(value)) return value === undefined ? undefined : [this.text(path) ?? ""];
    return value.flatMap((_, index) => this.text(`${path}.${index}`) ?? []);
  }

  number(path: string): number | undefined {
    const value = this.text(path);
    if (value === undefined) return undefined;
    if (/^\d+(\.\d+)?$/.test(value)) return Number(value);
    throw this.#error(path, `is "${oneLine(value, 60)}". Use a number.`);
  }

  boolean(path: string): boolean | undefined {
    const value = this.text(path);
    if (value === undefined) return undefined;
    if (/^(yes|true|on|1)$/i.test(value)) return true;
    if (/^(no|false|off|0)$/i.test(value)) return false;
    throw this.#error(path, `is "${oneLine(value, 60)}". Use yes or no.`);
  }

  #value(keys: readonly string[], trail: Trail): Json | undefined {
    const found = this.#find(keys, trail);
    return typeof found === "string" ? this.#render(found, keys.join("."), trail) : found;
  }

  #find(keys: readonly string[], trail: Trail): Json | undefined {
    const key = keys.at(-1);
    if (key === undefined) return this.#root;
    const parent = this.#value(keys.slice(0, -1), trail);
    if (typeof parent !== "object" || parent === null || !Object.hasOwn(parent, key)) return undefined;
    const child = (parent as JsonObject)[key];
    return child === null || (typeof child === "string" && /^(|~|null)$/i.test(child)) ? undefined : child;
  }

  #render(text: string, name: string, outer: Trail): Json {
    if (isVault(text)) throw this.#error(name, "is vault text. Set this value in the stack's config.");
    if (outer.names.includes(name)) {
      throw this.#error(name, `refers to itself: ${[...outer.names, name].join(" -> ")}.`);
    }
    const trail = { ...outer, names: [...outer.names, name] };
    if (REFERENCE.test(text)) return this.#follow(text, name, trail);
    return text.replace(JINJA, (expression) => {
      const value = this.#follow(expression, name, trail);
      if (typeof value === "string") return value;
      throw this.#error(name, `puts ${expression}, which is a list or map, inside text.`);
    });
  }

  #follow(expression: string, name: string, trail: Trail): Json {
    const target = REFERENCE.exec(expression)?.[1];
    if (target === undefined) {
      throw this.#error(
        name,
        `uses the Jinja "${oneLine(expression, 80)}", and only plain {{ name }} references are read. Set this value in the stack's config.`,
      );
    }
    if (--trail.budget.left < 0) {
      throw this.#error(name, `needs more than the limit of ${MAX_REFERENCES} references.`);
    }
    const keys = [...target.matchAll(/'([^']*)'|"([^"]*)"|\w+/g)].map((m) => m[1] ?? m[2] ?? m[0]);
    const value = this.#value(keys, trail);
    if (value !== undefined) return value;
    throw this.#error(name, `refers to ${target}, which this file does not set.`);
  }

  #error(name: string, problem: string): ShiftyardError {
    return new ShiftyardError(`${this.source}: ${name} ${problem}`);
  }
}

function newTrail(): Trail {
  return { names: [], budget: { left: MAX_REFERENCES } };
}

function isVault(text: string): boolean {
  return text.trimStart().startsWith("$ANSIBLE_VAULT;");
}
