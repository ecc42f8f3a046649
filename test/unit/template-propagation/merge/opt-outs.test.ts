import { describe, expect, test } from "vitest";
import { vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import { domainOf, edit, propagate } from "../../../support/template-propagation/merging.ts";
import { A, fresh, withMemory, annotated } from "../../../support/template-propagation/merge-samples.ts";

describe("shiftyard/keep and opt-outs", () => {
  const next = edit(withMemory("4Gi"), ({ domain, devices }) => [
    (domain.cpu.sockets = 2),
    (devices.disks[0].cache = "none"),
  ]);

  test.each([
    ["domain.memory.guest", ["domain.memory.guest"]],
    ["spec.template.spec.domain.memory, domain.cpu", ["domain.cpu.sockets", "domain.memory.guest"]],
    ["domain.devices.disks[rootdisk]", ["domain.devices.disks[rootdisk].cache"]],
    ["spec.template", ["domain.cpu.sockets", "domain.devices.disks[rootdisk].cache", "domain.memory.guest"]],
  ])("shiftyard/keep: %s", (keep, pinned) => {
    const { outcomes } = propagate(annotated(fresh(), { "shiftyard/keep": keep }), next, {
      onConflict: "useTemplate",
    });
    expect(
      Object.keys(outcomes)
        .filter((path) => outcomes[path] === "pinned")
        .sort(),
    ).toEqual(pinned);
  });

  test("a pin that matches nothing is pointed out", () => {
    const { warnings } = propagate(annotated(fresh(), { "shiftyard/keep": "domain.memroy" }), next);
    expect(warnings).toEqual(["shiftyard/keep names domain.memroy, which matches nothing"]);
  });

  test("taking a pin away lets the change through", () => {
    const pinned = propagate(annotated(fresh(), { "shiftyard/keep": "domain.memory" }), next).vm;
    expect(domainOf(propagate(annotated(pinned, { "shiftyard/keep": "" }), next).vm).memory.guest).toBe(
      "4Gi",
    );
  });

  test.each([
    [{ labels: { "shiftyard/propagate": "false" } }, "optedOut", undefined],
    [{ annotations: { "shiftyard/propagate": "False" } }, "optedOut", undefined],
    [{ ownerReferences: [{ kind: "VirtualMachinePool", controller: true }] }, "managed", "controller"],
    [{ annotations: { "argocd.argoproj.io/tracking-id": "app" } }, "managed", "gitops"],
    [{ labels: { "kustomize.toolkit.fluxcd.io/name": "app" } }, "managed", "gitops"],
    [{ labels: { migration: "m", plan: "p", vmID: "vm-1" } }, "managed", "import"],
  ])("leaves alone a VM with %j", (metadata, kind, manager) => {
    const vm = edit(vmFrom(A, "team/web"), ({ vm }) => Object.assign(vm.metadata, metadata));
    expect(propagate(vm, A).leftAlone).toEqual({ kind, manager });
    expect(propagate(vm, A, { includeManaged: [manager] }).action).toBe(manager && "adopt");
  });

  test("defers a VM while it is being snapshotted", () => {
    expect(propagate({ ...fresh(), status: { snapshotInProgress: "nightly" } }, next).leftAlone.kind).toBe(
      "snapshotUnderWay",
    );
  });
});
