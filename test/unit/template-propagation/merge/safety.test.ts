// What the merge holds, hides and refuses on Templates that people write themselves.
import { describe, expect, test } from "vitest";
import { redact } from "../../../../components/template-propagation/vm/show-value.ts";
import { validate } from "../../../../components/template-propagation/kubevirt/admission/validations.ts";
import { lintTemplateVm } from "../../../../components/template-propagation/sources/templates/lint.ts";
import { templateVmsOf } from "../../../../components/template-propagation/sources/templates/template-vm.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { adopted, domainOf, edit, propagate, specOf } from "../../../support/template-propagation/merging.ts";

const T = sampleTemplate();
const made = (template = T, values = {}) => adopted(vmFrom(template, "team/web", values), template);
const withRng = edit(T, ({ devices }) => (devices.rng = {}));
const annotated = (annotations) =>
  edit(made(), ({ vm }) => Object.assign(vm.metadata.annotations, annotations));

describe("holds", () => {
  test.each([
    [{ memory: "1Gi" }, "2Gi", ["lessMemory"]],
    [{ memory: "2Gi" }, "4Gi", ["lessMemory"]],
    [{ memory: "2Gi" }, "2Gi", []],
    [{ cpu: "50m" }, "2Gi", ["lessCpu"]],
    [{ cpu: "100m" }, "2Gi", []],
  ])("a first request of %j for a guest with %s needs %j", (requests, guest, allow) => {
    const next = edit(T, ({ domain }) =>
      Object.assign(domain, { resources: { requests }, memory: { guest } }),
    );
    expect(propagate(made(), next).changes.flatMap((change) => change.allow ?? [])).toEqual(allow);
    expect(domainOf(propagate(made(), next, { allow }).vm).resources).toEqual({ requests });
  });

  const bootingFrom = (source) =>
    edit(T, ({ vm, spec }) => [
      delete vm.spec.dataVolumeTemplates,
      (spec.volumes[0] = { name: "rootdisk", ...source }),
    ]);

  test.each([
    [{ containerDisk: { image: "os:1" } }, "needs restart"],
    [{ ephemeral: { persistentVolumeClaim: { claimName: "os" } } }, "needs restart"],
    [{ persistentVolumeClaim: { claimName: "os" } }, "first boot only"],
  ])("with the root %j, a cloud-init change is marked %s", (source, effect) => {
    const old = bootingFrom(source);
    const next = edit(old, ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "x: 1\n"));
    expect(propagate(made(old), next).changes).toMatchObject([{ effect }]);
  });

  test("another claim behind an ephemeral volume is another disk", () => {
    const [old, next] = ["v1", "v2"].map((claimName) =>
      bootingFrom({ ephemeral: { persistentVolumeClaim: { claimName } } }),
    );
    const allow = ["addDisk", "removeDisk"];
    expect(propagate(made(old), next).changes).toMatchObject([{ outcome: "held", allow }]);
    expect(specOf(propagate(made(old), next, { allow }).vm).volumes[0]).toEqual(
      specOf(next.objects[0]).volumes[0],
    );
  });
});

describe("masking", () => {
  test.each([
    ["https://bob:marker@example.com/a.img", "https://(hidden)@example.com/a.img"],
    ["https://bob:mar@ker/1@example.com/a", "https://(hidden)@example.com/a"],
    ["proxy=http://marker@example.com", "proxy=http://(hidden)@example.com"],
    ["docker://example.com:5000/os@sha256:1", "docker://example.com:5000/os@sha256:1"],
  ])("the plan shows %s as %s", (url, shown) => {
    const next = edit(T, ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.source = { http: { url } }));
    expect(propagate(made(), next).changes).toMatchObject([{ to: `{http: {url: ${shown}}}` }]);
    expect(redact(`cannot fetch ${url}`, [])).toBe(`cannot fetch ${shown}`);
  });

  test("the headers of a download are hidden", () => {
    const http = { url: "https://example.com", extraHeaders: ["Authorization: marker"] };
    const next = edit(T, ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.source = { http }));
    expect(propagate(made(), next).changes).toMatchObject([{ to: "(hidden)" }]);
  });

  test("Ignition data is hidden in the plan, and in an error that quotes it or the base", () => {
    const [old, next] = ["old", "new"].map((age) =>
      edit(T, ({ vm }) => {
        vm.spec.template.metadata.annotations = { "kubevirt.io/ignitiondata": `{"hash": "${age}-marker"}` };
      }),
    );
    const vm = made(old);
    const plan = propagate(vm, next);
    expect(plan.changes).toMatchObject([{ outcome: "apply", from: "(hidden)", to: "(hidden)" }]);
    const quoted = [vm, plan.vm].flatMap(({ metadata, spec }) =>
      [metadata, spec.template.metadata].flatMap(({ annotations }) => Object.values(annotations)),
    );
    expect(redact(quoted.join() + JSON.stringify(quoted), plan.secrets())).not.toContain("marker");
  });
});

describe("the work for one VM is bounded", () => {
  test("a shiftyard/keep of 250,000 quote marks matches nothing", () => {
    const plan = propagate(annotated({ "shiftyard/keep": `a${'"'.repeat(250_000)}a` }), withRng);
    expect([plan.action, plan.warnings]).toEqual(["update", [expect.stringContaining("matches nothing")]]);
  });

  test("a VM with too many pins is left alone, so that none is ignored", () => {
    const keep = `${"domain.cpu ".repeat(100)}domain.devices`;
    expect(propagate(annotated({ "shiftyard/keep": keep }), withRng).leftAlone.problem).toContain(
      "more than 100 paths",
    );
  });

  test("a VM with too many values is left alone", () => {
    const vm = edit(made(), ({ spec }) => (spec.tolerations = Array(5000).fill({ key: "a" })));
    expect(propagate(vm, withRng).leftAlone.problem).toContain("more than 5000 values");
  });

  test("a large VM may have fewer changes than a small one", () => {
    const labels =
      (n) =>
      ({ vm }) =>
        Array.from({ length: n }, (_, index) => (vm.metadata.labels[`l${n}-${index}`] = "x"));
    const next = edit(T, labels(51));
    expect(propagate(made(), next).action).toBe("update");
    expect(propagate(edit(made(), labels(1000)), next).leftAlone.problem).toContain("more than 50 places");
  });

  const broken = (tolerations, ...rules) => {
    const named = rules.map((rule, index) => ({ name: `r${index}`, message: "m", ...rule }));
    const metadata = { annotations: { "vm.kubevirt.io/validations": JSON.stringify(named) } };
    return validate({ metadata, spec: { template: { spec: { tolerations } } } }, undefined).broken;
  };
  const path = "jsonpath::.spec.tolerations[*].key";

  test("a rule with [*] in both path and limit reads each value twice, not once for every other", () => {
    let reads = 0;
    const tolerations = Array.from({ length: 1000 }, (_, index) => ({
      get key() {
        reads++;
        return index === 999 ? 2 : 1;
      },
    }));
    expect(broken(tolerations, { rule: "integer", path, max: path })).toEqual(["rule r0: m"]);
    expect(reads).toBe(2000);
  });

  test.each([
    { rule: "enum", path, values: Array(500).fill("jsonpath::.spec.tolerations[*].value") },
    { rule: "regex", path, regex: "(a?){1000}b" },
  ])("a costly $rule rule is left to the server, and a cheap one before it still counts", (costly) => {
    const tolerations = Array(1000).fill({ key: "a".repeat(100) });
    expect(broken(tolerations, { rule: "string", path, maxLength: 1 }, costly)).toEqual(["rule r0: m"]);
  });
});

test("a Template whose VM has only a run strategy and empty devices is adopted, and followed", () => {
  const bare = edit(T, ({ vm }) => {
    vm.spec = { runStrategy: "Halted", template: { spec: { domain: { devices: {} } } } };
  });
  const lint = (template) =>
    lintTemplateVm({ ...templateVmsOf(template)[0], template: "a/b" }, template.objects[0]);
  expect(lint(bare)).toEqual([]);
  expect(lint(edit(bare, ({ vm }) => delete vm.spec))).toEqual(["its VirtualMachine has no spec."]);
  expect(propagate(made(bare), bare).action).toBe("none");
  const next = edit(bare, ({ devices }) => (devices.rng = {}));
  const { vm } = propagate(made(bare), next);
  expect(domainOf(vm)).toEqual({ devices: { rng: {} } });
  expect(propagate(vm, bare).vm).toEqual(made(bare));
});

test.each([
  ...["base", "changes", "owner-fields", "restart", "revisions", "rules", "seen-restore", "undo"].map(
    (name) => `shiftyard/${name}`,
  ),
  "restore.kubevirt.io/lastRestoreUID",
])("a Template that was pasted from one VM does not give its %s to the others", (key) => {
  const pasted = edit(T, ({ vm }) => (vm.metadata.annotations = { [key]: "of that VM" }));
  expect(propagate(made(), pasted)).toMatchObject({ action: "none", changes: [] });
});

test.each(["labels", "annotations"])(
  "a Template cannot opt its VMs out by their %s, since it could never take that back",
  (map) => {
    const optedOut = edit(T, ({ vm }) => {
      vm.metadata[map] = { ...vm.metadata[map], "shiftyard/propagate": "false" };
    });
    expect(propagate(made(), optedOut)).toMatchObject({ action: "none", changes: [] });
  },
);
