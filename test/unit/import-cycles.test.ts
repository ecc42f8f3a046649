import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { read } from "../support/docs.ts";

const importsOf = (file) =>
  ts
    .preProcessFile(read(file))
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName }) => join(dirname(file), fileName));

test("no file of the product imports itself by way of others, not even for a type", () => {
  const finished = new Set();
  const cyclesFrom = (file, trail = []) => {
    if (trail.includes(file)) return [[...trail.slice(trail.indexOf(file)), file].join(" -> ")];
    if (finished.has(file)) return [];
    const cycles = importsOf(file).flatMap((next) => cyclesFrom(next, [...trail, file]));
    finished.add(file);
    return cycles;
  };
  const files = globSync("{components,automation}/**/*.ts", { cwd: CHECKOUT });
  expect(files).toContain("components/index.ts");
  expect(files.flatMap((file) => cyclesFrom(file))).toEqual([]);
});
