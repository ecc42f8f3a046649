import { expect, test } from "vitest";
import { Project } from "../../sandbox/project.ts";
import { useSite } from "../support/site.ts";

const site = useSite();

test.each([
  ["the stack's config", {}, "This stack enables nothing"],
  ["a blank section", { templatePropagation: null }, "templatePropagation: has no value"],
  [
    "a blank key",
    { templatePropagation: { policies: [{ allow: ["firmware"], namespaces: null }] } },
    "templatePropagation.policies[0].namespaces: has no value",
  ],
  ["a component", { templatePropagation: {} }, "~/.kube/config does not exist. Run `oc login`"],
])("Pulumi prints an error from %s once, with no stack trace", async (_source, config, advice) => {
  const project = new Project(site);
  await project.configure(config);
  const diagnostics = (await project.refused("preview")).split("Diagnostics:")[1].trim();
  expect(diagnostics.split(advice)).toHaveLength(2);
  expect(diagnostics).not.toMatch(/\n\s+at |unhandled|serializing/i);
  expect(diagnostics.split("\n").filter(Boolean).length).toBeLessThan(8);
});
