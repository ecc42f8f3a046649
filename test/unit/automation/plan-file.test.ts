import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { changesSince, readPlan, stackPlan, writePlan } from "../../../automation/ci/plan-file.ts";
import { digestConfig } from "../../../automation/ci/resolved-config.ts";
import saved from "../../fixtures/format-1/plan.json";
import withRestarts from "../../fixtures/format-2/plan.json";
import { event, preview, SET } from "../../support/engine-events.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

describe("a saved plan", () => {
  const scale = (replicas) => event("update", SET, "a", { inputs: { replicas } });
  const config = {
    "machines:rhelWorkers": { keyName: { secure: "v1:abc" } },
    "machines:cluster": { context: "ro" },
  };
  const plan = stackPlan("prod", config, preview(scale(2), event("delete", SET, "b")));

  it("holds for fewer steps, and under another login", () => {
    expect(
      changesSince(plan, { ...config, "machines:cluster": { context: "rw" } }, preview(scale(2))),
    ).toEqual([]);
  });

  it("names another value, another step and another secret", () => {
    const changed = { ...config, "machines:rhelWorkers": { keyName: { secure: "v1:xyz" } } };
    expect(changesSince(plan, changed, preview(scale(20), event("replace", SET, "b")))).toEqual([
      "machines:rhelWorkers: the config has changed since the plan.",
      "replace MachineSet b: the plan does not show this step.",
      "update MachineSet a: its values differ from the plan's.",
    ]);
  });

  it("names a secret that has changed outside the stack's file, and holds nothing of it", () => {
    const resolve = (password, token, salt?) =>
      digestConfig({ "machines:db": { value: password }, "aws:token": { value: token } }, "machines", salt);
    const saved = { ...stackPlan("prod", {}, preview()), resolved: resolve("hunter2", "a") };
    const since = (...values) => changesSince(saved, {}, preview(), resolve(...values, saved.resolved.salt));
    expect(since("hunter2", "renewed")).toEqual([]);
    expect(since("hunter3", "a")).toEqual(["machines:db: the config has changed since the plan."]);
    expect(resolve("hunter2", "a").digests).not.toEqual(saved.resolved.digests);
  });

  it("opens with its resolved config, which still matches the same values", () => {
    const [{ resolved }] = readPlan(
      join(import.meta.dirname, "../../fixtures/format-3/plan.json"),
      "shiftyard",
    );
    expect(
      digestConfig({ "shiftyard:templatePropagation": { value: "{}" } }, "shiftyard", resolved.salt),
    ).toEqual(resolved);
  });

  it("stays valid despite the random name of a resource of the user's own", () => {
    const bucket = (name) =>
      preview(event("create", "aws:s3:Bucket", "logs", { inputs: { name }, parent: "" }));
    expect(changesSince(stackPlan("prod", {}, bucket("logs-1a")), {}, bucket("logs-2b"))).toEqual([]);
  });

  it("is read back in its own project only, and not in a later format", () => {
    const file = join(site.dir, "plan.json");
    writePlan(file, "machines", [plan]);
    expect(readPlan(file, "machines")).toEqual([plan]);
    expect(() => readPlan(file, "other")).toThrow("is a plan of the project machines, not of other");
    writeFileSync(file, '{"kind":"ShiftyardPlan","format":3}');
    expect(() => readPlan(file, "machines")).toThrow("Upgrade Shiftyard");
  });

  it("opens whole if it was saved in format 1", () => {
    const file = join(import.meta.dirname, "../../fixtures/format-1/plan.json");
    expect(readPlan(file, "shiftyard")).toEqual(saved.stacks);
  });

  it("opens whole, with the VMs that it may restart, if it was saved in format 2", () => {
    const stacks = readPlan(join(import.meta.dirname, "../../fixtures/format-2/plan.json"), "shiftyard");
    expect(stacks).toEqual(withRestarts.stacks);
    expect(stacks[0].templates.templates.flatMap(({ restarts }) => restarts)).toEqual(["team-a/run-api"]);
  });
});
