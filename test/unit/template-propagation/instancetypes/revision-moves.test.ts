import { expect, test } from "vitest";
import { Follower } from "../../../../components/template-propagation/instancetypes/follower.ts";
import { sourceWithoutTemplate } from "../../../../components/template-propagation/instancetypes/sources.ts";
import { parseInstance } from "../../../../components/template-propagation/kubevirt/instance.ts";
import { expand } from "../../../../components/template-propagation/kubevirt/instancetypes.ts";
import { NO_FACTS } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { fromModel } from "../../../../components/template-propagation/merge/model/model.ts";
import { Planner } from "../../../../components/template-propagation/plan/planner.ts";
import { specOf } from "../../../support/template-propagation/merging.ts";

const KEY = "VirtualMachineClusterPreference/linux";
const VM = {
  metadata: { namespace: "team", name: "web", uid: "vm" },
  spec: {
    runStrategy: "Always",
    preference: { name: "linux" },
    template: {
      spec: {
        domain: { memory: { guest: "2Gi" }, devices: { interfaces: [{ name: "default" }] } },
        networks: [{ name: "default", pod: {} }],
      },
    },
  },
  status: {
    ready: true,
    conditions: [{ type: "RestartRequired", status: "True" }],
    preferenceRef: { name: "linux", controllerRevisionRef: { name: "web-linux-v1beta1-uid-2" } },
  },
};

/** The guest booted with one preference, the VM has that and a staged TPM, and the preference is now `newest`. */
async function planAfterStagedTpm(booted, newest) {
  const staged = { ...booted, devices: { ...booted.devices, preferredTPM: {} } };
  const object = { metadata: { name: "linux", uid: "uid", generation: 3 }, spec: newest };
  const withMoves = await new Follower({ [KEY]: object }, { specOf: async () => staged }).factsFor(VM);
  const spec = specOf(fromModel(expand(VM, { preference: booted })));
  const facts = withMoves({ ...NO_FACTS, instance: () => parseInstance({ metadata: {}, spec }) });
  const settings = { onConflict: "keepVm", allow: [], includeManaged: [], restart: "never" };
  return new Planner(sourceWithoutTemplate(KEY), settings).plan(VM, facts);
}

const BOOTED = [
  ["nicBinding", { devices: { preferredInterfaceMasquerade: {} } }],
  ["machineType", { machine: { preferredMachineType: "pc-q35-rhel8.6.0" } }],
];

test.each(BOOTED)("a revision that only reverts a staged change needs no %s", async (_, booted) => {
  expect((await planAfterStagedTpm(booted, booted)).action).toBe("update");
});

test.each(BOOTED)("a revert does not lift the hold %s on the rest of its revision", async (kind, booted) => {
  const { patch, changes } = await planAfterStagedTpm(booted, {});
  expect(patch).toBeUndefined();
  expect(changes).toMatchObject([
    { outcome: "held", allow: [kind] },
    { outcome: "held", allow: [kind] },
  ]);
});
