import { describe, expect, test } from "vitest";
import { NO_FACTS } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  applyRules,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";
import {
  evict,
  evicting,
  NETWORK,
  recordOf,
  settled,
  undo,
  VLAN,
  vlans,
  VM,
} from "../../../support/template-propagation/vm-rules.ts";

describe("choosing", () => {
  test.each([
    [{ namespaces: ["shop"] }, true],
    [{ namespaces: ["other"] }, false],
    [{ selector: "vmID" }, true],
    [{ selector: "tier=web" }, false],
    [{ templates: ["openshift/rhel9"] }, false],
    [{ where: { "domain.machine.type": ["pc-q35-rhel7*", "pc-*-rhel8*"] } }, true],
    [{ where: { "domain.machine.type": "pc-q35-rhel8" } }, false],
    [{ where: { "domain.machine.type": "pc-q35-rhel8.6.0*.0" } }, false],
    [{ where: { "spec.template.spec.domain.memory.guest": "4096Mi", "domain.cpu.sockets": 2 } }, true],
    [{ where: { "domain.firmware.bootloader.bios": "*", "metadata.name": "w*" } }, true],
    [{ where: { hostname: "*" } }, false],
    [{ where: { [NETWORK]: "*11", "networks[*].name": "net-1" } }, true],
    [{ where: { [NETWORK]: "*11", "networks[*].name": "net-0" } }, false],
  ])("%j chooses the VM: %s", (choice, chosen) => {
    expect(applyRules(VM, [{ ...evict("None"), ...choice }]).action).toBe(chosen ? "update" : "none");
  });

  test("[*] stands for the entries that match, in both lists of a NIC", () => {
    expect(vlans(settled(VM, [VLAN]))).toEqual(["20", "11", "20"]);
    const remove = ["networks[*]", "domain.devices.interfaces[*]"];
    const after = settled(VM, [{ name: "drop", where: VLAN.where, remove, allow: ["removeNic"] }]);
    expect(domainOf(after).devices.interfaces).toEqual([domainOf(VM).devices.interfaces[1]]);
  });

  test("a field of one kind of entry is not put into another kind", () => {
    const vm = edit(VM, ({ spec }) => (spec.networks[1] = { name: "net-1", pod: {} }));
    const after = settled(vm, [{ ...VLAN, where: undefined }]);
    expect(specOf(after).networks[1]).toEqual({ name: "net-1", pod: {} });
  });

  test("a field is not set in an entry that the same rule removes", () => {
    const vm = edit(VM, ({ spec }) => (spec.tolerations = [{ key: "a" }, { key: "b" }]));
    const rule = { name: "r", remove: ["tolerations[a]"], set: { "tolerations[*].operator": "Exists" } };
    expect(specOf(settled(vm, [rule])).tolerations).toEqual([{ key: "b", operator: "Exists" }]);
  });

  test("an entry that a rule removes and adds is replaced in its place", () => {
    const vm = edit(VM, ({ spec }) => (spec.tolerations = [{ key: "a" }, { key: "b" }]));
    const rule = {
      name: "r",
      remove: ["tolerations[a]"],
      add: { tolerations: [{ key: "a", value: "new" }] },
    };
    expect(specOf(settled(vm, [rule])).tolerations).toEqual([{ key: "a", value: "new" }, { key: "b" }]);
    expect(specOf(settled(settled(vm, [rule]), [undo(rule)]))).toEqual(specOf(vm));
  });

  test("a binding replaces the one that a NIC has", () => {
    const rule = {
      name: "sriov",
      set: { "domain.devices.interfaces[net-1].sriov": {} },
      allow: ["nicBinding"],
    };
    const { bridge, ...rest } = domainOf(VM).devices.interfaces[1];
    expect(domainOf(settled(VM, [rule])).devices.interfaces[1]).toEqual({ ...rest, sriov: {} });
  });

  test.each([
    ["managed", ({ vm }) => (vm.metadata.labels["argocd.argoproj.io/instance"] = "shop")],
    ["managed", ({ vm }) => (vm.metadata.ownerReferences = [{ controller: true }])],
    ["optedOut", ({ vm }) => (vm.metadata.labels["shiftyard/propagate"] = "false")],
    ["importUnderWay", ({ vm }) => (vm.spec.runStrategy = "WaitAsReceiver")],
  ])("a VM is left alone as %s", (kind, change) => {
    expect(applyRules(edit(VM, change), [evict("None")]).leftAlone.kind).toBe(kind);
  });
});

describe("a rule and the owner", () => {
  test("it replaces what the VM has at first, and a later edit is a conflict", () => {
    const first = applyRules(edit(VM, evicting("None")), [evict("LiveMigrate")]);
    expect(first.changes).toMatchObject([{ from: "None", to: "LiveMigrate", outcome: "apply" }]);
    const edited = edit(first.vm, evicting("None"));
    expect(applyRules(edited, [evict("LiveMigrate")])).toMatchObject({
      action: "none",
      kinds: { evictionStrategy: "changedByOwner" },
    });
    expect(applyRules(edited, [evict("LiveMigrate")], { onConflict: "fail" }).failsOnConflict).toBe(true);
    const forced = settled(edited, [evict("LiveMigrate")], { onConflict: "useTemplate" });
    expect(specOf(forced).evictionStrategy).toBe("LiveMigrate");
  });

  test("an edit is a conflict also where the VM had the value already, or `where` no longer matches", () => {
    const agreed = settled(edit(VM, evicting("None")), [evict("None")]);
    expect(applyRules(edit(agreed, evicting("External")), [evict("None")]).kinds).toEqual({
      evictionStrategy: "changedByOwner",
    });
    const moved = edit(settled(VM, [VLAN]), ({ spec }) => (spec.networks[0].multus.networkName = "vlan30"));
    expect(applyRules(moved, [VLAN]).kinds).toEqual({ "networks[net-0].source": "changedByOwner" });
  });

  test("ifUnset fills in only what is missing, and a later edit is no conflict", () => {
    const rules = [{ ...evict("LiveMigrate"), mode: "ifUnset" }];
    expect(applyRules(edit(VM, evicting("None")), rules)).toMatchObject({ action: "none", changes: [] });
    const filled = settled(VM, rules);
    expect(specOf(filled).evictionStrategy).toBe("LiveMigrate");
    expect(applyRules(edit(filled, evicting("None")), rules)).toMatchObject({ action: "none", changes: [] });
  });

  test("add keeps the entries that are there, even one of the same identity", () => {
    const [own, added] = [
      { key: "gpu", value: "a" },
      { key: "virt", operator: "Exists" },
    ];
    const vm = edit(VM, ({ spec }) =>
      Object.assign(spec, { tolerations: [own], dnsConfig: { searches: ["a"] } }),
    );
    const add = { tolerations: [added, { key: "gpu", value: "b" }], "dnsConfig.searches": ["b", "a"] };
    const after = settled(vm, [{ name: "nodes", add }]);
    expect(specOf(after)).toMatchObject({ tolerations: [own, added], dnsConfig: { searches: ["a", "b"] } });
    expect(applyRules(after, [{ name: "nodes", add }]).kinds).toEqual({
      "tolerations[gpu]": "changedByOwner",
    });
  });

  test("the MAC that the cluster gives to an added NIC is no edit", () => {
    const add = {
      networks: [{ name: "backup", multus: { networkName: "backup" } }],
      "domain.devices.interfaces": [{ name: "backup", bridge: {} }],
    };
    const rule = { name: "nic", add, allow: ["removeNic"] };
    const vm = edit(
      settled(VM, [rule]),
      ({ devices }) => (devices.interfaces[3].macAddress = "02:00:00:00:00:01"),
    );
    expect(applyRules(vm, [rule])).toMatchObject({ action: "none", changes: [] });
    expect(specOf(settled(vm, [undo(rule)]))).toEqual(specOf(VM));
  });

  test("report writes nothing, and holds up no other rule", () => {
    const audit = { ...evict("LiveMigrate", "audit"), mode: "report" };
    expect(applyRules(VM, [audit])).toMatchObject({
      action: "none",
      kinds: { evictionStrategy: "reportOnly" },
    });
    expect(specOf(settled(VM, [evict("None"), audit])).evictionStrategy).toBe("None");
  });
});

describe("holds", () => {
  test("a rule's allow counts for that rule alone, and a held field is not recorded", () => {
    const tpm = { name: "tpm", set: { "domain.devices.tpm.persistent": true } };
    const plan = applyRules(VM, [{ ...evict("None"), allow: ["tpm"] }, tpm]);
    expect(plan.kinds).toEqual({ evictionStrategy: undefined, "domain.devices.tpm": "needsAllow" });
    expect(recordOf(plan.vm)).not.toContain("tpm");
  });

  test("a hold speaks of no Template", () => {
    const rule = { name: "queues", set: { "domain.devices.networkInterfaceMultiqueue": true } };
    expect(applyRules(settled(VM, [rule]), [undo(rule)]).changes).toMatchObject([
      { outcome: "held", reason: "the VM has several vCPUs, and would lose throughput" },
    ]);
  });

  test("what the VM's instancetype sets is held, and the rest is made", () => {
    const vm = edit(VM, ({ vm, domain }) => {
      Object.assign(domain, { cpu: undefined, memory: undefined });
      vm.spec.instancetype = { name: "gpu" };
    });
    const spec = { cpu: { guest: 1 }, memory: { guest: "2Gi" }, nodeSelector: { gpu: "yes" } };
    const set = { "domain.memory.guest": "8Gi", "nodeSelector.rack": "a", evictionStrategy: "None" };
    expect(
      applyRules(vm, [{ name: "all", set }], { facts: { ...NO_FACTS, matched: () => ({ spec }) } }).kinds,
    ).toEqual({
      "domain.memory.guest": "instancetypeForbids",
      "nodeSelector.rack": "instancetypeForbids",
      evictionStrategy: undefined,
    });
  });

  test("a rule that chooses by an earlier rule's value waits while that is held", () => {
    const upgrade = { name: "upgrade", set: { "domain.machine.type": "new" } };
    const mark = {
      name: "mark",
      where: { "domain.machine.type": "new" },
      set: { "metadata.labels.done": "yes" },
    };
    expect(applyRules(VM, [upgrade, mark]).kinds).toEqual({
      "domain.machine.type": "needsAllow",
      "metadata.labels.done": "dependsOnWithheld",
    });
    expect(settled(VM, [upgrade, mark], { allow: ["machineType"] }).metadata.labels.done).toBe("yes");
  });
});

describe("beside a Template", () => {
  const A = sampleTemplate();
  const B = edit(A, ({ domain }) => (domain.memory.guest = "4Gi"));
  const made = adopted(vmFrom(A, "team/web"), A);
  const memory = { name: "memory", set: { "domain.memory.guest": "8Gi" } };

  test.each(["keepVm", "useTemplate", "fail"])(
    "a rule wins, and that is no conflict under %s",
    (onConflict) => {
      const settings = { rules: [memory], onConflict };
      const first = propagate(made, B, settings);
      expect(first.changes.map(({ kind }) => kind)).toEqual(["setByRule", undefined]);
      expect(domainOf(first.vm).memory.guest).toBe("8Gi");
      expect(propagate(first.vm, B, settings)).toMatchObject({
        action: "none",
        failsOnConflict: false,
        kinds: { "domain.memory.guest": "setByRule" },
      });
    },
  );

  test("an undo hands the field back to the Template, in the same write", () => {
    const settings = { rules: [{ ...undo(memory), allow: ["lessMemory"] }], allow: ["lessMemory"] };
    const { vm } = propagate(propagate(made, B, { rules: [memory] }).vm, B, settings);
    expect(domainOf(vm).memory.guest).toBe("4Gi");
    expect(propagate(vm, B, settings)).toMatchObject({ action: "none", changes: [] });
  });

  test("an instancetype holds a rule's memory, and neither the rule's other field nor the Template's", () => {
    const typed = edit(A, ({ vm, domain }) => {
      for (const field of ["cpu", "memory"]) delete domain[field];
      vm.spec.instancetype = { name: "small" };
    });
    const spec = { cpu: { guest: 1 }, memory: { guest: "2Gi" } };
    const settings = { rules: [memory, evict("None")], facts: { ...NO_FACTS, matched: () => ({ spec }) } };
    const next = edit(typed, ({ devices }) => (devices.rng = {}));
    const plan = propagate(adopted(vmFrom(typed, "team/web"), typed), next, settings);
    expect(plan.outcomes).toEqual({
      "domain.devices.rng": "apply",
      "domain.memory.guest": "held",
      evictionStrategy: "apply",
    });
    expect(propagate(plan.vm, next, settings).action).toBe("none");
  });

  test("a rule reaches a NIC of the owner's, in one write with the Template's change", () => {
    const vm = edit(made, ({ spec, devices }) => {
      spec.networks.push({ name: "extra", multus: { networkName: "shop/vlan10" } });
      devices.interfaces.push({ name: "extra", bridge: {} });
    });
    const plan = propagate(vm, B, { rules: [{ ...VLAN, templates: ["openshift/linux-server"] }] });
    expect(plan.outcomes).toEqual({ "domain.memory.guest": "apply", "networks[extra].source": "apply" });
    expect(specOf(plan.vm).networks.slice(1)).toEqual([
      { name: "extra", multus: { networkName: "shop/vlan20" } },
    ]);
  });
});
