import { describe, expect, test } from "vitest";
import { Linker } from "../../../../components/template-propagation/sources/templates/links.ts";
import { fold } from "../../../../components/template-propagation/plan/memory.ts";
import { pack, unpack } from "../../../../components/template-propagation/plan/packing.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { adopted, domainOf, edit, propagate } from "../../../support/template-propagation/merging.ts";

const release = (version, guest) =>
  edit(sampleTemplate(), ({ vm, domain }) => {
    if (version) vm.metadata.labels["vm.kubevirt.io/template.version"] = version;
    domain.memory.guest = guest;
  });
const memoryAfter = (...args) => domainOf(propagate(...args).vm).memory.guest;

describe("choosing a base", () => {
  test("goes by the version label, even where another release fits better", () => {
    const vm = edit(vmFrom(release("v2", "3Gi"), "a/b"), ({ domain }) => (domain.memory.guest = "2Gi"));
    const history = [release("v1", "2Gi"), release("v2", "3Gi")];
    expect(propagate(vm, release("v3", "4Gi"), { history }).outcomes["domain.memory.guest"]).toBe("conflict");
  });

  test("goes by fit among releases of one version, and brings the VM up to date in the same write", () => {
    expect(
      memoryAfter(vmFrom(release("", "2Gi"), "a/b"), release("", "4Gi"), { history: [release("", "2Gi")] }),
    ).toBe("4Gi");
  });

  test("never gives an older base to a VM that was made after the Template's last write", () => {
    const vm = edit(
      vmFrom(release("", "2Gi"), "a/b"),
      ({ vm }) => (vm.metadata.creationTimestamp = "2026-02-01T00:00:00Z"),
    );
    const options = { history: [release("", "2Gi")], lastWrite: "2026-01-01T00:00:00Z" };
    expect(memoryAfter(vm, release("", "4Gi"), options)).toBe("2Gi");
  });

  test("leaves a VM of an unknown release alone, until adoptUnknown says to count from today", () => {
    const vm = vmFrom(release("v1", "2Gi"), "a/b");
    expect(propagate(vm, release("v3", "4Gi")).leftAlone).toMatchObject({
      kind: "unknownBase",
      release: "v1",
    });
    expect(propagate(vm, release("v3", "4Gi"), { adoptUnknown: true })).toMatchObject({
      action: "adopt",
      changes: [],
    });
  });
});

describe("the memory", () => {
  const cluster = { server: "https://a.example.com", uid: "a" };
  const offer = (...versions) => ({ cluster, templates: pack({ t: versions }) });

  test("keeps a Template's previous version, however often it sees the current one", () => {
    const kept = [offer("A"), offer("A", "B"), offer("B"), offer("B")].reduce(fold, undefined);
    expect(unpack(kept.templates)).toEqual({ t: ["A", "B"] });
    expect(unpack(fold(kept, offer("C")).templates)).toEqual({ t: ["B", "C"] });
  });

  test("refuses another cluster, until moveTo names it", () => {
    const moved = { ...offer("A"), cluster: { server: "https://b.example.com", uid: "b" } };
    expect(() => fold(offer("A"), moved)).toThrow('set cluster.moveTo to "b"');
    expect(fold(offer("A"), { ...moved, moveTo: "b" }).cluster.uid).toBe("b");
  });
});

describe("the link from a VM to its Template", () => {
  const resolve = (marks, existing = ["openshift/t"], rules = {}) =>
    new Linker(existing, { links: [], vmNamespaces: [], ...rules }).resolve({
      name: "vm",
      namespace: "team",
      ...marks,
    });

  test.each([
    { "vm.kubevirt.io/template": "t", "vm.kubevirt.io/template.namespace": "openshift" },
    { "vm.kubevirt.io/template": "t", "vm.kubevirt.io/template-namespace": "openshift" },
    { "vm.cnv.io/template": "t", "vm.cnv.io/template-namespace": "openshift" },
    { "template.cnv.ui": "openshift/t" },
    { "template.cnv.ui": "openshift_t" },
  ])("%j, as labels or annotations", (marks) => {
    for (const where of ["labels", "annotations"]) {
      expect(resolve({ [where]: marks }, ["openshift/t", "team/t"])).toEqual({ template: "openshift/t" });
    }
  });

  const bare = { labels: { "vm.kubevirt.io/template": "t", tier: "web" } };

  test("with no namespace, it resolves only if one Template could be meant", () => {
    expect(resolve(bare, ["openshift/t", "elsewhere/t"])).toEqual({ template: "openshift/t" });
    expect(resolve(bare, ["team/t"])).toEqual({ template: "team/t" });
    expect(resolve(bare, ["openshift/t", "team/t"]).problem).toEqual({
      kind: "ambiguousLink",
      templates: ["openshift/t", "team/t"],
    });
    expect(resolve(bare, []).problem).toEqual({ kind: "templateNotFound", name: "t" });
  });

  test("a Template of the same name that appears after adoption does not make it ambiguous", () => {
    const { metadata } = adopted(vmFrom(sampleTemplate("t"), "team/vm"), sampleTemplate("t"));
    expect(resolve(metadata, ["openshift/t", "team/t"])).toEqual({ template: "openshift/t" });
  });

  test("links cover VMs with no label, and those whose label is ambiguous", () => {
    const links = [{ selector: "tier=web", template: "team/t" }];
    expect(resolve({ labels: { tier: "web" } }, ["team/t"], { links })).toEqual({ template: "team/t" });
    expect(resolve(bare, ["openshift/t", "team/t"], { links })).toEqual({ template: "team/t" });
    expect(resolve({ labels: { tier: "db" } }, ["team/t"], { links })).toBeUndefined();
  });

  test("a VM cannot reach a Template in another team's namespace by naming it", () => {
    const marks = { labels: { ...bare.labels, "vm.kubevirt.io/template.namespace": "private" } };
    expect(resolve(marks, ["private/t"]).problem.kind).toBe("outOfReach");
    expect(resolve(marks, ["private/t"], { vmNamespaces: ["team"] }).problem.kind).toBe("outOfReach");
    const opening = (template) =>
      resolve(marks, ["private/t"], { reach: [{ template, namespaces: ["team"] }] });
    for (const template of ["private/t", "private/*"])
      expect(opening(template)).toEqual({ template: "private/t" });
    for (const template of ["private/u", "other/*", "*/*"])
      expect(opening(template).problem.kind).toBe("outOfReach");
  });
});
