import { stripVTControlCharacters } from "node:util";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { render } from "../../../automation/ci/render.ts";
import { program } from "../../../automation/cli.ts";
import { coloured, wantsColour } from "../../../automation/colour.ts";
import { completionScript } from "../../../automation/completion.ts";

test.each([
  [true, {}, true],
  [true, { NO_COLOR: "1" }, false],
  [true, { NO_COLOR: "" }, true],
  [true, { TERM: "dumb" }, false],
  [undefined, {}, false],
])("with isTTY %s and %j, colour is %s", (isTTY, env, expected) => {
  expect(wantsColour({ isTTY }, env)).toBe(expected);
});

test("colour marks signs, severities and states, and changes no word", () => {
  const text =
    "Stack prod\n  4 VMs  + domain.devices.rng  {}\n  error: no\na/b  openshift/app  held  -  why\n";
  expect(stripVTControlCharacters(coloured(text))).toBe(text);
  for (const part of ["[1mStack prod", "[32m+ domain.devices.rng", "[31merror:", "[35mheld"])
    expect(coloured(text)).toContain(`\u001b${part}`);
});

test("an entry in the config to paste is not coloured as a removal", () => {
  const line = "      - template: golden/database";
  expect(coloured(line)).toBe(line);
});

test.each([
  ["stat", "status"],
  ["status --kube", "--kubeconfig"],
  ["status --format c", "csv"],
  ["status --state le", "leftAlone"],
  ["completion z", "zsh"],
  ["plan --out p", ""],
])("bash completes `shiftyard %s` to %j", (line, expected) => {
  const script = completionScript("bash", program(new AbortController().signal), {
    "--state": ["leftAlone"],
  });
  const input = `${script}COMP_WORDS=(shiftyard ${line}); COMP_CWORD=${line.split(" ").length}; _shiftyard; echo "\${COMPREPLY[@]}"`;
  expect(execaSync("bash", { input }).stdout).toBe(expected);
});

test("the policy that explain prints can be pasted into a stack's file", () => {
  const ignore = ["networks[lan].source", "domain.memory"];
  const empty = { blockedBy: [], warnings: [], advice: [], ownerChanges: [], changes: [], record: [] };
  const report = {
    command: "explain",
    vm: "a/b",
    state: "current",
    ...empty,
    policies: [{ index: 0, allow: [], ignore }],
  };
  expect(parse(/ignore: .*/.exec(render(report, "text"))[0])).toEqual({ ignore });
});
