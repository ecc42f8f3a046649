import { describe, expect, test } from "vitest";
import { ALL_HOLDS, edit, propagate } from "../../../support/template-propagation/merging.ts";
import { A, live } from "../../../support/template-propagation/rule-samples.ts";

describe("effects on a running guest", () => {
  test.each([
    ["live", true, ({ domain }) => (domain.cpu.sockets = 4)],
    ["live", true, ({ spec }) => (spec.nodeSelector = { zone: "a" })],
    ["live", false, ({ vm }) => (vm.metadata.labels.tier = "gold")],
    ["needs restart", false, ({ domain }) => (domain.cpu.cores = 2)],
    ["needs restart", false, ({ domain }) => (domain.cpu.sockets = 1)],
    ["needs restart", false, ({ domain }) => (domain.memory.guest = "64Gi")],
  ])("%s, may act: %s, for %s", (effect, mayAct, change) => {
    expect(propagate(live(), edit(A, change), { allow: ALL_HOLDS })).toMatchObject({
      impact: { mayAct },
      changes: [{ effect }],
    });
  });

  test("memory needs a restart on a VM that cannot migrate", () => {
    const vm = {
      ...live(),
      status: { created: true, conditions: [{ type: "LiveMigratable", status: "False" }] },
    };
    expect(
      propagate(
        vm,
        edit(A, ({ domain }) => (domain.memory.guest = "4Gi")),
      ).restart.due,
    ).toBe(true);
  });

  test("warns that a VM with no MAC in its spec may get another at the restart", () => {
    const vm = edit(live(), ({ devices }) => delete devices.interfaces[0].macAddress);
    const { warnings } = propagate(
      vm,
      edit(A, ({ devices }) => (devices.rng = {})),
      { restart: "ifRequired" },
    );
    expect(warnings.join()).toContain("MAC");
  });
});
