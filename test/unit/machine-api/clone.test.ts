import * as fc from "fast-check";
import { expect, it } from "vitest";
import { cloneName } from "../../../components/machine-api/clones/clone.ts";

it("gives distinct sources distinct names that fit a label", async () => {
  const name = fc.stringMatching(/^[a-z]([a-z0-9.-]{0,90}[a-z0-9])?$/, { size: "max" });
  const fits = (source) => {
    expect(cloneName(source, "rhel")).toMatch(/^(?=.{1,63}$)[a-z][a-z0-9.-]*(?<![.-])(-[0-9a-f]{8})?-rhel$/);
    expect(cloneName(`${source}1`, "rhel")).not.toBe(cloneName(`${source}2`, "rhel"));
  };
  await fc.assert(fc.property(name, fits), { seed: 1, examples: [["a".repeat(58)], ["a".repeat(59)]] });
});
