import { describe, expect, test } from "vitest";
import { TemplateSource } from "../../../../components/template-propagation/sources/templates/source.ts";
import { templateVmsOf } from "../../../../components/template-propagation/sources/templates/template-vm.ts";
import { edit, propagate } from "../../../support/template-propagation/merging.ts";
import { A, live, withRules } from "../../../support/template-propagation/rule-samples.ts";

describe("a VM's owner cannot break the run", () => {
  const base = JSON.parse(live().metadata.annotations["shiftyard/base"]);
  const withBase = (text) => edit(live(), ({ vm }) => (vm.metadata.annotations["shiftyard/base"] = text));
  const withSpec = (spec) => JSON.stringify({ ...base, vm: { ...base.vm, spec } });

  test.each([
    ["no JSON", "{", "damaged"],
    ["the wrong shape", '{"format":1,"vm":[]}', "damaged"],
    ["a later format", '{"format":3}', "Upgrade Shiftyard"],
    ["too much text", "x".repeat(70_000), "larger than 64 KiB"],
    [
      "deep nesting",
      withSpec(0).replace('"spec":0', `"spec":{"a":${"[".repeat(20_000)}${"]".repeat(20_000)}}`),
      "nests deeper",
    ],
    ["a prototype", withSpec(0).replace('"spec":0', '"spec":{"__proto__":{"polluted":1}}'), "__proto__"],
    [
      "a name that is no text",
      withSpec({ dataVolumeTemplates: [{ metadata: { name: { toString: 1 } } }] }),
      "toString",
    ],
    ["thousands of references", withSpec({ a: "${NAME}".repeat(5000) }), "more than 500 times"],
    ["seals of too much text", withSpec({ a: "<sealed:9999999:0123456789abcdef>" }), "larger than 64 KiB"],
    ["thousands of values", withSpec({ a: Array(5000).fill(1) }), "more than 2000 values"],
  ])("a base with %s is reported and left alone", (_what, text, reason) => {
    expect(propagate(withBase(text), A).leftAlone.problem).toContain(reason);
  });

  const withSockets = (sockets, value) =>
    withBase(
      JSON.stringify({
        ...base,
        vm: edit(base.vm, ({ domain }) => (domain.cpu.sockets = domain.cpu.maxSockets = sockets)),
        parameters: { ...base.parameters, KEY: { value } },
        format: 1,
      }),
    );

  test.each([
    ["nests thousands of levels deep", "[".repeat(9000) + "]".repeat(9000)],
    ["cannot be turned into text", '{"toString":1}'],
  ])("a default in a base whose JSON %s counts as text", (_what, value) => {
    const next = edit(A, ({ domain }) => (domain.cpu.cores = 2));
    expect(propagate(withSockets("${{KEY}}", value), next).outcomes["domain.cpu.cores"]).toBeDefined();
  });

  test("a base whose parameter makes a field named toString is left alone", () => {
    expect(propagate(withSockets({ "${KEY}": 1 }, "toString"), A).leftAlone.problem).toContain("toString");
  });

  test("an oversized VM whose base is current is not merged for another source's change", () => {
    const known = { key: base.template, templateVms: templateVmsOf(A), candidates: [] };
    const source = new TemplateSource({ known, rules: { links: [], vmNamespaces: [] }, sameName: [] });
    const vm = edit(live(), ({ spec }) => (spec.tolerations = Array(5000).fill({ key: "a" })));
    const { idle, view } = source.propose(vm, vm);
    expect(idle).toBe(true);
    expect(view).toThrow("more than 5000 values");
  });

  test("a forged base cannot make Shiftyard remove a finalizer or change the run state", () => {
    const forged = {
      ...base,
      vm: {
        metadata: { ...base.vm.metadata, finalizers: ["x"] },
        spec: { ...base.vm.spec, runStrategy: "Always" },
      },
    };
    const vm = edit(withBase(JSON.stringify(forged)), ({ vm }) => (vm.metadata.finalizers = ["x"]));
    expect(propagate(vm, A).patch).toEqual({
      metadata: { annotations: { "shiftyard/base": expect.any(String) } },
    });
  });

  test("a rule whose expression would backtrack for ever is still answered", () => {
    const rule = { rule: "regex", path: "jsonpath::.spec.hostname", regex: "^(a+)+$" };
    const vm = withRules(
      edit(live(), ({ spec }) => (spec.hostname = `${"a".repeat(200)}!`)),
      rule,
    );
    expect(
      propagate(
        vm,
        edit(A, ({ devices }) => (devices.rng = {})),
      ).blockedBy,
    ).toEqual([{ kind: "brokenRule", rule: "rule r0: too little" }]);
  });

  test.each([
    null,
    "text",
    [],
    { template: null },
    { template: { spec: { volumes: "x", domain: { devices: { disks: [1, null] } } } } },
  ])("a VM whose spec is %j loses none of it", (spec) => {
    const next = edit(A, ({ devices }) => (devices.disks[0].cache = "none"));
    expect(propagate({ ...live(), spec }, next).vm.spec).toEqual(spec);
  });
});
