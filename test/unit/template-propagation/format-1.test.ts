import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { pack, unpack } from "../../../components/template-propagation/plan/packing.ts";
import { checkRollouts } from "../../../components/template-propagation/resources/rollout-props.ts";
import saved from "../../fixtures/format-1/template-propagation.json";
import { domainOf, propagate } from "../../support/template-propagation/merging.ts";

const stored = (type) => saved.resources.find((resource) => resource.type.endsWith(`:${type}`));

/** Runs the stored line, as Pulumi's provider host does. */
function providerOf({ outputs }) {
  const exports = {};
  new Function("exports", "require", outputs.__provider)(exports, createRequire(import.meta.url));
  return exports.handler();
}

test.each([
  [
    "TemplateMemory",
    ({ kept }) => ({
      offered: {
        ...kept,
        templates: pack({
          "openshift/linux-server": unpack(kept.templates)["openshift/linux-server"].slice(-1),
        }),
      },
    }),
  ],
  ["TemplateRollout", (inputs) => ({ ...inputs, order: "" })],
  ["TemplateClaim", (inputs) => inputs],
])("a stored %s opens whole, and shows no change", async (type, sameAgain) => {
  const { id, inputs, outputs } = stored(type);
  const provider = providerOf(stored(type));
  const checked = await provider.check(inputs, { ...sameAgain(inputs), __provider: inputs.__provider });
  // A rollout's stored order held the cluster's login. It leaves the state without an update.
  expect(checked).toEqual({ inputs: { ...inputs, order: undefined } });
  expect(await provider.diff(id, outputs, checked.inputs)).toEqual({ changes: false });
  expect(await provider.read(id, outputs)).toEqual({ id, props: outputs });
});

test("a stored base still tells the owner's edit from a held change, and a stored mark a pending restart", () => {
  const plan = propagate(saved.vm, saved.template);
  const outcomes = { "domain.memory.guest": "conflict", "domain.devices.tpm": "held" };
  expect([plan.outcomes, plan.action, plan.vm.spec]).toEqual([outcomes, "record", saved.vm.spec]);
  expect(propagate(plan.vm, saved.template)).toMatchObject({ outcomes, action: "none" });
  expect(domainOf(propagate(saved.vm, saved.template, { allow: ["tpm"] }).vm).devices.tpm).toEqual({});
  expect(plan.restart.awaited).toBe(true);
});

test("a failure that was stored with its time opens, and does not fail a later run", async () => {
  const { id, outputs } = stored("TemplateRollout");
  const failed = { ...outputs, failure: { message: "1 VM failed.", at: Number.MAX_SAFE_INTEGER } };
  const { props } = await providerOf(stored("TemplateRollout")).read(id, failed);
  expect([props, checkRollouts([props.failure], "this-run")]).toEqual([failed, []]);
});
