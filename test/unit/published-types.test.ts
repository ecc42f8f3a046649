import { dirname, join, relative } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import packageJson from "../../package.json";
import { CHECKOUT } from "../../toolchain/cache.ts";

// A user's compiler checks every declaration that ours lead to, unless it has `skipLibCheck`.
test("the published types import nothing but Pulumi's", () => {
  const entries = Object.values(packageJson.exports).flatMap(({ types }) =>
    types ? join(CHECKOUT, types.replace(/^\.\/dist\/(.*)\.d\.ts$/, "$1.ts")) : [],
  );
  const config = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: () => undefined };
  const { options } = ts.getParsedCommandLineOfConfigFile(join(CHECKOUT, "tsconfig.build.json"), {}, config);
  const host = ts.createCompilerHost(options);
  // Other packages are slow to read, and an import of one shows all the same.
  const { fileExists } = host;
  host.fileExists = (path) => !path.includes("node_modules") && fileExists(path);
  const program = ts.createProgram(entries, { ...options, noCheck: true, types: [] }, host);

  const routes = new Map(entries.map((file) => [file, relative(CHECKOUT, file)]));
  const foreign = [];
  for (const [file, route] of routes) {
    let declarations = "";
    program.emit(program.getSourceFile(file), (_, text) => (declarations = text), undefined, true);
    expect(declarations, route).not.toBe("");
    for (const { fileName } of ts.preProcessFile(declarations).importedFiles) {
      const path = join(dirname(file), fileName).replace(/\.js$/, ".ts");
      if (!fileName.startsWith(".")) foreign.push(`${fileName}, by way of ${route}`);
      else if (!routes.has(path)) routes.set(path, `${route} > ${relative(CHECKOUT, path)}`);
    }
  }
  expect(routes.size).toBeGreaterThan(entries.length);
  expect(foreign.filter((line) => !line.startsWith("@pulumi/pulumi"))).toEqual([]);
});
