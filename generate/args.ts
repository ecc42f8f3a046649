// Writes the `Args` interfaces from the config schemas. Users' programs cannot be given zod's own types, which
// fail under many a tsconfig. A map or an enum gets its type's name from `.meta({ title })`.
import { dirname, relative } from "node:path";
import type { Schema } from "./sections.ts";

const CLUSTER_FILE = "components/platform/config/cluster-args.ts";
const WITHOUT_CLUSTER = ["cluster", "bootstrapVm", "libvirtCluster"];
const COMMENT_WIDTH = 100;

/** The source of each file, by its path in the project. A type is declared by the first section that uses it. */
export function argsFiles(sections: [key: string, schema: Schema][]): Record<string, string> {
  const exportedBy = new Map<string, string>();
  const cluster = sections.find(([key]) => key === "cluster")?.[1] ?? {};
  const files = sections.map(([key, section]) => {
    const folder = `components/${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    const path = key === "cluster" ? CLUSTER_FILE : `${folder}/config/args.ts`;
    const properties = { ...(!WITHOUT_CLUSTER.includes(key) && { cluster }), ...section.properties };
    const file = new ArgsFile(path, exportedBy);
    file.typeOf({ ...section, properties });
    for (const name of file.declarations.keys())
      exportedBy.set(name, key === "cluster" ? path : `${folder}/index.ts`);
    return [path, file.source()] as const;
  });
  return Object.fromEntries(files);
}

class ArgsFile {
  readonly declarations = new Map<string, string>();
  readonly #imports = new Set<string>();
  readonly #path: string;
  readonly #exportedBy: ReadonlyMap<string, string>;

  constructor(path: string, exportedBy: ReadonlyMap<string, string>) {
    this.#path = path;
    this.#exportedBy = exportedBy;
  }

  source(): string {
    const head = [
      "// Generated from the schema beside this file. Edit that, and run `npm run generate`.",
      'import type { Input } from "@pulumi/pulumi";',
      ...this.#imports,
    ];
    return [head.join("\n"), ...this.declarations.values()].join("\n\n");
  }

  typeOf(schema: Schema): string {
    const { title } = schema;
    if (title === undefined) return this.#structureOf(schema);
    const home = this.#exportedBy.get(title);
    if (home) this.#imports.add(`import type { ${title} } from "${relative(dirname(this.#path), home)}";`);
    else if (!this.declarations.has(title)) {
      // Reserving its place puts a type before those of its fields.
      this.declarations.set(title, "");
      const start = schema.properties ? `interface ${title}` : `type ${title} =`;
      const about = schema.properties ? comment(schema.description ?? "") : "";
      this.declarations.set(title, `${about}export ${start} ${this.#structureOf(schema)}`);
    }
    return title;
  }

  #structureOf(schema: Schema): string {
    const input = (inner: unknown) => `Input<${this.typeOf(inner as Schema)}>`;
    const choices = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
    if (choices) return choices.map((value) => JSON.stringify(value)).join(" | ");
    if (schema.anyOf) return [...new Set(schema.anyOf.map((choice) => this.typeOf(choice)))].join(" | ");
    if (schema.items) return `readonly ${input(schema.items)}[]`;
    if (schema.properties) {
      const fields = Object.entries(schema.properties as Record<string, Schema>).map(([key, field]) => {
        const optional = schema.required?.includes(key) ? "" : "?";
        return `${comment(`${field.description ?? ""} ${defaultOf(field)}`)}readonly ${key}${optional}: ${input(field)};`;
      });
      return `{\n${fields.join("\n")}\n}`;
    }
    if (schema.additionalProperties) return `Readonly<Record<string, ${input(schema.additionalProperties)}>>`;
    return [schema.type ?? "unknown"].flat().join(" | ").replace("integer", "number");
  }
}

/** A field's default as the manual shows it, or nothing if it is empty. */
export function shownDefault(field: Schema): string {
  const shown = JSON.stringify(field.default ?? "").replaceAll('"', "");
  return ["", "[]", "{}"].includes(shown) ? "" : `\`${shown}\``;
}

function defaultOf(field: Schema): string {
  return shownDefault(field) && `Default: ${shownDefault(field)}.`;
}

function comment(text: string): string {
  const lines = text.trim().match(new RegExp(`\\S.{0,${COMMENT_WIDTH}}(?=\\s|$)`, "g")) ?? [];
  if (lines.length > 1) return `/**\n${lines.map((line) => ` * ${line}\n`).join("")} */\n`;
  return lines.map((line) => `/** ${line} */\n`).join("");
}
