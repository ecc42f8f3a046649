import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { readStackConfig, stackSchema } from "../../components/stack-config.ts";
import { generate } from "../../docs/generate.ts";
import packageJson from "../../package.json";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { blocks, pages, read } from "../support/docs.ts";

const stackFiles = [
  ...globSync("stacks/*.yaml", { cwd: CHECKOUT }).map((path) => [path, read(path)]),
  ...pages.flatMap((page) =>
    blocks(page, "yaml")
      .filter((text) => /^config:/m.test(text))
      .map((text) => [page, text]),
  ),
];

const validate = new Ajv({ strict: false, validateFormats: false }).compile(
  JSON.parse(read("stack.schema.json")),
);

test("the config reference and the JSON Schema are what `npm run generate` writes", async () => {
  for (const [path, text] of Object.entries(await generate())) expect(read(path), path).toBe(text);
});

test.each(stackFiles)("the stack config in %s is valid, also by the JSON Schema", (_place, text) => {
  const file = parse(text);
  const config = Object.fromEntries(
    Object.entries(file.config).map(([key, value]) => [key, JSON.stringify(value)]),
  );
  expect(Object.keys(readStackConfig(config, "shiftyard"))).not.toEqual([]);
  expect(validate(file) || validate.errors).toBe(true);
  expect(validate({ config: { ...file.config, "shiftyard:cluster": { kubconfig: "x" } } })).toBe(false);
});

test("stacks/ has an example of each component", () => {
  const examples = stackFiles.filter(([path]) => path.startsWith("stacks/"));
  const keys = examples.flatMap(([, text]) => Object.keys(parse(text).config));
  expect(Object.keys(stackSchema.shape).filter((key) => !keys.includes(`shiftyard:${key}`))).toEqual([]);
});

test("the README links to each page of the manual", () => {
  const readme = read("README.md");
  expect(pages.filter((page) => page !== "README.md" && !readme.includes(`](${page})`))).toEqual([]);
});

test.each(pages)(
  "%s names only files, headings and npm scripts that exist, and its YAML, JSON and shell parse",
  (page) => {
    const text = read(page);
    for (const [, target, anchor] of text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const path = target ? join(dirname(page), target) : page;
      expect(existsSync(join(CHECKOUT, path)), path).toBe(true);
      const slugs = () =>
        [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
          title
            .toLowerCase()
            .replace(/[^\w -]/g, "")
            .replaceAll(" ", "-"),
        );
      if (anchor) expect(slugs(), path).toContain(anchor);
    }
    for (const [, script] of text.matchAll(/npm run ([\w:]+)/g))
      expect(Object.keys(packageJson.scripts)).toContain(script);
    for (const block of blocks(page, "json")) expect(() => JSON.parse(block)).not.toThrow();
    for (const block of blocks(page, "yaml"))
      expect(() => block.split(/^---$/m).map((part) => parse(part))).not.toThrow();
    for (const input of blocks(page, "sh")) expect(() => execaSync("sh", ["-n"], { input })).not.toThrow();
    expect(text).toMatch(/^# /);
  },
);
