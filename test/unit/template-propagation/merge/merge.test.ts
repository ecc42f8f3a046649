import { describe, expect, test } from "vitest";
import {
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";
import { A, fresh, withMemory } from "../../../support/template-propagation/merge-samples.ts";

describe("the three-way merge", () => {
  test("carries a change to a field that the owner has not touched, and then writes nothing more", () => {
    const first = propagate(fresh(), withMemory("4Gi"));
    expect(domainOf(first.vm).memory.guest).toBe("4Gi");
    expect(first.changes).toMatchObject([
      { path: "domain.memory.guest", from: "2Gi", to: "4Gi", effect: "live" },
    ]);
    expect(propagate(first.vm, withMemory("4Gi")).patch).toBeUndefined();
  });

  test("keeps the owner's value, and reports the conflict on every run without writing", () => {
    const result = propagate(withMemory("8Gi", fresh()), withMemory("4Gi"));
    expect(result.changes).toMatchObject([{ outcome: "conflict", from: "8Gi", to: "4Gi" }]);
    expect(result.patch).toBeUndefined();
  });

  test("replaces the owner's value under useTemplate, and says so", () => {
    const result = propagate(withMemory("3Gi", fresh()), withMemory("4Gi"), { onConflict: "useTemplate" });
    expect(domainOf(result.vm).memory.guest).toBe("4Gi");
    expect(result.changes[0].overwrites).toBe(true);
  });

  test("still holds less memory under useTemplate", () => {
    const result = propagate(withMemory("8Gi", fresh()), withMemory("4Gi"), { onConflict: "useTemplate" });
    expect(result.changes).toMatchObject([{ outcome: "held", allow: ["lessMemory"] }]);
  });

  test("compares quantities by value", () => {
    expect(propagate(withMemory("2048Mi", fresh()), withMemory("4Gi")).outcomes).toEqual({
      "domain.memory.guest": "apply",
    });
    expect(propagate(fresh(), withMemory("2048Mi")).changes).toEqual([]);
  });

  test("follows the template again once the owner has its value", () => {
    const agreed = propagate(withMemory("4Gi", fresh()), withMemory("4Gi"));
    expect(agreed.action).toBe("record");
    expect(domainOf(propagate(agreed.vm, withMemory("6Gi")).vm).memory.guest).toBe("6Gi");
  });

  test.each(["keepVm", "useTemplate"])("leaves deleted what the owner deleted, under %s", (onConflict) => {
    const vm = edit(fresh(), ({ spec, devices }) => [spec.volumes.pop(), devices.disks.pop()]);
    const next = edit(A, ({ devices }) => (devices.disks[1].cache = "none"));
    expect(specOf(propagate(vm, next, { onConflict, allow: ALL_HOLDS }).vm)).toEqual(specOf(vm));
  });

  test("merges lists by name, in the VM's order, around the owner's own entries", () => {
    const vm = edit(fresh(), ({ spec, devices }) => {
      devices.disks = [{ name: "data", disk: {} }, ...devices.disks.reverse()];
      spec.volumes.unshift({
        name: "data",
        persistentVolumeClaim: { claimName: "data", hotpluggable: true },
      });
    });
    const result = propagate(
      vm,
      edit(A, ({ devices }) => (devices.disks[0].cache = "none")),
    );
    expect(domainOf(result.vm).devices.disks.map(({ name, cache }) => [name, cache])).toEqual([
      ["data", undefined],
      ["cloudinit", undefined],
      ["rootdisk", "none"],
    ]);
    expect(specOf(result.vm).volumes).toEqual(specOf(vm).volumes);
  });

  test("treats an interface's binding as one value", () => {
    const vm = edit(
      fresh(),
      ({ devices }) => (devices.interfaces = [{ name: "default", binding: { name: "l2bridge" } }]),
    );
    const next = edit(A, ({ devices }) => (devices.interfaces = [{ name: "default", bridge: {} }]));
    expect(propagate(vm, next, { allow: ALL_HOLDS }).patch).toBeUndefined();
    const forced = propagate(vm, next, { allow: ALL_HOLDS, onConflict: "useTemplate" });
    expect(domainOf(forced.vm).devices.interfaces).toEqual([{ name: "default", bridge: {} }]);
  });

  test("is not misled by a label named like a property of every object", () => {
    const result = propagate(
      fresh(),
      edit(A, ({ vm }) => (vm.metadata.labels.constructor = "x")),
    );
    expect(result.outcomes).toEqual({ "metadata.labels.constructor": "apply" });
  });
});
