// What a base alone cannot tell: who had a value first, and that a VM was restored.
import { describe, expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";

const T = sampleTemplate();
const FORCED = { allow: ALL_HOLDS, onConflict: "useTemplate" };
const made = (template = T) => adopted(vmFrom(template, "team/web"), template);
const through = (vm, templates, settings = FORCED) =>
  templates.reduce((each, next) => propagate(each, next, settings).vm, vm);
const zone =
  (name) =>
  ({ spec }) =>
    (spec.nodeSelector = { zone: name });
const memory =
  (guest) =>
  ({ domain }) =>
    (domain.memory.guest = guest);

describe("what the owner had first", () => {
  test.each([
    ["a label", ({ vm }) => (vm.metadata.labels.backup = "daily")],
    ["a node selector", zone("a")],
    ["a device", ({ devices }) => (devices.tpm = { persistent: true })],
    ["a disk's setting", ({ devices }) => (devices.disks[0].cache = "none")],
    ["a spelt-out default", ({ devices }) => (devices.interfaces[0].model = "virtio")],
    ["another value", memory("4Gi")],
    ["an input", ({ devices }) => (devices.inputs = [{ name: "tablet", type: "tablet" }])],
    [
      "a NIC",
      ({ spec, devices }) => {
        devices.interfaces.push({ name: "lan", bridge: {} });
        spec.networks.push({ name: "lan", multus: { networkName: "lan" } });
      },
    ],
    [
      "a disk",
      ({ vm, spec, devices }) => {
        devices.disks.push({ name: "data", disk: {} });
        spec.volumes.push({ name: "data", dataVolume: { name: "data" } });
        vm.spec.dataVolumeTemplates.push({ metadata: { name: "data" }, spec: { storage: {} } });
      },
    ],
  ])("%s stays when the Template gains it and goes back", (_what, change) => {
    const [vm, gained] = [edit(made(), change), edit(T, change)];
    const agreed = propagate(vm, gained, FORCED);
    expect([agreed.action, propagate(agreed.vm, gained).action]).toEqual(["record", "none"]);
    const other = edit(gained, ({ devices }) => (devices.rng = {}));
    const back = propagate(through(agreed.vm, [other, gained]), T, FORCED);
    expect([back.changes, back.vm]).toEqual([[], vm]);
  });

  const agreed = () => through(edit(made(), zone("a")), [edit(T, zone("a"))]);

  test("is in conflict when the Template changes it, and the Template's once it is overwritten", () => {
    const next = edit(T, zone("b"));
    const first = propagate(agreed(), next);
    expect([first.outcomes, propagate(first.vm, next).outcomes]).toEqual(
      Array(2).fill({ "nodeSelector.zone": "conflict" }),
    );
    expect(specOf(through(first.vm, [T])).nodeSelector).toEqual({ zone: "a" });
    expect(through(agreed(), [next, T])).toEqual(made());
  });

  test("stays deleted once the owner deletes it", () => {
    const vm = edit(agreed(), ({ spec }) => delete spec.nodeSelector);
    expect(specOf(through(vm, [edit(T, zone("b"))])).nodeSelector).toBeUndefined();
  });

  test("is not removed along with the Template's device that it is part of", () => {
    const [plain, persistent] = [{}, { persistent: true }].map(
      (tpm) =>
        ({ devices }) =>
          (devices.tpm = tpm),
    );
    const vm = through(edit(made(edit(T, plain)), persistent), [edit(T, persistent)]);
    expect(propagate(vm, T, { allow: ALL_HOLDS }).outcomes).toEqual({ "domain.devices.tpm": "conflict" });
  });

  test("does not include what KubeVirt filled in, or what only new VMs got", () => {
    const amd64 = ({ spec }) => (spec.architecture = "amd64");
    const larger = ({ vm }) =>
      (vm.spec.dataVolumeTemplates[0].spec.storage.resources.requests.storage = "50Gi");
    const vm = through(edit(made(), amd64), [edit(T, larger), edit(T, amd64)]);
    expect(Object.keys(vm.metadata.annotations)).toEqual(["shiftyard/base"]);
  });

  test.each(["{", "[1]", '{"nodeSelector.zone": {}}'])("a damaged list, %s, counts as none", (text) => {
    const vm = edit(agreed(), ({ vm }) => (vm.metadata.annotations["shiftyard/owner-fields"] = text));
    expect(through(vm, [T])).toEqual(made());
  });
});

describe("a VM that was restored from a snapshot", () => {
  const [B, C] = ["4Gi", "6Gi"].map((guest) => edit(T, memory(guest)));
  const restored = (current, snapshot, id = "restore-1") =>
    edit(current, ({ vm }) => {
      vm.metadata.annotations["restore.kubevirt.io/lastRestoreUID"] = id;
      vm.spec = structuredClone(snapshot.spec);
      specOf(vm).volumes[0].dataVolume.name = vm.spec.dataVolumeTemplates[0].metadata.name = `${id}-rootdisk`;
    });
  const history = [T];

  test("is named, and gets again the changes that the restore took back, each time", () => {
    const first = propagate(restored(made(B), made()), B, { history });
    expect(first).toMatchObject({
      changes: [{ outcome: "apply", from: "2Gi", to: "4Gi" }],
      warnings: [expect.stringContaining("restored from a snapshot")],
    });
    expect(specOf(first.vm).volumes[0].dataVolume.name).toBe("restore-1-rootdisk");
    expect(propagate(first.vm, B, { history })).toMatchObject({ action: "none", warnings: [] });
    expect(propagate(restored(first.vm, made(), "restore-2"), B, { history }).action).toBe("update");
  });

  test("keeps its owner's edits, from before the snapshot and after the restore was seen", () => {
    const seen = propagate(restored(made(B), edit(made(), zone("mine"))), C, { history: [B, T] }).vm;
    expect([specOf(seen).nodeSelector, domainOf(seen).memory]).toEqual([{ zone: "mine" }, { guest: "6Gi" }]);
    expect(propagate(edit(seen, memory("2Gi")), C, { history: [B, T] }).action).toBe("none");
  });

  test("meets the same holds, also when no earlier version is known any longer", () => {
    const withTpm = edit(T, ({ devices }) => (devices.tpm = {}));
    const { vm } = propagate(restored(made(withTpm), made()), withTpm, { history });
    expect(propagate(vm, withTpm)).toMatchObject({
      action: "none",
      outcomes: { "domain.devices.tpm": "held" },
    });
  });

  test("is not current if it predates every known version, and its owner alone is not blamed", () => {
    const { vm } = propagate(restored(made(C), made()), C, { history: [B] });
    expect(propagate(vm, C).changes).toMatchObject([
      { outcome: "conflict", from: "2Gi", reason: "a restore or the owner changed it" },
    ]);
  });

  test("is only recorded if it lacks nothing", () => {
    const plan = propagate(restored(made(B), made(B)), B, { history });
    expect(plan).toMatchObject({
      action: "record",
      changes: [],
      warnings: [expect.stringContaining("restored")],
    });
    expect(propagate(plan.vm, B, { history }).action).toBe("none");
  });
});
