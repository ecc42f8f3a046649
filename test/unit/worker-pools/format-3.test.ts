// The fixture was saved from a real run. Never regenerate it: users' stacks hold the same.
import { expect, it } from "vitest";
import { providerOf, savedState } from "../../support/saved-state.ts";

const saved = savedState("format-3/worker-pools.state.json", "pools");

it.each(["memory", "cleanup", "guard", "removal"])(
  "finds the provider of the saved %s, which sees no change",
  async (role) => {
    const { id, inputs, outputs } = saved(role);
    expect(await providerOf(saved(role)).diff(id, outputs, inputs)).toEqual({ changes: false });
  },
);

it("knows the stack's own set by its saved name, and a copy by the lack of one", async () => {
  const { inputs } = saved("cleanup");
  const check = (name) =>
    providerOf(saved("cleanup")).check(inputs, { ...inputs, labelled: [{ kind: "MachineSet", name }] });
  expect(await check(inputs.sets[0])).toEqual({ inputs });
  expect((await check("copy")).failures[0].reason).toContain("no record of making it");
});
