import { describe, expect, test } from "vitest";
import { vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import format2 from "../../../fixtures/format-2/template-propagation.json";
import { A, annotated, fresh, withMemory } from "../../../support/template-propagation/merge-samples.ts";
import {
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";

const baseOf = (vm) => vm.metadata.annotations["shiftyard/base"];
const cloudInit = (vm) => specOf(vm).volumes[1].cloudInitNoCloud;
const withUserData = (userData, original = A) =>
  edit(original, ({ spec }) => (spec.volumes[1].cloudInitNoCloud = { userData }));
const withParameter = (original, name, value) =>
  edit(original, ({ template }) => {
    template.parameters = [...template.parameters.filter((each) => each.name !== name), { name, value }];
  });
const movedToSecret = (vm) =>
  edit(vm, ({ spec }) => (spec.volumes[1].cloudInitNoCloud = { secretRef: { name: "mine" } }));

describe("a base does not show", () => {
  const probe = (fields) => edit(A, ({ spec }) => (spec.readinessProbe = fields));
  test.each([
    ["cloud-init text", withUserData("password: hunter2\nuser: ${NAME}:hunter2 ${PASSWORD}\n")],
    ["a default that goes into cloud-init", withParameter(withUserData("a: ${PW}"), "PW", "hunter2")],
    [
      "a default that is named like a secret",
      withParameter(
        edit(A, ({ spec }) => (spec.subdomain = "${TOKEN}")),
        "TOKEN",
        "hunter2",
      ),
    ],
    ["an annotation", edit(A, ({ vm }) => (vm.metadata.annotations = { note: "log in with hunter2" }))],
    [
      "kernel arguments",
      edit(A, ({ domain }) => (domain.firmware = { kernelBoot: { kernelArgs: "pw=hunter2" } })),
    ],
    ["a probe's command", probe({ exec: { command: ["check", "-phunter2"] } })],
    ["a probe's header", probe({ httpGet: { port: 80, httpHeaders: [{ name: "Key", value: "hunter2" }] } })],
    [
      "a download's login",
      edit(
        A,
        ({ vm }) =>
          (vm.spec.dataVolumeTemplates[0].spec.source = { http: { url: "https://a:hunter2@example.com/" } }),
      ),
    ],
  ])("%s, and the VM still follows a change of it", (_what, template) => {
    const vm = fresh(template);
    expect(baseOf(vm)).not.toContain("hunter2");
    expect(propagate(vm, template).action).toBe("none");

    const next = JSON.parse(JSON.stringify(template).replaceAll("hunter2", "tr0ub4dor"));
    const result = propagate(vm, next, { allow: ALL_HOLDS });
    expect(baseOf(result.vm)).not.toMatch(/hunter2|tr0ub4dor/);
    const withoutDisks = ({ spec, metadata }) => [spec.template, metadata.annotations.note];
    expect(withoutDisks(result.vm)).toEqual(withoutDisks(fresh(next)));
    expect(Object.values(result.outcomes)).toEqual([expect.stringMatching(/apply|newVmsOnly/)]);
  });
});

describe("cloud-init that the owner moved into a Secret", () => {
  const [first, second] = ["password: hunter2\n", "password: hunter3\n"].map((text) => withUserData(text));
  const vm = movedToSecret(fresh(first));

  test("is no conflict while the Template keeps its text", () => {
    expect(propagate(vm, withMemory("4Gi", first)).outcomes).toEqual({ "domain.memory.guest": "apply" });
  });

  test("is in conflict on every run once the Template changes it, and no longer when that is reverted", () => {
    const changed = propagate(vm, withMemory("4Gi", second)).vm;
    expect(JSON.stringify(changed)).not.toContain("hunter");
    expect(propagate(changed, withMemory("4Gi", second))).toMatchObject({
      action: "none",
      outcomes: { "volumes[cloudinit].source": "conflict" },
    });
    expect(propagate(changed, withMemory("4Gi", first)).changes).toEqual([]);
  });

  test("gives way to the Template's text under useTemplate", () => {
    const result = propagate(vm, second, { onConflict: "useTemplate" });
    expect(cloudInit(result.vm)).toEqual({ userData: "password: hunter3\n" });
  });
});

describe("a sealed default", () => {
  const [first, second] = ["hunter2", "hunter3"].map((value) => withParameter(A, "PASSWORD", value));

  test("that the owner overrode is nowhere in the VM, which keeps its own value", () => {
    const vm = fresh(first, { PASSWORD: "mine" });
    const result = propagate(vm, withUserData("#cloud-config\npassword: ${PASSWORD}\n", second));
    expect(JSON.stringify([vm, result.vm])).not.toContain("hunter");
    expect(cloudInit(result.vm).userData).toBe("#cloud-config\npassword: mine\n");
  });

  test("that can be found nowhere is not written to the VM", () => {
    const next = edit(A, ({ spec }) => (spec.subdomain = "${PASSWORD}"));
    const result = propagate(movedToSecret(fresh(first)), next, { allow: ALL_HOLDS });
    expect([result.outcomes.subdomain, specOf(result.vm).subdomain]).toEqual(["held", undefined]);
    expect(JSON.stringify(result.changes)).not.toContain("<sealed");
  });

  test("is followed where the VM has it as a list", () => {
    const probed = edit(A, ({ spec }) => (spec.readinessProbe = { exec: { command: "${{CHECK}}" } }));
    const [before, after] = ['["ping", "hunter2"]', '["ping"]'].map((value) =>
      withParameter(probed, "CHECK", value),
    );
    expect(baseOf(fresh(before))).not.toContain("hunter2");
    expect(specOf(propagate(fresh(before), after).vm).readinessProbe.exec.command).toEqual(["ping"]);
  });

  test("is followed where the VM has it as a key", () => {
    const keyed = edit(A, ({ spec }) => (spec.nodeSelector = { "${NODE_KEY}": "yes" }));
    const [before, after] = ["rack", "row"].map((value) => withParameter(keyed, "NODE_KEY", value));
    expect(specOf(propagate(fresh(before), after).vm).nodeSelector).toEqual({ row: "yes" });
  });

  test("is never a size, which KubeVirt may spell differently", () => {
    const sized = (value) => withParameter(withMemory("${KEYCLOAK_RAM}"), "KEYCLOAK_RAM", value);
    const vm = withMemory("2Gi", fresh(sized("2048Mi")));
    expect(domainOf(propagate(vm, sized("4Gi")).vm).memory.guest).toBe("4Gi");
  });
});

describe("a base of format 1", () => {
  test.each(Object.keys(format2.vms).filter((name) => baseOf(format2.vms[name])))(
    "is rewritten once, and the VM %s stays as it is",
    (name) => {
      const stored = format2.vms[name];
      const { action, vm } = propagate(stored, format2.template);
      expect([action, vm.spec, JSON.parse(baseOf(vm)).format]).toEqual(["record", stored.spec, 2]);
      expect([baseOf(stored), baseOf(vm)].map((base) => base.includes("password"))).toEqual([true, false]);
      expect(propagate(vm, format2.template).action).toBe("none");
    },
  );

  test("is rewritten also while the window is closed", () => {
    const vm = annotated(
      { ...fresh(), status: { created: true, ready: true, printableStatus: "Running" } },
      { "shiftyard/base": baseOf(format2.vms.web) },
    );
    const settings = { onConflict: "useTemplate", context: { isWindowClosed: () => true } };
    const { patch } = propagate({ ...vm, status: { ready: true } }, withMemory("8Gi"), settings);
    expect([Object.keys(patch), JSON.parse(baseOf(patch)).format]).toEqual([["metadata"], 2]);
  });
});

describe("a parameter that the Template had declared and not used", () => {
  const declared = withParameter(A, "ZONE", "east");
  const uses = (template) => edit(template, ({ spec }) => (spec.nodeSelector = { zone: "${ZONE}" }));

  test("holds the change that starts to use it on every run, until its default is allowed", () => {
    const next = withMemory("4Gi", uses(declared));
    const first = propagate(fresh(declared, { ZONE: "west" }), next);
    expect(first.outcomes).toEqual({ "domain.memory.guest": "apply", "nodeSelector.zone": "held" });
    expect(propagate(first.vm, next)).toMatchObject({
      action: "none",
      changes: [{ outcome: "held", allow: ["parameterDefault"] }],
    });
    const allowed = propagate(first.vm, next, { allow: ["parameterDefault"] }).vm;
    expect([specOf(allowed).nodeSelector, baseOf(allowed)]).toEqual([{ zone: "east" }, baseOf(fresh(next))]);
  });

  test("holds it for a VM that gets its first base in the same run", () => {
    const result = propagate(vmFrom(declared, "team/web"), uses(declared), { history: [declared] });
    expect(result.outcomes).toEqual({ "nodeSelector.zone": "held" });
  });

  test("holds nothing where the VM has that value already", () => {
    const vm = edit(fresh(declared), ({ spec }) => (spec.nodeSelector = { zone: "east" }));
    expect(propagate(vm, uses(declared)).changes).toEqual([]);
  });

  test("is not one that is new, for which no owner can have given a value", () => {
    expect(propagate(fresh(), uses(declared)).outcomes).toEqual({ "nodeSelector.zone": "apply" });
  });
});
