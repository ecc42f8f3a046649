import { expect, it } from "vitest";
import { exitCode } from "../../../automation/ci/exit-code.ts";
import { render } from "../../../automation/ci/render.ts";

const row = (more = {}) => ({
  vm: "a/b",
  source: "",
  state: "unlinked",
  reason: "",
  awaitingRestart: false,
  ...more,
});
const status = (vms, errors = []) => ({
  format: 1,
  command: "status",
  stacks: [{ stack: "prod", vms, namespaces: [], notes: [], errors }],
});

it.each([
  ["=1+1", "'=1+1"],
  [" @SUM(A1)", "' @SUM(A1)"],
  ["\t-2", "' -2"],
  ['a,"b"\n+c', '"a,""b"" +c"'],
  ["a;=1", '"a;\'=1"'],
  ["openshift/web", "openshift/web"],
])("writes %j into CSV as %s, which a spreadsheet takes for text", (source, cell) => {
  expect(render(status([row({ source })]), "csv")).toBe(
    `vm,source,state,reason,awaitingRestart,stack,restartRequired\na/b,${cell},unlinked,,false,prod,\n`,
  );
});

it("keeps a tenant's text from becoming Markdown, or a terminal's command", () => {
  const report = status([row({ source: "@all", reason: "\u001b[2J www.example.com" })]);
  expect(render(report, "markdown")).toContain("| a/b | `@all` | unlinked |  | `[2J www.example.com` |");
  expect(render(report, "text")).not.toContain("\u001b");
});

it("cuts the Markdown of a large fleet to fit a comment, and says so", () => {
  const text = render(status(Array.from({ length: 5000 }, () => row())), "markdown");
  expect(Buffer.byteLength(text)).toBeLessThan(65_536);
  expect(text).toMatch(/\.\.\. and \d+ more lines/);
});

it("exits with 1 only if a stack could not be read", () => {
  expect([status([row({ state: "behind" })]), status([], ["no cluster"])].map(exitCode)).toEqual([0, 1]);
});

it("gives each VM one line, and puts the account of a failure under it", () => {
  const reason =
    "after the change of domain.firmware.bootloader, its guest agent did not come back within 20 s; it was rolled back";
  const vms = [row({ state: "failed", reason }), row({ vm: "a/c", state: "held", reason: "held: x" })];
  expect(render(status(vms), "text").split("\n").slice(3, 7)).toEqual([
    "a/b  -       failed  -",
    "    after the change of domain.firmware.bootloader, its guest agent did not come back within 20",
    "    s; it was rolled back",
    "a/c  -       held    -        held: x",
  ]);
});
