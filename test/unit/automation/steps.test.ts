import { describe, expect, it } from "vitest";
import { deletionErrors } from "../../../automation/ci/result.ts";
import { describeStep, stepsOf } from "../../../automation/engine/steps.ts";
import { COMPONENT, event, preview, SET } from "../../support/engine-events.ts";

const own = (name) => `pulumi-nodejs:dynamic/shiftyard:${name}`;

const deleting = (...deletions) => [{ component: "Deletions", urn: COMPONENT, deletions }];
const destroyed = (steps) => steps.filter(({ destructive }) => destructive).map(describeStep);
const retained = { old: { retainOnDelete: true } };

describe("steps", () => {
  it("put destroyed machines first, count a replacement once, and leave out bookkeeping", () => {
    const steps = stepsOf(
      [
        event("create", SET, "new"),
        event("delete", "command:local:Command", "gate"),
        ...["delete-replaced", "replace", "create-replacement"].map((op) => event(op, own("Domain"), "vm")),
        ...["same", "refresh"].map((op) => event(op, SET, "idle")),
        event("update", own("TemplateMemory"), "memory"),
        event("delete", own("TemplateRollout"), "rollout"),
        event("create", "pulumi:providers:kubernetes", "provider"),
      ],
      deleting({ action: "replace", kind: "Domain", name: "bootstrap", resource: "vm" }),
    );
    expect(steps.map(describeStep)).toEqual([
      "replace Domain vm",
      "delete Command gate",
      "create MachineSet new",
    ]);
    expect(steps.map(({ destructive }) => destructive)).toEqual([true, false, false]);
  });

  it("need no --allow-delete for a MachineSet that is released", () => {
    const run = preview(event("delete", SET, "kept", retained));
    expect(run.steps.map(describeStep)).toEqual(["forget MachineSet kept"]);
    expect(deletionErrors(run)).toEqual([]);
  });

  it.each([
    ["delete", SET, {}, true],
    ["delete", SET, { retainOnDelete: true }, false],
    ["replace", "kubernetes:kubevirt.io/v1:VirtualMachine", {}, true],
    ["update", "kubernetes:kubevirt.io/v1:VirtualMachine", {}, false],
    ["delete", "kubernetes:core/v1:ConfigMap", {}, false],
  ])("judge the %s of a program's own %s with %j by its type", (op, type, options, isDestructive) => {
    const urn = `urn:pulumi:test::shiftyard::${type}::mine`;
    const run = preview({ op, type, urn, old: { custom: true, ...options } });
    expect(deletionErrors(run).length > 0).toBe(isDestructive);
  });

  it("include each published deletion once, whatever the engine does with its resource", () => {
    const set = (name) => ({ action: "delete", kind: "MachineSet", name, resource: `rhel-${name}` });
    const steps = stepsOf(
      [event("delete", SET, "rhel-known", retained), event("update", own("Domain"), "vm")],
      deleting(
        set("known"),
        set("lost"),
        { action: "delete", kind: "Node", name: "ip-1", from: "known" },
        { action: "replace", kind: "Domain", name: "master-0", resource: "vm" },
      ),
    );
    expect(destroyed(steps)).toEqual([
      "delete MachineSet rhel-known",
      "delete Node ip-1 (from known)",
      "delete MachineSet lost",
      "replace Domain vm",
    ]);
    expect(steps).toHaveLength(4);
  });

  it("count a component that has left the program as destructive, and its retained sets as deleted", () => {
    const removal = {
      op: "delete",
      type: "shiftyard:index:RhelWorkers",
      urn: COMPONENT,
      old: { custom: false },
    };
    const { steps } = preview(event("delete", SET, "rhel-a", retained), removal);
    expect(steps.map(describeStep)).toEqual(["delete RhelWorkers rhel", "delete MachineSet rhel-a"]);
    expect(destroyed(steps)).toEqual(["delete RhelWorkers rhel"]);
  });

  it("leave out the children that a component with unknown args could not declare", () => {
    const events = [event("delete", own("Domain"), "vm"), event("update", SET, "a")];
    const steps = stepsOf(events, [{ component: "Unseen", urn: COMPONENT }]);
    expect(steps.map(describeStep)).toEqual(["update MachineSet a"]);
  });
});
