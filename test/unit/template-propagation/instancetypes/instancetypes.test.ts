import { expect, test } from "vitest";
import { changedPaths } from "../../../../components/template-propagation/vm/model/changed-paths.ts";
import { expand } from "../../../../components/template-propagation/kubevirt/instancetypes/expand.ts";
import { unknownChanges } from "../../../../components/template-propagation/kubevirt/instancetypes/unknown-fields.ts";
import { fromModel } from "../../../../components/template-propagation/vm/model/model.ts";
import { holdsBetween } from "../../../../components/template-propagation/decide/holds.ts";
import { domainOf } from "../../../support/template-propagation/merging.ts";
import { hasShared, sharedDocuments } from "../../../support/shared.ts";

const devices = {
  disks: [{ name: "root" }, { name: "own", disk: { bus: "scsi" } }, { name: "iso", cdrom: {} }],
  interfaces: [{ name: "default" }],
};
const VM = {
  spec: { template: { spec: { domain: { devices }, networks: [{ name: "default", pod: {} }] } } },
};
const instancetype = { cpu: { guest: 8 }, memory: { guest: "4Gi" } };

test.each([
  [{}, [8, 1, 1]],
  [{ preferredCPUTopology: "preferCores" }, [1, 8, 1]],
  [{ preferredCPUTopology: "spread" }, [4, 2, 1]],
  [{ preferredCPUTopology: "spread", spreadOptions: { across: "CoresThreads" } }, [1, 4, 2]],
  [{ preferredCPUTopology: "spread", spreadOptions: { across: "SocketsCoresThreads", ratio: 4 } }, [1, 4, 2]],
])("a preference of %j lays 8 vCPUs out as %j", (cpu, [sockets, cores, threads]) => {
  expect(domainOf(expand(VM, { instancetype, preference: { cpu } })).cpu).toEqual({
    sockets,
    cores,
    threads,
  });
});

test("a preference fills only what the VM leaves unset", () => {
  const preference = {
    devices: { preferredDiskBus: "virtio", preferredCdromBus: "sata", preferredInterfaceMasquerade: {} },
  };
  expect(domainOf(fromModel(expand(VM, { preference }))).devices).toEqual({
    disks: [
      { name: "root", disk: { bus: "virtio" } },
      { name: "own", disk: { bus: "scsi" } },
      { name: "iso", cdrom: { bus: "sata" } },
    ],
    interfaces: [{ name: "default", masquerade: {} }],
  });
});

test("the old and the new spelling of EFI are the same spec", () => {
  const [old, respelt] = [
    { preferredUseEfi: true, preferredUseSecureBoot: true },
    { preferredEfi: { secureBoot: true } },
  ].map((firmware) => expand(VM, { preference: { firmware } }));
  expect(changedPaths(old, respelt)).toEqual([]);
});

test.skipIf(!hasShared)("windows.11 of two stock releases differs in firmware and TPM", () => {
  const [before, after] = ["v1.1.0", "v1.7.0"].map((release) => {
    const objects = sharedDocuments(`kubevirt/instancetypes/common-instancetypes.${release}.yaml`);
    return expand(VM, {
      instancetype,
      preference: objects.find(({ metadata }) => metadata.name === "windows.11").spec,
    });
  });
  expect(holdsBetween(before, after)).toEqual(expect.arrayContaining(["firmware", "tpm"]));
  expect(holdsBetween(after, after)).toEqual([]);
});

test.skipIf(!hasShared).each([
  ["instancetype", ["annotations.any"]],
  ["preference", ["annotations.any", "devices.preferredVirtualGPUOptions"]],
])("of the real CRD's %s, only %j is not understood", (matcher, fields) => {
  const [crd] = sharedDocuments(`kubevirt/crds/instancetype.kubevirt.io_virtualmachine${matcher}s.yaml`);
  const filled = ({ properties }) =>
    properties
      ? Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, filled(schema)]))
      : { any: 1 };
  const spec = filled(crd.spec.versions.at(-1).schema.openAPIV3Schema.properties.spec);
  const found = unknownChanges(matcher, {}, spec, VM);
  expect(found.map(({ path }) => path.slice(-2).join("."))).toEqual(fields);
});
