import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { render } from "../../../automation/ci/render.ts";
import { combineReports, failedStack } from "../../../automation/ci/result.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { validationChanges } from "../../../components/template-propagation/sources/templates/merge/validation-changes.ts";
import { NO_IMPACT } from "../../../components/template-propagation/decide/impact.ts";
import { NO_RESTART } from "../../../components/template-propagation/plan/one-vm/restarts.ts";
import { VmGroups } from "../../../components/template-propagation/plan/fleet/vm-groups.ts";
import { fleetText } from "../../../components/template-propagation/report/text/fleet-text.ts";
import { leftAloneText } from "../../../components/template-propagation/report/text/left-alone.ts";
import { planText } from "../../../components/template-propagation/report/text/template-text.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";

const range = (n) => [...Array(n).keys()];
const change = (outcome, path, more = {}) => ({ id: path, outcome, path, from: "1", to: "2", ...more });
const applied = (path, more = {}) => change("apply", path, { effect: "live", ...more });
const conflict = (from) =>
  change("conflict", "domain.memory.guest", { from, reason: "the owner changed it" });

/** `vms` holds each VM's changes, by its name. */
function templatePlan(template, vms, restarts = []) {
  const groups = new VmGroups();
  for (const [name, changes] of Object.entries(vms) as [string, { outcome }[]][]) {
    const action = changes.some(({ outcome }) => outcome === "apply") ? "update" : "none";
    groups.add(
      { metadata: { namespace: "team", name }, status: { created: true } },
      { action, changes, blockedBy: [], warnings: [], restart: NO_RESTART, impact: NO_IMPACT },
    );
  }
  const plan = {
    sourceKind: "templates",
    template,
    counts: groups.counts,
    groups: groups.all,
    restarts,
    leftAwaitingRestart: [],
  };
  return { ...plan, pending: plan.counts.toUpdate > 0, text: planText(plan) };
}

const report = (...templates) => ({
  vms: templates.reduce((sum, { counts }) => sum + counts.vms, 0),
  templates,
  leftAlone: [],
  notes: [],
});
const markdown = (propagation) =>
  render(
    combineReports("plan", [{ ...failedStack("prod"), result: "changes", propagation: [propagation] }]),
    "markdown",
  );

test("the summary has each distinct change once, after the restarts and before the holds, and bookkeeping in one line", () => {
  const label = (from) => applied("metadata.labels.vm.kubevirt.io/template.version", { from, to: "v3" });
  const tpm = change("held", "domain.devices.tpm", {
    from: undefined,
    to: "{}",
    reason: "risky",
    allow: ["tpm"],
  });
  const text = fleetText(
    report(
      templatePlan("t/a", { a1: [applied("domain.cpu.sockets"), label("v1")], a2: [conflict("8Gi"), tpm] }),
      templatePlan(
        "t/b",
        {
          b1: [applied("domain.cpu.sockets", { effect: "needs restart" }), label("v2")],
          b2: [conflict("6Gi"), tpm],
        },
        ["team/b1"],
      ),
    ),
  );
  expect(text.split("\n")).toEqual([
    "Following 4 of 4 VMs.",
    "4 VMs of 2 Templates: 2 to update, 1 to restart, 2 in conflict, 2 held",
    "  1 VM to restart:",
    "    team/b1",
    "  2 VMs  ~ domain.cpu.sockets   1 -> 2         live (1 running); needs restart (1 running)",
    "  2 VMs  bookkeeping: template.version v1, v2 -> v3",
    "  2 VMs  ! domain.devices.tpm   {}             risky; allow: [tpm]",
    "  2 VMs  = domain.memory.guest  8Gi, 6Gi kept  the owner changed it; the template says 2",
  ]);
});

test("a part of the bookkeeping that only some of its VMs get says how many", () => {
  const label = (name) => applied(`metadata.labels.vm.kubevirt.io/template.${name}`);
  const plans = [
    templatePlan("t/a", { a: [label("version")] }),
    templatePlan("t/b", { b: [label("version"), label("revision")] }),
  ];
  expect(fleetText(report(...plans))).toContain(
    "2 VMs  bookkeeping: template.version 1 -> 2; template.revision 1 -> 2 (1 VM)",
  );
});

test("conflicts never push an applied change out of a Template's text", () => {
  const conflicts = range(26).flatMap((n) => range(2).map((twin) => [`c${n}-${twin}`, [conflict(`${n}Gi`)]]));
  const { text } = templatePlan("t/a", {
    ...Object.fromEntries(conflicts),
    last: [applied("domain.cpu.cores")],
  });
  expect(text).toMatch(/team\/last\n +~ domain.cpu.cores[^]*and 2 more groups/);
});

test("however many applied changes there are, the texts and the Markdown show each", () => {
  const paths = range(60).map((n) => `domain.field${n}.value`);
  const one = templatePlan("t/a", Object.fromEntries(paths.map((path) => [path, [applied(path)]])));
  const many = report(...paths.map((path, n) => templatePlan(`t/${n}`, { [`vm${n}`]: [applied(path)] })));
  for (const text of [one.text, fleetText(many), markdown(many).split("<details>")[0]])
    expect(paths.filter((path) => !text.includes(`~ ${path}`))).toEqual([]);
});

test("every restart that waits for the window is named, however many Templates there are", () => {
  const names = range(12).map((n) => `team/vm-${n}-end`);
  const plans = names.map((name, n) => ({
    ...templatePlan(`t/${n}`, { [`vm${n}`]: [applied("domain.cpu.cores")] }),
    waiting: { until: "2026-01-10T22:00:00.000Z", timeZone: "UTC", updates: [], restarts: [name] },
  }));
  for (const text of [fleetText(report(...plans)), markdown(report(...plans)).split("<details>")[0]]) {
    expect(text).toContain("12 VMs to restart in the window:");
    expect(names.filter((name) => !text.includes(name))).toEqual([]);
  }
});

test("Markdown has a table of changes and collapsed details, in which a tenant's text stays text", () => {
  const text = markdown(
    report(templatePlan("t/a", { a: [applied("x", { from: "@all <b>", to: "`|[a](b)" })] })),
  );
  expect(text).toContain("| VMs | Field | Values | What happens | For example |\n| --- |");
  expect(text).toContain(
    "| 1 | `~ x` | <code>&#64;all &#60;b&#62; -&#62; &#96;&#124;&#91;a&#93;&#40;b&#41;</code> | live (1 running) | team/a |",
  );
  expect(text).toMatch(
    /<details><summary>Details of 1 Template<\/summary>\n\n```text\nt\/a: 1 VM[^]*```\n\n<\/details>/,
  );
});

test("the Markdown of a huge plan fits a comment, with its blocks closed", () => {
  const plans = range(1500).map((n) =>
    templatePlan(`t/${n}`, { [`vm${n}`]: [applied(`field${n}`)] }, [`team/vm${n}`]),
  );
  const text = markdown(report(...plans));
  expect(Buffer.byteLength(text)).toBeLessThan(65_536);
  expect(text).toMatch(/1500 VMs to restart[^]*~ field0[^]*more lines/);
  expect(text.split("```text\n").length).toBe(text.split("\n```\n").length);
});

test("the releases that history lacks are listed once, with where to get them", () => {
  const leftAlone = range(40).map((n) => ({
    reason: `base unknown: they come from t/${n}`,
    vms: [`team/vm${n}`],
    missingRelease: n < 30 ? "v0.10.0" : "v0.9.0",
  }));
  const lines = leftAloneText(leftAlone).split("\n");
  expect(lines).toHaveLength(7);
  expect(lines.slice(-2)).toEqual([
    "  history lacks v0.9.0, v0.10.0.",
    expect.stringContaining("kubevirt/ssp-operator"),
  ]);
});

test.each([
  [[{ name: "a", min: 1 }, { name: "b" }], [{ name: "b" }, { name: "a", min: 2 }], "rule a: min 1 -> 2"],
  [[{ name: "a" }], [{ name: "b" }], "rule a removed; rule b added"],
  [undefined, [{ name: "b" }], "rule b added"],
  [[{ name: "a" }], [{ name: "a", values: ["x"] }], 'rule a: values unset -> ["x"]'],
  [[{ name: "a" }], { not: "a list" }, undefined],
])("validations that go from %j to %j read as %s", (was, now, text) => {
  expect(validationChanges(JSON.stringify(was), JSON.stringify(now))).toBe(text);
});

test("history takes a folder, passes over what holds no Template, and refuses a folder that has none", () => {
  const folder = mkdtempSync(join(tmpdir(), "history-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "empty.yaml"));
  writeFileSync(join(folder, "b.json"), JSON.stringify(sampleTemplate("b")));
  writeFileSync(join(folder, "a.yml"), stringify(sampleTemplate("a")));
  writeFileSync(join(folder, "kustomization.yaml"), "kind: Kustomization");
  writeFileSync(join(folder, "README.md"), ": not yaml: [");
  const read = (path) => resolveConfig("templates", { history: [path] }, {}).historyTemplates;
  expect(read(folder).map(({ metadata }) => metadata.name)).toEqual(["a", "b"]);
  expect(() => read(join(folder, "empty.yaml"))).toThrow(/history\[0\]: the folder .* has no .yaml/);
});
