import { describe, expect, it } from "vitest";
import { deletionErrors } from "../../../automation/ci/result.ts";
import { describeStep, stepsOf } from "../../../automation/engine/steps.ts";
import { event, preview, SET } from "../../support/engine-events.ts";

const own = (name) => `pulumi-nodejs:dynamic/shiftyard:${name}`;

describe("steps", () => {
  it("put destroyed machines first, count a replacement once, and leave out bookkeeping", () => {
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

  it("need no --allow-delete for a MachineSet that is retained", () => {
    const run = preview(event("delete", SET, "kept", { old: { retainOnDelete: true } }));
    expect(run.steps.map(describeStep)).toEqual(["forget MachineSet kept"]);
    expect(deletionErrors(run)).toEqual([]);
  });

  it("include each VM that a cluster removes, once, also if the state has lost it", () => {
    const inputs = { remove: [{ resource: "known" }, { resource: "lost" }] };
    const steps = stepsOf([
      event("update", own("DomainRemoval"), "removal", { inputs }),
      event("delete", own("Domain"), "known"),
    ]);
    const destroyed = steps.filter(({ destructive }) => destructive).map(describeStep);
    expect(destroyed.sort()).toEqual(["delete Domain known", "delete Domain lost"]);
  });

  it("include a retired MachineSet that the state has lost", () => {
    const guard = { inputs: { retired: ["known", "lost"] }, old: { inputs: { sets: { known: "id" } } } };
    const [error] = deletionErrors(preview(event("update", own("RhelWorkersGuard"), "guard", guard)));
    expect(error).toMatch(/machines:\n {2}delete MachineSet lost\nReview/);
  });
});
