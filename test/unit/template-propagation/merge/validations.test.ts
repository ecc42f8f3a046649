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

  test("the Template's own rules apply to a VM that carries none", () => {
    const next = edit(A, ({ template, domain }) => {
      template.metadata.annotations = {
        validations: JSON.stringify([
          { name: "cap", message: "m", rule: "integer", path: memory, max: 2 ** 31 },
        ]),
      };
      domain.memory.guest = "4Gi";
    });
    expect(propagate(live(), next).blockedBy).toEqual([{ kind: "brokenRule", rule: "rule cap: m" }]);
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
