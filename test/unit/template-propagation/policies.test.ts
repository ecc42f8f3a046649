import { expect, test } from "vitest";
import { matchingPolicies, withPolicies } from "../../../components/template-propagation/config/policies.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { domainOf, edit, propagate } from "../../support/template-propagation/merging.ts";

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
  [{ selector: "ring=0" }, "policies[0]: sets nothing. Add allow, ignore, onConflict, restart or window."],
  [{ namespaces: [], allow: ["tpm"] }, "policies[0].namespaces: is empty"],
  [{ templates: ["win"], allow: ["tpm"] }, `policies[0].templates[0]: "win" is not a Template's full name`],
  [{ ignore: ["domain.cpu, domain.memory"] }, "is not one path"],
  [{ ignore: ["domain.*"] }, "is not one path"],
  [{ namespace: ["a"], allow: ["tpm"] }, "Did you mean namespaces?"],
])("the policy %j is refused", (policy, message) => {
  expect(() => resolve({ policies: [policy] })).toThrow(message);
});

test("a config without policies or a window has the settings that its plans' digests were made of", () => {
  const { settings, rollout } = resolve({ policies: [] });
  expect(Object.keys(settings).sort()).toEqual([
    "adoptUnknown",
    "allow",
    "includeManaged",
    "onConflict",
    "restart",
  ]);
  expect(rollout).not.toHaveProperty("window");
});

const OLD = sampleTemplate();
const ADOPTED = propagate(vmFrom(OLD, "team-a/web"), OLD).vm;
const ignoring = (...ignore) => ({ policies: resolve({ policies: [{ ignore }] }).policies });

test("an ignored change is neither made nor held, and is due again once the policy is gone", () => {
  const next = edit(OLD, ({ devices }) => Object.assign(devices, { tpm: {}, rng: {} }));
  const first = propagate(ADOPTED, next, {
    allow: ["tpm"],
    ...ignoring("spec.template.spec.domain.devices.tpm"),
  });
  expect(first.outcomes).toEqual({ "domain.devices.tpm": "ignored", "domain.devices.rng": "apply" });
  expect(domainOf(first.vm).devices).not.toHaveProperty("tpm");
  expect(propagate(first.vm, next, ignoring("domain.devices")).action).toBe("none");
  expect(propagate(first.vm, next).outcomes).toEqual({ "domain.devices.tpm": "held" });
});

test("an ignored field is in no conflict, and keeps its owner's value under useTemplate", () => {
  const memory =
    (size) =>
    ({ domain }) =>
      (domain.memory.guest = size);
  const settings = { onConflict: "useTemplate", ...ignoring("domain.memory") };
  const { changes, action } = propagate(edit(ADOPTED, memory("8Gi")), edit(OLD, memory("4Gi")), settings);
  expect([action, changes]).toMatchObject(["none", [{ outcome: "ignored", kind: "ignoredByPolicy" }]]);
});

test("ignoring one end of a moved field leaves both ends as they are", () => {
  const moved = edit(OLD, ({ domain }) => {
    domain.resources = { requests: { memory: domain.memory.guest } };
    delete domain.memory;
  });
  expect(propagate(ADOPTED, moved).action).toBe("update");
  expect(propagate(ADOPTED, moved, ignoring("domain.memory")).vm.spec).toEqual(ADOPTED.spec);
});
