import { expect, it } from "vitest";
import { setInputs } from "../../../components/machine-api/resources/set-inputs.ts";

const scope = { markSecret: (value) => value };
const entry = (manager, operation, field) => ({
  manager,
  operation,
  fieldsV1: { "f:spec": { [field]: {} } },
});
const applied = entry("shiftyard", "Apply", "f:template");

it.each([
  [
    "is ignored while it is the one that the stack applied",
    [entry("shiftyard", "Apply", "f:replicas")],
    3,
    true,
  ],
  [
    "is left out once the autoscaler holds it",
    [applied, entry("cluster-autoscaler", "Update", "f:replicas")],
    undefined,
    false,
  ],
  [
    "is written as it is if the plugin would take it from its holder",
    [applied, entry("before-first-apply", "Update", "f:replicas")],
    3,
    false,
  ],
  [
    "is ignored without server-side apply, which would unset it",
    [entry("oc", "Update", "f:replicas")],
    3,
    true,
  ],
])("a count that the config does not give %s", (_case, managedFields, replicas, isIgnored) => {
  const clone = { countConfigured: false, live: { metadata: { managedFields } } };
  const { inputs, ignoreChanges } = setInputs(scope, clone, { spec: { replicas: 3, template: {} } });
  expect([inputs.spec.replicas, ignoreChanges.includes("spec.replicas")]).toEqual([replicas, isIgnored]);
});
