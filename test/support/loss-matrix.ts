// Tries every Pulumi command that could lose a machine, each from the same saved state.
import { beforeAll, describe, expect, it } from "vitest";
import { saveBackend } from "./save-backend.ts";

const UP = ["up", "--yes", "--skip-preview"];
const DESTROY = ["destroy", "--yes", "--skip-preview"];

/**
 * Declares one test for each attempt, after a finished `up` and after a killed first one. An attempt may succeed or be
 * refused, but `inventory` must not change. So the machines need making only once, and the state is put back as files.
 *
 * - `start(kind)` makes the stack, and gives its `Project`. `kind` is "finished" or "killed".
 * - `resources` has, for each kind of start, the names of the resources to aim at. Of several alike, name one.
 * - `edits` maps the name of a change to `{ env, succeeds, args }`. The program reads `env` to make that change. If `succeeds`,
 *   the run must pass, and leave a state that Pulumi opens.
 * - `inventory(kind)` gives all that must not be lost, in a form that tells a new object from the old one.
 */
export function lossMatrix({ site, start, resources, edits, inventory }) {
  // Today's Pulumi differs in how it replaces, and so repeats only the attempts that run the program.
  const withDestroy = process.env.SHIFTYARD_PULUMI !== "current";

  describe.each(["finished", "killed"])("after a %s first up, nothing is lost by", (kind) => {
    let project, restoreState, urns, before;
    beforeAll(async () => {
      project = await start(kind);
      urns = JSON.parse(await project.state()).deployment.resources.map(({ urn }) => urn);
      restoreState = saveBackend(site, project);
      before = await inventory(kind);
    });

    async function attempt(args, env = {}) {
      restoreState();
      const { exitCode, all } = await project.start("pulumi", args, { env: { ...project.env, ...env } });
      expect(await inventory(kind), all).toEqual(before);
      // An attempt that fails by a mistake of its own proves nothing.
      expect(all).not.toMatch(/^\s+at .*:\d+|panic|could not be found in the stack|is currently locked/m);
      return { exitCode, all };
    }

    function urnOf(name) {
      const urn = urns.find((each) => each.endsWith(`::${name}`));
      expect(urn, `${name} in ${urns.join("\n")}`).toBeDefined();
      return urn;
    }

    it.each(resources[kind])("up --replace of %s", (name) => attempt([...UP, "--replace", urnOf(name)]));

    it("up --replace of everything", () => attempt([...UP, ...urns.flatMap((urn) => ["--replace", urn])]));

    it.each(withDestroy ? resources[kind] : [])(
      "destroy --target of %s, and of its dependents",
      async (name) => {
        const args = [...DESTROY, "--target", urnOf(name)];
        // If the first passes, the resource has no dependents, and the second would be the same.
        if ((await attempt(args)).exitCode !== 0) await attempt([...args, "--target-dependents"]);
      },
    );

    it("destroy", () => attempt(DESTROY));

    it.each(Object.keys(edits))("%s", async (name) => {
      const { env, succeeds, args = UP } = edits[name];
      const { exitCode, all } = await attempt(args, env);
      if (!succeeds) return;
      expect(exitCode, all).toBe(0);
      await project.must("pulumi", "stack", "--show-urns");
    });
  });
}
