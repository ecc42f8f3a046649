import { execa } from "execa";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { releasedNames } from "../support/released-names.ts";

// In a process of its own, as Pulumi does it.
const load = (names) =>
  execa(
    "node",
    [
      "-p",
      "JSON.stringify(process.argv.slice(1).map(require('shiftyard/runtime')).map((it) => typeof (it.create ?? it)))",
      ...names,
    ],
    { cwd: CHECKOUT, reject: false },
  );

test("every module name that a stack may have stored loads a provider or a probe", async () => {
  const names = releasedNames("module-names.txt");
  const { stdout, stderr } = await load(names);
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toEqual(names.map(() => "function"));
});

test.each(["bootstrap-vm/from-the-future", "constructor"])(
  "the unknown name %s asks for an upgrade",
  async (name) => {
    expect((await load([name])).stderr).toContain(`which knows "${name}". Upgrade Shiftyard.`);
  },
);
