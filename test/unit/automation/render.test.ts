import * as fc from "fast-check";
import { expect, it } from "vitest";
import { exitCode } from "../../../automation/ci/exit-code.ts";
import { render } from "../../../automation/ci/render.ts";
import { failedStack, combineReports } from "../../../automation/ci/result.ts";

const step = (action, name) => ({
  action,
  type: "x:y:MachineSet",
  name,
  urn: name,
  paths: [],
  destructive: action === "delete",
});
const stack = (name, more = {}) => ({ ...failedStack(name), result: "changes", ...more });
const saying = (text) => ({ messages: [{ severity: "info", text }] });
const markdown = (...stacks) => render(combineReports("plan", stacks), "markdown");

it.each([
  [["unchanged", "applied"], 0],
  [["unchanged", "changes"], 2],
  [["changes", "failed"], 1],
])("exits for %j with %i", (results, code) => {
  expect(
    exitCode(
      combineReports(
        "plan",
        results.map((result) => stack(result, { result })),
      ),
    ),
  ).toBe(code);
});

it("puts every stack's deletions before anything else", () => {
  const stacks = [
    stack("east", { steps: [step("create", "a")] }),
    stack("west", { steps: [step("delete", "b")] }),
  ];
  expect(render(combineReports("plan", stacks), "text").split("\n")).toEqual([
    ...["Replacements and deletions", "  -  west: delete MachineSet b", ""],
    ...["Stack east", "  +  create MachineSet a", ""],
    ...["Summary", "  east  1 resource to create", "  west  1 resource to delete", ""],
  ]);
});

it("keeps outside text from becoming Markdown, or a terminal's command", () => {
  const text = markdown(stack("a|_b_", saying("```\n# @everyone \u001b[2J")));
  expect(text).toContain("````text\n```\n# @everyone  [2J\n````\n");
  expect(text).toContain("| a&#124;&#95;b&#95; |");
});

it("cuts a long stack, and not the short one or the deletion after it", () => {
  const long = stack("long", saying("a line of a plan\n".repeat(20_000)));
  const text = markdown(long, stack("short", { ...saying("all of this"), steps: [step("delete", "b")] }));
  expect(text).toMatch(/short: delete MachineSet b[^]*\.\.\. and \d+ more lines[^]*all of this/);
  expect(text.length).toBeGreaterThan(60_000);
});

it("stays within GitHub's limit for a comment, with every fence closed", () => {
  const sizes = fc.record({
    stacks: fc.constantFrom(1, 3, 40, 1500),
    lines: fc.integer({ min: 0, max: 3000 }),
    deletions: fc.integer({ min: 0, max: 3000 }),
    line: fc.string({ unit: fc.constantFrom("a", "é", "💥", "|", " "), maxLength: 1500, size: "max" }),
  });
  const fits = ({ stacks, lines, deletions, line }) => {
    const steps = Array.from({ length: deletions / stacks }, (_, n) => step("delete", `set-${n}`));
    const said = saying(`${line}\n`.repeat(Math.ceil(lines / stacks)));
    const text = markdown(...Array.from({ length: stacks }, (_, n) => stack(`s${n}`, { steps, ...said })));
    expect(Buffer.byteLength(text)).toBeLessThan(65_536);
    expect(text.split("```text\n").length).toBe(text.split("\n```\n").length);
  };
  fc.assert(fc.property(sizes, fits), { seed: 7, numRuns: 30 });
});
