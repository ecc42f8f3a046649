import { describe, expect, test } from "vitest";
import { vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { adopted, ALL_HOLDS, edit, propagate } from "../../../support/template-propagation/merging.ts";
import { A, live, withRules } from "../../../support/template-propagation/rule-samples.ts";

describe("checks on the merged VM", () => {
  const memory = "jsonpath::.spec.domain.memory.guest";
  const withRng = edit(A, ({ devices }) => (devices.rng = {}));

  test.each([
    [{ rule: "integer", path: memory, min: 4294967296 }, true],
    [{ rule: "integer", path: memory, min: 2147483648, max: 2147483648 }, false],
    [
      {
        rule: "integer",
        path: "jsonpath::.spec.domain.cpu.sockets",
        max: "jsonpath::.spec.domain.cpu.cores",
      },
      true,
    ],
    [{ rule: "integer", path: "jsonpath::.spec.domain.cpu.maxSockets", min: 1 }, true],
    [{ rule: "integer", path: "jsonpath::.spec.x", valid: "jsonpath::.spec.x", min: 1 }, false],
    [{ rule: "integer", path: memory, min: 4294967296, justWarning: true }, false],
    [{ rule: "string", path: "jsonpath::.spec.architecture", maxLength: 3 }, true],
    [{ rule: "enum", path: "jsonpath::.spec.domain.devices.disks[*].disk.bus", values: ["virtio"] }, false],
    [{ rule: "regex", path: "jsonpath::.spec.domain.machine.type", regex: "(?i)^PC-Q35" }, false],
    [{ rule: "regex", path: "jsonpath::.spec.domain.machine.type", regex: "^i440" }, true],
    [{ rule: "unheard-of", path: memory }, true],
  ])("the rule %j blocks the VM: %s", (rule, blocks) => {
    const result = propagate(live(), withRules(withRng, rule));
    expect([result.blockedBy.length > 0, result.patch === undefined]).toEqual([blocks, blocks]);
  });

  test("skip-validations turns the rules off", () => {
    const vm = edit(live(), ({ vm }) => (vm.metadata.annotations["vm.kubevirt.io/skip-validations"] = ""));
    expect(propagate(vm, withRules(withRng, { rule: "integer", path: memory, min: 1e12 })).action).toBe(
      "update",
    );
  });

  const NAMESPACE = "vm.kubevirt.io/template.namespace";
  const withOwnRule = (template, rule) =>
    edit(template, ({ template: { metadata } }) => {
      metadata.annotations = { validations: JSON.stringify([{ name: "r", message: "m", ...rule }]) };
    });
  const linked = (labels, vm = live()) => edit(vm, ({ vm }) => Object.assign(vm.metadata.labels, labels));
  const BROKEN = [{ kind: "brokenRule", rule: "rule r: m" }];

  test.each([
    [{ [NAMESPACE]: "openshift" }, BROKEN],
    [{ "vm.kubevirt.io/template-namespace": "openshift" }, BROKEN],
    [{ [NAMESPACE]: "elsewhere" }, []],
    [{}, []],
  ])(
    "the Template's own rules bind a VM with none only if it names the Template in full: %j",
    (labels, blockedBy) => {
      const larger = edit(A, ({ domain }) => (domain.memory.guest = "4Gi"));
      const next = withOwnRule(larger, { rule: "integer", path: memory, max: 2 ** 31 });
      expect(propagate(linked(labels), next).blockedBy).toEqual(blockedBy);
    },
  );

  test("a VM that breaks a rule already gets no write, not even its base, unless the change mends it", () => {
    const rule = { rule: "integer", path: memory, min: 2 ** 32 };
    for (const vm of [live(), vmFrom(A, "team/web")].map((each) =>
      linked({ [NAMESPACE]: "openshift" }, each),
    )) {
      const { blockedBy, patch } = propagate(vm, withOwnRule(withRng, rule), { history: [A] });
      expect([blockedBy, patch]).toEqual([BROKEN, undefined]);
      const larger = edit(A, ({ domain }) => (domain.memory.guest = "4Gi"));
      expect(propagate(vm, withOwnRule(larger, rule), { history: [A] }).action).toBe("update");
    }
  });

  test.each([
    ["a cpu", ({ domain }) => delete domain.cpu.threads, 0],
    ["no cpu", ({ domain }) => delete domain.cpu, 1],
  ])("a missing CPU count is 1 only where there are others: a VM with %s", (_name, owner, broken) => {
    const next = withRules(withRng, { rule: "integer", path: "jsonpath::.spec.domain.cpu.threads", min: 1 });
    expect(propagate(edit(live(), owner), next).blockedBy).toHaveLength(broken);
  });

  test.each([
    [
      "boot orders must be unique",
      ({ devices }) => (devices.disks[0].bootOrder = 1),
      ({ devices }) => (devices.interfaces[0].bootOrder = 1),
    ],
    [
      "guest memory may not exceed",
      ({ domain }) => (domain.resources = { limits: { memory: "3Gi" } }),
      ({ domain }) => (domain.memory.guest = "4Gi"),
    ],
    ["secure boot needs SMM", () => {}, ({ domain }) => (domain.firmware = { bootloader: { efi: {} } })],
    [
      "at most 2048 bytes",
      () => {},
      ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "#".repeat(2048)),
    ],
  ])("%s", (rule, owners, templates) => {
    const result = propagate(edit(live(), owners), edit(A, templates), { allow: ALL_HOLDS });
    expect([result.blockedBy.map(({ rule }) => rule).join(), result.patch]).toEqual([
      expect.stringContaining(rule),
      undefined,
    ]);
  });

  test("a VM that is blocked at first sight still gets the base that it came from", () => {
    const next = withRules(withRng, { rule: "integer", path: memory, min: 1e12 });
    const result = propagate(vmFrom(A, "team/web"), next, { history: [A] });
    expect(result.action).toBe("adopt");
    expect(result.vm).toEqual(adopted(vmFrom(A, "team/web"), A));
  });
});
