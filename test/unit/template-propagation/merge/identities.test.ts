// Lists whose entries have no name, and are told apart by other fields.
import { expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { adopted, edit, propagate, specOf } from "../../../support/template-propagation/merging.ts";

const having = (list, ...entries) => edit(sampleTemplate(), ({ spec }) => (spec[list] = entries));
const virt = (value) => ({ key: "virt", value, effect: "NoSchedule" });
const zone = (maxSkew) => ({ topologyKey: "zone", whenUnsatisfiable: "DoNotSchedule", maxSkew });

test.each([
  ["tolerations", virt("a"), virt("b"), { key: "virt", effect: "NoExecute" }],
  ["tolerations", virt("a"), virt("b"), virt("own")],
  ["topologySpreadConstraints", zone(1), zone(2), { ...zone(1), topologyKey: "rack" }],
])("an owner's extra entry in %s is no conflict, and stays", (list, old, next, own) => {
  const from = having(list, old);
  const vm = edit(adopted(vmFrom(from, "team/web"), from), ({ spec }) => spec[list].push(own));
  for (const onConflict of ["keepVm", "useTemplate"]) {
    expect(specOf(propagate(vm, having(list, next), { onConflict }).vm)[list]).toEqual([next, own]);
    expect(specOf(propagate(vm, sampleTemplate(), { onConflict }).vm)[list]).toEqual([own]);
  }
});

test("one toleration is one value", () => {
  const from = having("tolerations", virt("a"));
  const vm = edit(adopted(vmFrom(from, "team/web"), from), ({ spec }) => (spec.tolerations = [virt("own")]));
  const next = having("tolerations", { key: "virt", effect: "NoSchedule", operator: "Exists" });
  expect(propagate(vm, next).kinds).toEqual({ "tolerations[virt:NoSchedule]": "changedByOwner" });
});

test("a toleration whose key is a parameter is found under the VM's value", () => {
  const pool = (value) =>
    edit(having("tolerations", { key: "${POOL}", value }), ({ template }) =>
      template.parameters.push({ name: "POOL", value: "general" }),
    );
  const vm = adopted(vmFrom(pool("a"), "team/web", { POOL: "gpu" }), pool("a"));
  expect(specOf(propagate(vm, pool("b")).vm).tolerations).toEqual([{ key: "gpu", value: "b" }]);
});
