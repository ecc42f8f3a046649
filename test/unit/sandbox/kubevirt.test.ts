import { describe, expect, test } from "vitest";
import { withDefaults } from "../../../sandbox/kubevirt/rules/admission.ts";
import { expand } from "../../../sandbox/kubevirt/rules/expand.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { causeOf } from "../../support/template-propagation/causes.ts";
import {
  outcomeOf,
  recordedChanges,
  recordedStates,
  recordedVm,
  replay,
  SimulatedVm,
  STRATEGIES,
  withFields,
} from "../../support/template-propagation/recorded.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const SPEC = "/spec/template/spec";
const [SOCKETS, MEMORY, RNG] = ["cpu/sockets", "memory/guest", "devices/rng"].map(
  (path) => `${SPEC}/domain/${path}`,
);
const BY_INSTANCETYPE = {
  [`${SPEC}/domain/cpu`]: null,
  [`${SPEC}/domain/memory`]: null,
  "/spec/instancetype": { name: "small" },
  "/spec/preference": { name: "bios" },
};

const sample = (fields = {}) =>
  withFields(vmFrom(sampleTemplate(), "team/web"), { "/spec/runStrategy": "Always", ...fields });
const trueConditions = ({ status }) =>
  status.conditions.filter((one) => one.status === "True").map(({ type }) => type);

/** Without what differs from run to run. */
const comparable = (value) =>
  JSON.parse(
    JSON.stringify(value ?? null, (key, part) => {
      if (/Time(stamps?)?$|^(resourceVersion|guestOSInfo|runtimeUser|linkState|volumeStatus)$/.test(key))
        return undefined;
      if (key !== "conditions") return part;
      return part
        .map(({ message, ...condition }) => ({ cause: causeOf(message), ...condition }))
        .toSorted((a, b) => a.type.localeCompare(b.type));
    }).replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "UID"),
  );
const contentOf = ({ vm, instance }) =>
  comparable({
    vm: { spec: vm.spec, status: vm.status },
    instance: instance
      ? { annotations: instance.metadata.annotations, spec: instance.spec, status: instance.status }
      : null,
  });

describe("as recorded from KubeVirt", () => {
  test.each(STRATEGIES.flatMap(recordedChanges))("$name under $strategy", ({ row, strategy, did }) => {
    const simulated = replay(row, strategy);
    if (strategy === "LiveUpdate") expect(contentOf(simulated)).toEqual(contentOf(row));
    const { instance } = simulated;
    const refusal = simulated.change(row.fields);
    if (did.accepted) expect(refusal ?? outcomeOf(simulated.vm, instance, simulated.instance)).toEqual(did);
    else expect(causeOf(refusal)).toBe(did.cause);
  });

  test.skipIf(!hasShared)("the simulator gives KubeVirt's own messages", () => {
    const [{ rows }] = sharedDocuments("kubevirt/recorded/changes.json");
    for (const { name, row, strategy } of STRATEGIES.flatMap(recordedChanges)) {
      const { accepted, message, failure } = rows.find((each) => each.name === name)[strategy];
      const simulated = replay(row, strategy);
      const refusal = simulated.change(row.fields);
      const messages = simulated.vm.status.conditions.map((condition) => condition.message);
      if (accepted)
        expect(messages, name).toEqual(expect.arrayContaining([message, failure].filter(Boolean)));
      else expect(message, name).toContain(`denied the request: ${refusal}`);
    }
  });

  test("a row comes with the revisions that its VM and instance name", () => {
    for (const { before, instance, objects } of STRATEGIES.flatMap(recordedChanges)) {
      const pins = [before.status.instancetypeRef, before.status.preferenceRef].filter(Boolean);
      const names = [
        instance.status.virtualMachineRevisionName,
        ...pins.map((pin) => pin.controllerRevisionRef.name),
      ];
      expect(objects.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(names));
    }
  });

  const shutDown = (simulated) => {
    if (!simulated.instance) simulated.restart();
    simulated.instance.status.phase = "Succeeded";
  };
  const pause = ({ instance }) => instance.status.conditions.push({ type: "Paused", status: "True" });
  const STORIES = {
    running: {},
    halted: { setup: { "/spec/runStrategy": "Halted" } },
    "manual-shut-down": { setup: { "/spec/runStrategy": "Manual" }, act: shutDown, change: { [RNG]: {} } },
    "once-finished": { setup: { "/spec/runStrategy": "Once" }, act: shutDown, change: { [RNG]: {} } },
    paused: { act: pause, change: { [RNG]: {} } },
    "restart-required": { change: { [RNG]: {} } },
    "hotplug-finished": { change: { [SOCKETS]: 4 } },
    "hotplug-not-yet-noticed": { given: "hotplugUnnoticed", change: { [SOCKETS]: 4 } },
    "hotplug-under-way": { given: "hotplugStalled", change: { [SOCKETS]: 4 } },
    "hotplug-unmigratable": { given: "unmigratable", change: { [SOCKETS]: 4 } },
    "memory-hotplug-failed": { given: "hotplugFails", change: { [MEMORY]: "4Gi" } },
    "disk-importing": {
      given: "importing",
      change: { "/spec": recordedStates()["disk-importing"].vm.spec },
    },
    instancetype: { setup: BY_INSTANCETYPE },
    "instancetype-missing": { setup: BY_INSTANCETYPE, change: { "/spec/instancetype/name": "smal" } },
  };

  test.each(Object.entries(recordedStates()))("the state %s comes about", (name, recorded) => {
    const { setup, given, act, change } = STORIES[name];
    const simulated = new SimulatedVm(recordedVm(name, setup), {}, given && { [given]: true });
    act?.(simulated);
    expect(simulated.change(change)).toBeUndefined();
    expect(contentOf(simulated)).toEqual(contentOf(recorded));
    expect(comparable(simulated.objects)).toEqual(
      expect.arrayContaining(
        comparable(recorded.revisions ?? []).map(({ metadata: { uid, ...metadata }, ...rest }) => ({
          ...rest,
          metadata,
        })),
      ),
    );
  });

  test.skipIf(!hasShared)("a later stock windows.11 has a persistent TPM and EFI", () => {
    const [older, newer] = ["v1.1.0", "v1.7.0"].map((release) => {
      const objects = sharedDocuments(`kubevirt/instancetypes/common-instancetypes.${release}.yaml`);
      const { spec } = objects.find(({ metadata }) => metadata.name === "windows.11");
      const { domain } = expand({ spec: { domain: { devices: {} } } }, undefined, spec).spec;
      return [domain.devices.tpm, domain.firmware.bootloader.efi];
    });
    expect(older).toEqual([{}, { secureBoot: true }]);
    expect(newer).toEqual([{ persistent: true }, { persistent: true, secureBoot: true }]);
  });
});

test("the webhook drops zero values from fields that are not pointers, and respells quantities", () => {
  const { spec } = withDefaults(
    sample({
      [`${SPEC}/domain/cpu`]: { sockets: 0, cores: 2, dedicatedCpuPlacement: false, model: "" },
      [`${SPEC}/domain/devices/autoattachGraphicsDevice`]: false,
      [`${SPEC}/terminationGracePeriodSeconds`]: 0,
      [`${SPEC}/tolerations`]: [{ key: "a", value: "", effect: "", tolerationSeconds: 0 }],
      [`${SPEC}/nodeSelector`]: { hostname: "" },
      [MEMORY]: "1.5Gi",
    }),
  ).spec.template;
  expect([spec.domain.cpu, spec.tolerations]).toEqual([{ cores: 2 }, [{ key: "a", tolerationSeconds: 0 }]]);
  expect(spec).toMatchObject({
    domain: { devices: { autoattachGraphicsDevice: false }, memory: { guest: "1536Mi" } },
    terminationGracePeriodSeconds: 0,
    nodeSelector: { hostname: "" },
  });
});

test("a NIC arrives by a migration, and one marked absent leaves the VM too", () => {
  const simulated = new SimulatedVm(sample(), {}, { hotplugStalled: true });
  const shown = () => simulated.instance.status.interfaces.map(({ name }) => name);
  simulated.change({
    [`${SPEC}/domain/devices/interfaces/1`]: { name: "lan", bridge: {} },
    [`${SPEC}/networks/1`]: { name: "lan", multus: { networkName: "a" } },
  });
  expect([trueConditions(simulated.vm).at(-1), shown()]).toEqual(["MigrationRequired", ["default"]]);
  simulated.circumstances = {};
  simulated.settle();
  expect([trueConditions(simulated.vm).at(-1), shown()]).toEqual(["LiveMigratable", ["default", "lan"]]);
  simulated.change({ [`${SPEC}/domain/devices/interfaces/1/state`]: "absent" });
  expect([simulated.vm.spec.template.spec.networks.length, shown()]).toEqual([1, ["default"]]);
});

test("an older KubeVirt keeps RestartRequired after a revert, until the restart", () => {
  const simulated = new SimulatedVm(sample(), { version: "v1.4.0" });
  simulated.change({ [RNG]: {} });
  simulated.change({ [RNG]: null });
  expect(trueConditions(simulated.vm)).toContain("RestartRequired");
  simulated.restart();
  expect(trueConditions(simulated.vm)).not.toContain("RestartRequired");
});

describe("a VM whose instancetype has been edited", () => {
  function behind(settings) {
    const simulated = new SimulatedVm(sample(BY_INSTANCETYPE), settings);
    const [small] = simulated.objects;
    simulated.objects[0] = withFields(small, { "/spec/memory/guest": "4Gi", "/metadata/generation": 2 });
    return simulated;
  }
  const memoryOf = ({ instance }) => instance.status.memory.guestCurrent;
  const pinOf = ({ vm }) => vm.status.instancetypeRef.controllerRevisionRef.name;

  test("keeps its revision, even through a restart", () => {
    const simulated = behind();
    simulated.restart();
    expect(memoryOf(simulated)).toBe("2Gi");
  });

  test("takes the newest up to 1.4 when revisionName is cleared", () => {
    const simulated = behind({ version: "v1.4.0" });
    expect(simulated.vm.status.instancetypeRef).toBeUndefined();
    simulated.change({ "/spec/instancetype/revisionName": null });
    expect(simulated.vm.spec.instancetype.revisionName).toMatch(/-2$/);
    expect(memoryOf(simulated)).toBe("4Gi");
  });

  test.each([
    { "/status/instancetypeRef": null },
    { "/spec/instancetype/kind": "virtualmachineclusterinstancetype" },
  ])("takes the newest after %j", (fields) => {
    const simulated = behind();
    simulated.change(fields);
    expect(memoryOf(simulated)).toBe("4Gi");
  });

  test("takes a revision that its spec names, keeps it afterwards, and cannot be renamed meanwhile", () => {
    const simulated = behind();
    simulated.change({ "/spec/instancetype/revisionName": "mine" });
    expect(trueConditions(simulated.vm)).toContain("Failure");
    const pinned = simulated.objects.find(({ metadata }) => metadata.name === pinOf(simulated));
    simulated.objects.push(
      withFields(pinned, { "/metadata/name": "mine", "/data/spec/memory/guest": "6Gi" }),
    );
    simulated.settle();
    expect(simulated.change({ "/spec/instancetype/name": "large" })).toContain(
      "without updating the RevisionName",
    );
    simulated.change({ "/spec/instancetype/revisionName": null });
    expect([pinOf(simulated), memoryOf(simulated)]).toEqual(["mine", "6Gi"]);
    expect(trueConditions(simulated.vm)).not.toContain("Failure");
  });
});

test("RestartRequired survives a restart when a changed preference came in through the status", () => {
  const simulated = new SimulatedVm(sample(BY_INSTANCETYPE));
  const edit = { "/spec/devices/preferredTPM": {}, "/metadata/generation": 2 };
  simulated.objects[2] = withFields(simulated.objects[2], edit);
  simulated.change({ "/status/preferenceRef": null });
  simulated.restart();
  expect(simulated.instance.spec.domain.devices.tpm).toEqual({});
  expect(trueConditions(simulated.vm)).toContain("RestartRequired");
});

test("a VM with a missing preference is not started", () => {
  const { vm, instance } = new SimulatedVm(sample({ "/spec/preference": { name: "none" } }));
  expect([instance, vm.status.conditions.at(-1).reason]).toEqual([undefined, "FailedFindPreference"]);
});

test("the reference policy expand writes the values into the VM, and drops the reference", () => {
  const { spec } = new SimulatedVm(sample(BY_INSTANCETYPE), { referencePolicy: "expand" }).vm;
  expect([spec.instancetype, spec.template.spec.domain.memory]).toEqual([undefined, { guest: "2Gi" }]);
});
