import { MAX_FILE_MIB } from "../components/platform/files.ts";
import { MAX_ALIASES, MAX_DEPTH } from "../components/platform/yaml.ts";
import { shownDefault } from "./args.ts";
import { fieldsOf, inner, type Schema, SECTIONS } from "./sections.ts";

const INTRODUCTION = `# Config reference

These are the keys of a stack file, \`stacks/Pulumi.<stack>.yaml\`, under \`config:\`. A component's args have the same names, plus \`cluster\` where it uses one. \`npm run generate\` writes this page and [stack.schema.json](../../stack.schema.json) from the schema that checks them.

- Paths are relative to the folder of \`Pulumi.yaml\`, and \`~\` works.
- An unknown key is an error, and all errors are reported at once.
- A key with no value is an error too, because commenting out its last entry must not widen, delete or turn off anything. For the defaults, remove the key, or write \`{}\` for a section or a pool. An empty selector, and an empty list that would choose everything, are refused for the same reason.
- Numbers and booleans may be given as text, as \`pulumi config set --path\` stores some. Text that YAML reads as a number, such as \`8.10\`, must be quoted.
- If any value in a section is a secret, all that its component stores and outputs is encrypted.
- For completion in an editor, start the file with \`# yaml-language-server: $schema=../stack.schema.json\`.

Files that these keys name may be UTF-8 or UTF-16, with or without a byte order mark, and with either kind of line ending. A text file is refused beyond ${MAX_FILE_MIB} MiB, ${MAX_DEPTH} levels of nesting or ${MAX_ALIASES.toLocaleString("en")} expanded YAML aliases.
`;

function typeOf(schema: Schema): string {
  const items = inner(schema.items);
  const values = inner(schema.additionalProperties);
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  if (schema.anyOf) return [...new Set(schema.anyOf.map(typeOf))].join(" or ");
  if (choices) return choices.map((value) => `\`${String(value)}\``).join(", ");
  if (items) return `list of ${typeOf(items)}`;
  if (values) return `map of ${typeOf(values)}`;
  return { string: "text", object: "map" }[String(schema.type)] ?? String(schema.type ?? "any value");
}

function rowsOf(schema: Schema, prefix: string): string[] {
  const items = inner(schema.items);
  if (items) return rowsOf(items, prefix.replace(/\.$/, "[]."));
  const values = inner(schema.additionalProperties);
  if (values) return rowsOf(values, `${prefix}<name>.`);
  const own = fieldsOf(schema).flatMap(([key, field]) => {
    const fallback = schema.required?.includes(key) ? "required" : shownDefault(field);
    const cells = [`\`${prefix}${key}\``, typeOf(field), fallback, field.description ?? ""];
    return [
      `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`,
      ...rowsOf(field, `${prefix}${key}.`),
    ];
  });
  return [...own, ...(schema.anyOf ?? []).flatMap((choice) => rowsOf(choice, prefix))];
}

export function configPage(): string {
  const sections = SECTIONS.flatMap(([key, section]) => [
    `## shiftyard:${key}\n\n${section.description ?? ""}\n`,
    "<!-- prettier-ignore -->\n| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |",
    ...rowsOf(section, ""),
    "",
  ]);
  return [INTRODUCTION, ...sections].join("\n");
}
