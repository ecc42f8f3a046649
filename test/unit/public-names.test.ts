import { join } from "node:path";
import ts from "typescript";
import { test } from "vitest";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { expectReleasedNames } from "../support/released-names.ts";

const ENTRIES = { shiftyard: "components/index.ts", "shiftyard/automation": "automation/index.ts" };

// Users' programs name these. The list may grow, and never shrink.
test("the public exports, and the fields of each, are as released", () => {
  const options = {
    module: ts.ModuleKind.NodeNext,
    allowImportingTsExtensions: true,
    noLib: true,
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

  const lines = Object.entries(ENTRIES).flatMap(([entry, path]) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(CHECKOUT, path))))
      .flatMap((symbol) => {
        const { members = new Map() } =
          symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
        const fields = [...members.keys()].filter((name) => !name.startsWith("__")).sort();
        return [`${entry} ${symbol.name}`, ...fields.map((field) => `${entry} ${symbol.name}.${field}`)];
      }),
  );
  expectReleasedNames("public-exports.txt", lines);
});
