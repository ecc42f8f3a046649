import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { useSite } from "../support/site.ts";

const site = useSite();
const linesOf = (file) => readFileSync(join(CHECKOUT, file), "utf8").split("\n");

const COPIED = linesOf("Containerfile")
  .filter((line) => /^(COPY|ADD) (?!--from)/.test(line))
  .flatMap((line) => line.split(" ").slice(1, -1));

test("the image takes files only by name, and the builder is sent no others", () => {
  expect(COPIED.filter((name) => !/^\w[\w.-]*$/.test(name) || name === "stacks")).toEqual([]);
  const [first, ...exceptions] = linesOf(".dockerignore").filter((line) => /^[^#]/.test(line));
  expect([first, ...exceptions.sort()]).toEqual(["*", ...COPIED.map((name) => `!${name}`).sort()]);
});

test("the base images are named in full, since podman guesses no registry", () => {
  const names = linesOf("Containerfile").flatMap((line) => /^ARG \w+_IMAGE=(.*)/.exec(line)?.[1] ?? []);
  expect(names).toEqual(Array(2).fill(expect.stringMatching(/^docker\.io\/[\w-]+\/[\w-]+:\d/)));
});

test("the files that the image takes are enough to start its command", async () => {
  const image = site.folder("image");
  for (const name of COPIED) cpSync(join(CHECKOUT, name), join(image, name), { recursive: true });
  symlinkSync(join(CHECKOUT, "node_modules"), join(image, "node_modules"));
  const { stdout } = await execa("node", ["bin/shiftyard.cjs", "--help"], { cwd: image });
  expect(stdout).toContain("watch");
});
