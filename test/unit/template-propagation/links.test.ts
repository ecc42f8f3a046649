import { describe, expect, test } from "vitest";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { Linker } from "../../../components/template-propagation/sources/templates/links.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, domainOf, edit, propagate } from "../../support/template-propagation/merging.ts";

const linkerOf = (...links) => new Linker(["openshift/old", "openshift/new"], { links, vmNamespaces: [] });
const OLD = sampleTemplate("old");

test("link settings at their defaults are stored, and enter a plan's version, as before", () => {
  const link = { selector: "a", template: "a/b" };
  expect(
    resolveConfig("t", { links: [{ ...link, override: false }], reach: [] }, {}).linkRules,
  ).toStrictEqual({
    links: [link],
    vmNamespaces: [],
  });
});

test("a reach that vms.namespaces rules out is refused", () => {
  const args = { reach: [{ template: "a/t", namespaces: ["b"] }], vms: { namespaces: ["a"] } };
  expect(() => resolveConfig("t", args, {})).toThrow("reach[0].namespaces: b is not in vms.namespaces");
});

test("two overriding rules that disagree leave the VM alone", () => {
  const rules = ["old", "new"].map((name) => ({
    selector: "app",
    template: `openshift/${name}`,
    override: true,
  }));
  expect(linkerOf(...rules).resolve(vmFrom(OLD, "a/web").metadata).problem.kind).toBe("overridesDisagree");
});

test("a VM stays with its successor when that changes the label by which the rule selects it", () => {
  const links = [{ selector: "app=web", template: "openshift/new", override: true }];
  const linker = linkerOf(...links);
  const successor = edit(sampleTemplate("new"), ({ vm }) => {
    vm.metadata.labels = { ...OLD.objects[0].metadata.labels, app: "new-${NAME}" };
  });
  const { vm, warnings } = propagate(adopted(vmFrom(OLD, "a/web"), OLD), successor, { linkRules: { links } });
  expect([vm.metadata.labels.app, linker.resolve(vm.metadata)]).toEqual([
    "new-web",
    { template: "openshift/new" },
  ]);
  expect(warnings).toEqual([expect.stringContaining("the link labels are set to openshift/new")]);
});

describe.each(["app.kubernetes.io/instance", "kustomize.toolkit.fluxcd.io/name"])("the label %s", (key) => {
  const labelled = edit(OLD, ({ vm }) => (vm.metadata.labels[key] = "${NAME}"));
  const later = edit(labelled, ({ domain }) => (domain.memory.guest = "4Gi"));
  const updated = () => propagate(adopted(vmFrom(OLD, "a/web"), OLD), labelled).vm;

  test("locks out neither old nor new VMs when it comes from the Template", () => {
    for (const vm of [updated(), adopted(vmFrom(labelled, "a/web"), labelled)]) {
      expect(vm.metadata.labels[key]).toBe("web");
      expect(domainOf(propagate(vm, later).vm).memory.guest).toBe("4Gi");
    }
  });

  test("still marks GitOps when it has another value than the Template gave", () => {
    const tracked = edit(updated(), ({ vm }) => (vm.metadata.labels[key] = "team-app"));
    expect(propagate(tracked, later).leftAlone).toEqual({ kind: "managed", manager: "gitops" });
  });
});
