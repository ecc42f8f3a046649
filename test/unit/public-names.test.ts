import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { program as command } from "../../automation/cli.ts";
import stackSchema from "../../stack.schema.json";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { pages, read } from "../support/docs.ts";
import { expectReleasedNames } from "../support/released-names.ts";

const ENTRIES = {
  shiftyard: "components/index.ts",
  "shiftyard/automation": "automation/index.ts",
  "shiftyard/program": "components/program.ts",
  "shiftyard/testing": "components/testing.ts",
};

/** The words that these pages show as code. */
const shownIn = (...paths) =>
  new Set(
    paths
      .flatMap((path) => read(path).match(/```.*?```|`[^`]+`/gs) ?? [])
      .flatMap((code) => code.match(/\w+/g) ?? []),
  );

test("the package exports only what the manual shows, and keeps that", () => {
  const listed = shownIn("docs/reference/library.md");
  const shown = shownIn(...pages.filter((page) => !/CHANGELOG|CONTRIBUTING|architecture/.test(page)));
  const options = {
    module: ts.ModuleKind.NodeNext,
    allowImportingTsExtensions: true,
    // For `Omit` and `Partial`, by which some options inherit fields.
    lib: ["lib.es5.d.ts"],
    types: [],
  };
  const host = ts.createCompilerHost(options);
  // Other packages are not this test's business, and are slow to read.
  const { fileExists } = host;
  host.fileExists = (path) => !path.includes("node_modules") && fileExists(path);
  const program = ts.createProgram(
    Object.values(ENTRIES).map((path) => join(CHECKOUT, path)),
    options,
    host,
  );
  const checker = program.getTypeChecker();
  const fieldsOf = (symbol) =>
    checker
      .getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol))
      .filter(
        (field) =>
          !(
            ts.getCombinedModifierFlags(field.declarations[0]) &
            ts.ModifierFlags.NonPublicAccessibilityModifier
          ),
      )
      .filter((field) => !program.isSourceFileDefaultLibrary(field.declarations[0].getSourceFile()))
      .map(({ name }) => name);

  const lines = Object.entries(ENTRIES).flatMap(([entry, path]) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(CHECKOUT, path))))
      .flatMap((symbol) => {
        expect(listed, "Add an export to docs/reference/library.md, or leave it out").toContain(symbol.name);
        // The fields of args are config keys, which have a list of their own.
        const fields = symbol.name.endsWith("Args") ? [] : fieldsOf(symbol).filter((name) => shown.has(name));
        return [`${entry} ${symbol.name}`, ...fields.map((field) => `${entry} ${symbol.name}.${field}`)];
      }),
  );
  expectReleasedNames("public-exports.txt", lines);
});

test("the commands, their flags and the flags' choices are as released", () => {
  const lines = command(new AbortController().signal).commands.flatMap((each) =>
    each.options
      .flatMap(({ short, long, argChoices = [] }) => [
        ...(short ? [short] : []),
        long,
        ...argChoices.map((choice) => `${long}=${choice}`),
      ])
      .map((flag) => `${each.name()} ${flag}`),
  );
  expectReleasedNames("flags.txt", lines);
});

test("the config keys, and the words that they take, are as released", () => {
  const namesIn = (schema, path) => [
    ...(schema.enum ?? []).map((word) => `${path}=${word}`),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, part]) => [
      `${path}.${key}`,
      ...namesIn(part, `${path}.${key}`),
    ]),
    ...(schema.anyOf ?? []).flatMap((part) => namesIn(part, path)),
    ...(schema.items ? namesIn(schema.items, `${path}[]`) : []),
    ...(schema.additionalProperties ? namesIn(schema.additionalProperties, `${path}.*`) : []),
  ];
  const lines = Object.entries(stackSchema.properties.config.properties).flatMap(([key, section]) => [
    key,
    ...namesIn(section, key),
  ]);
  expectReleasedNames("config-keys.txt", [...new Set(lines)]);
});
