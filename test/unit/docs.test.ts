import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { readStackConfig, stackSchema } from "../../components/stack-config.ts";
import { generate } from "../../generate/main.ts";
import packageJson from "../../package.json";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { blocks, pages, read, stepsOf } from "../support/docs.ts";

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

function expectToExist(path, anchor) {
  expect(existsSync(join(CHECKOUT, path)), path).toBe(true);
  if (!anchor) return;
  const slugs = [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
  expect(slugs, path).toContain(anchor);
}

const source = globSync("{automation,components}/**/*.ts", { cwd: CHECKOUT });

test("the generated files are what `npm run generate` writes", async () => {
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
    for (const [, target, anchor] of text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g))
      expectToExist(target ? join(dirname(page), target) : page, anchor);
    for (const [, script] of text.matchAll(/npm run ([\w:]+)/g))
      expect(Object.keys(packageJson.scripts)).toContain(script);
    for (const block of blocks(page, "json")) expect(() => JSON.parse(block)).not.toThrow();
    for (const block of blocks(page, "yaml"))
      expect(() => block.split(/^---$/m).map((part) => parse(part))).not.toThrow();
    const input = [...blocks(page, "sh"), ...stepsOf(page).map(({ command = "" }) => command)].join("\n");
    expect(() => execaSync("sh", ["-n"], { input })).not.toThrow();
    expect(text).toMatch(/^# /);
  },
);

test("the pages that source, messages and examples name exist", () => {
  const others = [
    "{bench,generate,sandbox,toolchain}/**/*.ts",
    "{examples,history,stacks}/**/*.{md,ts,yaml,yml}",
    "{Containerfile,stack.schema.json}",
  ];
  const mentions = [...source, ...globSync(others, { cwd: CHECKOUT })].flatMap((file) => [
    ...read(file).matchAll(/\b(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g),
  ]);
  expect(mentions).not.toEqual([]);
  for (const [, path, anchor] of mentions) expectToExist(path, anchor);
});

test("each message that troubleshooting lists is one that the product prints", () => {
  const code = source.map(read).join("\n");
  const rows = read("docs/reference/troubleshooting.md")
    .split("## Reasons")[0]
    .matchAll(/^\| (`.*?) \|/gm);
  const messages = [...rows].flatMap(([, cell]) => [...cell.matchAll(/`(.*?)`/g)].map(([, text]) => text));
  const phrases = messages.flatMap((message) => message.split(" ... "));
  expect(phrases).not.toEqual([]);
  expect(phrases.filter((phrase) => !code.includes(phrase))).toEqual([]);
});
