// `npm run generate`: writes the files that follow from the config schemas and from the table of reasons.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { argsFiles } from "./args.ts";
import { configPage } from "./config-page.ts";
import { jsonSchema } from "./json-schema.ts";
import { withReasons } from "./reasons.ts";
import { SECTIONS } from "./sections.ts";

const ROOT = join(import.meta.dirname, "..");
const TROUBLESHOOTING = "docs/reference/troubleshooting.md";

/** The generated files, by their path in the project. */
export async function generate(): Promise<Record<string, string>> {
  const files = {
    "docs/reference/config.md": configPage(),
    [TROUBLESHOOTING]: withReasons(readFileSync(join(ROOT, TROUBLESHOOTING), "utf8")),
    "stack.schema.json": JSON.stringify(jsonSchema()),
    ...argsFiles(SECTIONS.filter(([key]) => key !== "promotion")),
  };
  const formatted = Object.entries(files).map(async ([path, text]) => {
    const filepath = join(ROOT, path);
    return [path, await format(text, { ...(await resolveConfig(filepath)), filepath })] as const;
  });
  return Object.fromEntries(await Promise.all(formatted));
}

if (import.meta.main) {
  for (const [path, text] of Object.entries(await generate())) writeFileSync(join(ROOT, path), text);
}
