import { expect, test } from "vitest";
import { matchingPolicies, withPolicies } from "../../../components/template-propagation/config/policies.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";

const resolve = (args) => resolveConfig("templates", args, {});

test("a policy matches only where all that it gives matches", () => {
  const { policies } = resolve({
    policies: [
      { templates: ["openshift/win"], allow: ["tpm"] },
      { namespaces: ["a", "b"], selector: "ring=0", allow: ["firmware"] },
      { restart: "never" },
    ],
  });
  const matched = (template, namespace, labels) =>
    matchingPolicies(policies, template, { namespace, labels }).map(({ index }) => index);
  expect(matched("openshift/win", "b", { ring: "0" })).toEqual([0, 1, 2]);
  expect(matched("team/win", "c", { ring: "0" })).toEqual([2]);
  expect(matched("openshift/win", "a", undefined)).toEqual([0, 2]);
});

test("allow adds up, and the last policy that sets onConflict or restart wins", () => {
  const { settings, policies } = resolve({
    allow: ["tpm"],
    policies: [
      { allow: ["firmware"], restart: "ifRequired", onConflict: "fail" },
      { onConflict: "useTemplate" },
    ],
  });
  expect(withPolicies(settings, policies)).toMatchObject({
    allow: ["tpm", "firmware"],
    onConflict: "useTemplate",
    restart: "ifRequired",
  });
  expect(settings).toMatchObject({ allow: ["tpm"], onConflict: "keepVm", restart: "never" });
});

test.each([
  [{ selector: "ring=0" }, "policies[0]: sets nothing. Add allow, ignore, onConflict or restart."],
  [{ namespaces: [], allow: ["tpm"] }, "policies[0].namespaces: is empty"],
  [{ templates: ["win"], allow: ["tpm"] }, `policies[0].templates[0]: "win" is not a Template's full name`],
  [{ ignore: ["domain.cpu, domain.memory"] }, "is not one path"],
  [{ ignore: ["domain.*"] }, "is not one path"],
  [{ namespace: ["a"], allow: ["tpm"] }, "Did you mean namespaces?"],
])("the policy %j is refused", (policy, message) => {
  expect(() => resolve({ policies: [policy] })).toThrow(message);
});
