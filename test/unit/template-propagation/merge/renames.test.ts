import { describe, expect, test } from "vitest";
import {
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";
import { A, fresh, withMemory } from "../../../support/template-propagation/merge-samples.ts";

describe("renames and moves", () => {
  const inRequests = (memory, original = A) =>
    edit(original, ({ domain }) => {
      delete domain.memory;
      domain.resources = { requests: { memory } };
    });
  const bootDiskNamed = (name, original = A) =>
    edit(original, ({ spec, devices }) => (spec.volumes[0].name = devices.disks[0].name = name));

  test("keeps the owner's memory when the template moves the field", () => {
    const result = propagate(inRequests("8Gi", fresh(inRequests("2Gi"))), A);
    expect(domainOf(result.vm).memory).toEqual({ guest: "8Gi" });
    expect(domainOf(result.vm).resources).toBeUndefined();
  });

  test("moves the field and holds the lower value that came with it, until that is allowed", () => {
    const first = propagate(fresh(inRequests("2Gi")), withMemory("1Gi"));
    expect(domainOf(first.vm).memory).toEqual({ guest: "2Gi" });
    expect(domainOf(propagate(first.vm, withMemory("1Gi"), { allow: ["lessMemory"] }).vm).memory).toEqual({
      guest: "1Gi",
    });
  });

  test("drops the old field when the console has set the new one", () => {
    const vm = edit(fresh(inRequests("2Gi")), ({ domain }) => (domain.memory = { guest: "8Gi" }));
    expect(domainOf(propagate(vm, A).vm)).toMatchObject({ memory: { guest: "8Gi" } });
  });

  test("renames a disk without touching its DataVolume, and carries the owner's settings along", () => {
    const vm = edit(fresh(bootDiskNamed("${NAME}")), ({ devices }) => (devices.disks[0].bootOrder = 1));
    const result = propagate(vm, A);
    expect(domainOf(result.vm).devices.disks[0]).toEqual({
      name: "rootdisk",
      disk: { bus: "virtio" },
      bootOrder: 1,
    });
    expect(specOf(result.vm).volumes[0]).toEqual({ name: "rootdisk", dataVolume: { name: "web" } });
    expect(result.vm.spec.dataVolumeTemplates).toEqual(vm.spec.dataVolumeTemplates);
  });

  test("keeps the boot disk when the template renames both it and its DataVolume", () => {
    const next = edit(bootDiskNamed("system"), ({ vm, spec }) => {
      vm.spec.dataVolumeTemplates[0].metadata.name = spec.volumes[0].dataVolume.name = "${NAME}-system";
    });
    const { vm } = propagate(fresh(), next, { allow: ALL_HOLDS });
    expect(specOf(vm).volumes[0]).toEqual({ name: "system", dataVolume: { name: "web" } });
    expect(vm.spec.dataVolumeTemplates.map(({ metadata }) => metadata.name)).toEqual(["web"]);
  });

  test.each([
    ["a clone", "copy", "copy-web"],
    ["a restored VM", "web", "restore-1234-web"],
  ])("works on %s, whose disk carries another name", (_kind, name, dataVolume) => {
    const vm = edit(fresh(bootDiskNamed("${NAME}")), ({ vm, spec }) => {
      vm.metadata.name = name;
      vm.spec.dataVolumeTemplates[0].metadata.name = spec.volumes[0].dataVolume.name = dataVolume;
    });
    const result = propagate(vm, withMemory("4Gi"), { allow: ALL_HOLDS });
    expect(new Set(Object.values(result.outcomes))).toEqual(new Set(["apply"]));
    expect(specOf(result.vm).volumes[0]).toEqual({ name: "rootdisk", dataVolume: { name: dataVolume } });
    expect(result.vm.spec.dataVolumeTemplates).toEqual(vm.spec.dataVolumeTemplates);
    expect(result.vm.metadata.labels.app).toBe("web");
  });

  test("does not take the owner's own disk for one that they removed", () => {
    const withDisk =
      (name, claim) =>
      ({ spec, devices }) => {
        devices.disks[2] = { name, disk: {} };
        spec.volumes[2] = { name, persistentVolumeClaim: { claimName: claim } };
      };
    const old = edit(A, withDisk("${NAME}-data", "${NAME}-data"));
    const vm = edit(fresh(old), withDisk("mine", "mine"));
    expect(
      propagate(
        vm,
        edit(old, ({ devices }) => (devices.disks[2].cache = "none")),
      ).patch,
    ).toBeUndefined();
  });

  test("finds a disk that the owner has renamed", () => {
    const result = propagate(
      bootDiskNamed("mine", fresh()),
      edit(A, ({ devices }) => (devices.disks[0].cache = "none")),
    );
    expect(domainOf(result.vm).devices.disks[0]).toMatchObject({ name: "mine", cache: "none" });
  });

  test("keeps the MAC of a NIC that the template renames", () => {
    const vm = edit(fresh(), ({ devices }) => (devices.interfaces[0].macAddress = "02:00:00:00:00:01"));
    const next = edit(A, ({ spec, devices }) => (spec.networks[0].name = devices.interfaces[0].name = "pod"));
    expect(domainOf(propagate(vm, next).vm).devices.interfaces).toEqual([
      { name: "pod", masquerade: {}, macAddress: "02:00:00:00:00:01" },
    ]);
  });
});
