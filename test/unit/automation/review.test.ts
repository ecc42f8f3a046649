import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { movedSince, readPlan, stackPlan, writePlan } from "../../../automation/ci/plan-file.ts";
import { deletionRefusal } from "../../../automation/ci/result.ts";
import { withoutLogins } from "../../../automation/engine/pulumi-process.ts";
import { describeStep, stepsOf } from "../../../automation/engine/steps.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const SET = "kubernetes:machine.openshift.io/v1beta1:MachineSet";
const own = (name) => `pulumi-nodejs:dynamic/shiftyard:${name}`;

function event(op, type, name, { inputs = {}, old = {}, parent = "shiftyard:index:RhelWorkers$" } = {}) {
  const urn = `urn:pulumi:prod::machines::${parent}${type}::${name}`;
  const next = op.startsWith("delete") ? undefined : { custom: true, inputs };
  return { op, type, urn, old: { custom: true, inputs: {}, ...old }, new: next };
}
const preview = (...events) => ({ steps: stepsOf(events), propagation: [] });

describe("steps", () => {
  it("put machines that go first, count a replacement once, and leave out bookkeeping", () => {
    const steps = stepsOf([
      event("create", SET, "new"),
      event("delete", "command:local:Command", "gate"),
      ...["delete-replaced", "replace", "create-replacement"].map((op) => event(op, own("Domain"), "vm")),
      ...["same", "refresh"].map((op) => event(op, SET, "idle")),
      event("update", own("TemplateMemory"), "memory"),
      event("delete", own("TemplateRollout"), "rollout"),
      event("create", "pulumi:providers:kubernetes", "provider"),
    ]);
    expect(steps.map(describeStep)).toEqual([
      "replace Domain vm",
      "delete Command gate",
      "create MachineSet new",
    ]);
    expect(steps.map(({ destructive }) => destructive)).toEqual([true, false, false]);
  });

  it("need no leave for a MachineSet that is retained", () => {
    const run = preview(event("delete", SET, "kept", { old: { retainOnDelete: true } }));
    expect(run.steps.map(describeStep)).toEqual(["forget MachineSet kept"]);
    expect(deletionRefusal(run)).toEqual([]);
  });

  it("include a retired MachineSet that the state has lost", () => {
    const guard = { inputs: { retired: ["known", "lost"] }, old: { inputs: { sets: { known: "id" } } } };
    const [refusal] = deletionRefusal(preview(event("update", own("RhelWorkersGuard"), "guard", guard)));
    expect(refusal).toMatch(/machines:\n {2}delete MachineSet lost\nReview/);
  });
});

describe("a saved plan", () => {
  const scale = (replicas) => event("update", SET, "a", { inputs: { replicas } });
  const config = {
    "machines:rhelWorkers": { keyName: { secure: "v1:abc" } },
    "machines:cluster": { context: "ro" },
  };
  const plan = stackPlan("prod", config, preview(scale(2), event("delete", SET, "b")));

  it("holds for fewer steps, and under another login", () => {
    expect(movedSince(plan, { ...config, "machines:cluster": { context: "rw" } }, preview(scale(2)))).toEqual(
      [],
    );
  });

  it("names another value, another step and another secret", () => {
    const changed = { ...config, "machines:rhelWorkers": { keyName: { secure: "v1:xyz" } } };
    expect(movedSince(plan, changed, preview(scale(20), event("replace", SET, "b")))).toEqual([
      "machines:rhelWorkers: the config has changed since the plan.",
      "replace MachineSet b: the plan does not show this step.",
      "update MachineSet a: its values differ from the plan's.",
    ]);
  });

  it("is not spoilt by the random name of a resource of the user's own", () => {
    const bucket = (name) =>
      preview(event("create", "aws:s3:Bucket", "logs", { inputs: { name }, parent: "" }));
    expect(movedSince(stackPlan("prod", {}, bucket("logs-1a")), {}, bucket("logs-2b"))).toEqual([]);
  });

  it("is read back in its own project only, and not in a later format", () => {
    const file = join(site.dir, "plan.json");
    writePlan(file, "machines", [plan]);
    expect(readPlan(file, "machines")).toEqual([plan]);
    expect(() => readPlan(file, "other")).toThrow("is a plan of the project machines, not of other");
    writeFileSync(file, '{"kind":"ShiftyardPlan","format":2}');
    expect(() => readPlan(file, "machines")).toThrow("Upgrade Shiftyard");
  });
});

it("keeps a backend's password and signature out of errors", () => {
  expect(
    withoutLogins('open "postgres://ops:p@ss@db.example.com/state" or azblob://state?sv=1&sig=abc failed'),
  ).toBe('open "postgres://ops:***@db.example.com/state" or azblob://state?sv=1&sig=*** failed');
});
