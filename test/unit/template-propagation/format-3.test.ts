import { expect, test } from "vitest";
import ruled from "../../fixtures/format-3/rules.json";
import saved from "../../fixtures/format-3/template-propagation.json";
import { applyRules, edit, propagate, specOf } from "../../support/template-propagation/merging.ts";

const { template, vm } = saved;

test("a stored base with seals is current", () => {
  expect(propagate(vm, template).action).toBe("none");
});

test("stored seals open with the VM's own text, once the Template has changed it and its default", () => {
  const next = edit(template, ({ template, spec }) => {
    template.parameters[2].value = "another";
    spec.volumes[1].cloudInitNoCloud.userData = "passwd: ${PASSWORD}";
  });
  expect(specOf(propagate(vm, next).vm).volumes[1].cloudInitNoCloud.userData).toBe("passwd: another");
});

test("a stored base knows which parameters were only declared", () => {
  const next = edit(template, ({ spec }) => (spec.subdomain = "${ZONE}"));
  expect(propagate(vm, next).changes).toMatchObject([{ outcome: "held", allow: ["parameterDefault"] }]);
});

test("a stored record of rules is current, and can be undone", () => {
  expect(applyRules(ruled.vm, ruled.rules)).toMatchObject({ action: "none", changes: [] });
  const undo = ruled.rules.map((rule) => ({ ...rule, mode: "undo" }));
  // One of the rules gave the VM a persistent TPM.
  expect(applyRules(ruled.vm, undo, { allow: ["removePersistentState"] }).vm.spec).toEqual(ruled.specBefore);
});
