import * as fc from "fast-check";
import { test } from "vitest";
import { expectAgreement } from "../../support/oc-process.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("processing agrees with oc process on generated Templates", async () => {
  const text = fc
    .array(fc.constantFrom("${A}", "${B}", "${{A}}", "${{B}}", "${NONE}", "${{NONE}}", "$", "{", "x", "$&"), {
      minLength: 1,
      maxLength: 3,
    })
    .map((parts) => parts.join(""));
  const value = fc.constantFrom(
    "4",
    "007",
    "4Gi",
    "true",
    "1.50",
    '"quoted"',
    '{"a":[1]}',
    "[1,2]",
    "${B}",
    "${A}",
    "a b",
    "$&",
    "é",
  );
  const vm = fc
    .record({
      key: fc.constantFrom("k", "k-${A}", "${B}.k", "k${NONE}"),
      a: text,
      list: fc.array(text, { minLength: 1, maxLength: 4 }),
    })
    .map(({ key, a, list }) => ({
      apiVersion: "kubevirt.io/v1",
      kind: "VirtualMachine",
      metadata: { name: "vm", namespace: "fixed", labels: { own: "own", shared: "overwritten" } },
      spec: { fields: { [key]: a }, list },
    }));
  const other = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "${A}" } };
  const property = fc.asyncProperty(
    fc.array(vm, { minLength: 1, maxLength: 6 }),
    value,
    value,
    text,
    (vms, a, b, label) => {
      const parameters = [
        { name: "A", value: "shadowed" },
        { name: "B", value: b },
        { name: "A", value: a },
      ];
      return expectAgreement(
        site,
        {
          kind: "Template",
          metadata: { name: "t" },
          labels: { shared: label },
          objects: [other, ...vms],
          parameters,
        },
        {},
      );
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 40, endOnFailure: true });
});
