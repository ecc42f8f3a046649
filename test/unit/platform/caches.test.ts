import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

/** A checkout with one source, and a function that saves its value and loads it in a new process. */
function smallCheckout() {
  const [dir, HOME, TMPDIR] = ["checkout", "home", "tmp"].map((name) => site.folder(name));
  const platform = ["load-source.cjs", "compile-cache.ts"].map((name) => `components/platform/${name}`);
  for (const file of ["package.json", "runtime.cjs", ...platform])
    cpSync(join(CHECKOUT, file), join(dir, file));
  const load = async (value) => {
    writeFileSync(join(dir, "components/value.ts"), `export const value: number = ${value};`);
    const args = ["--require", "./runtime.cjs", "-p", "`${require('./components/value.ts').value}`"];
    const options = { cwd: dir, env: { HOME, TMPDIR }, extendEnv: false, all: true };
    return (await execa(process.execPath, args, options)).all;
  };
  return { dir, HOME, TMPDIR, load };
}

test("an edited source is loaded anew, and no code is kept where another user could replace it", async () => {
  const { dir, HOME, TMPDIR, load } = smallCheckout();
  expect([await load(1), await load(2)]).toEqual(["1", "2"]);
  expect(existsSync(join(dir, "node_modules/.cache"))).toBe(true);
  expect(existsSync(join(HOME, ".cache/shiftyard/node-compile-cache"))).toBe(true);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test("sources load without a word where neither cache can be written", async () => {
  const { dir, HOME, load } = smallCheckout();
  for (const file of [join(dir, "node_modules"), join(HOME, ".cache")]) writeFileSync(file, "");
  expect(await load(1)).toBe("1");
});
