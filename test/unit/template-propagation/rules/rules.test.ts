import { describe, expect, test } from "vitest";
import { NO_FACTS } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { reversible, revertPatch } from "../../../../components/template-propagation/plan/failures/revert.ts";
import { changedSinceReview } from "../../../../components/template-propagation/plan/limits.ts";
import { applyMergePatch } from "../../../../components/template-propagation/vm/model/tree.ts";
import { importedVm, sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  applyRules,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";

const VM = importedVm("shop/web", { networks: ["vlan10", "vlan11", "vlan10"] });
const NETWORK = "networks[*].multus.networkName";
const move = (name, from, to) => ({
  name,
  where: { [NETWORK]: `*/${from}` },
  set: { [NETWORK]: `shop/${to}` },
  allow: ["nicBinding"],
});
const VLAN = move("vlan", "vlan10", "vlan20");
const evict = (value, name = "evict") => ({ name, set: { evictionStrategy: value } });
const undo = (rule) => ({ ...rule, mode: "undo" });
const vlans = (vm) => specOf(vm).networks.map(({ multus }) => multus.networkName.slice(-2));
const recordOf = (vm) => vm.metadata.annotations?.["shiftyard/rules"];
const evicting = (value) => (parts) => (parts.spec.evictionStrategy = value);

/** The VM after one run, which must leave nothing for a second. */
function settled(vm, rules, settings = {}) {
  const after = applyRules(vm, rules, settings).vm;
  expect(applyRules(after, rules, settings).action).toBe("none");
  return after;
}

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

describe("several rules, and undo", () => {
  test("the later rule wins, and undoing it lets the earlier through", () => {
    const [first, second] = [evict("None", "first"), evict("External", "second")];
    const both = settled(VM, [first, second]);
    expect(specOf(both).evictionStrategy).toBe("External");
    expect(specOf(settled(both, [second, first])).evictionStrategy).toBe("None");
    expect(specOf(settled(both, [first, undo(second)])).evictionStrategy).toBe("None");
    expect(specOf(settled(both, [undo(second)])).evictionStrategy).toBeUndefined();
  });

  test("an undo gives back an entry that an earlier rule would add differently", () => {
    const vm = edit(VM, ({ spec }) => (spec.tolerations = [{ key: "a" }, { key: "b" }]));
    const add = { name: "add", add: { tolerations: [{ key: "b", value: "new" }] } };
    const clear = { name: "clear", remove: ["tolerations"] };
    expect(specOf(settled(settled(vm, [add, clear]), [add, undo(clear)]))).toEqual(specOf(vm));
  });

  test("rules of every verb arrive in one write beside a report, and are undone together", () => {
    const vm = edit(VM, ({ vm, spec }) => {
      vm.metadata.labels.tier = "web";
      spec.nodeSelector = { rack: "a" };
    });
    const rules = [
      {
        name: "migrate",
        set: { evictionStrategy: "LiveMigrate", "metadata.labels.backup.example.com/plan": "daily" },
      },
      VLAN,
      {
        name: "machine",
        where: { "domain.machine.type": ["*rhel7*", "*rhel8*"] },
        set: { "domain.machine.type": "new" },
        mode: "report",
      },
      {
        name: "nodes",
        selector: "tier=web",
        add: { tolerations: [{ key: "virt" }] },
        remove: ["nodeSelector.rack"],
      },
    ];
    expect(applyRules(vm, rules).outcomes).toEqual({
      evictionStrategy: "apply",
      "metadata.labels.backup.example.com/plan": "apply",
      "networks[net-0].source": "apply",
      "networks[net-2].source": "apply",
      "domain.machine.type": "reported",
      "nodeSelector.rack": "apply",
      "tolerations[virt]": "apply",
    });
    const undone = settled(settled(vm, rules), rules.map(undo));
    expect([undone.metadata.labels, undone.spec]).toEqual([vm.metadata.labels, vm.spec]);
  });

  test("a saved plan refuses rules that have changed, and speaks of no Template", () => {
    const plan = { template: "rules", sourceKind: "rules", version: "new", changeIds: ["a"] };
    expect(changedSinceReview([plan], [{ ...plan, version: "old" }])).toEqual([
      "rules: the source or its settings have changed since the plan.",
    ]);
  });

  test("a rule sees what the earlier ones leave", () => {
    expect(vlans(settled(VM, [VLAN, move("next", "vlan20", "vlan30")]))).toEqual(["30", "11", "30"]);
  });

  test("a rule's new value reaches the VMs that it has moved, and undo goes back to the first", () => {
    const again = settled(settled(VM, [VLAN]), [move("vlan", "vlan10", "vlan21")]);
    expect(vlans(again)).toEqual(["21", "11", "21"]);
    const undone = settled(again, [undo(VLAN)]);
    expect([specOf(undone), recordOf(undone)]).toEqual([specOf(VM), undefined]);
  });

  test("undo leaves what the owner has changed since, even under useTemplate", () => {
    const vm = edit(settled(VM, [VLAN]), ({ spec }) => (spec.networks[0].multus.networkName = "vlan30"));
    expect(vlans(settled(vm, [undo(VLAN)], { onConflict: "useTemplate" }))).toEqual(["30", "11", "10"]);
  });

  test("the values of a rule that has left the config stay, and count as the owner's", () => {
    const next = move("next", "vlan20", "vlan30");
    const vm = settled(settled(VM, [VLAN]), [next]);
    expect(vlans(settled(vm, [undo(next)]))).toEqual(["20", "11", "20"]);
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

describe("the record", () => {
  const withRecord = (text) => edit(VM, ({ vm }) => (vm.metadata.annotations = { "shiftyard/rules": text }));
  const claiming = (path, rest) => JSON.stringify({ format: 1, fields: [{ rule: "evict", path, ...rest }] });
  const SPEC = ["spec", "template", "spec"];
  const NIC = [...SPEC, "domain", "devices", "interfaces", "[net-0]"];

  test("a forged one cannot make an undo write a field that the rule does not name", () => {
    const vm = withRecord(claiming([...SPEC, "priorityClassName"], { was: "system-node-critical" }));
    expect(applyRules(vm, [undo(evict("None"))])).toMatchObject({
      action: "none",
      warnings: [expect.stringContaining("does not undo priorityClassName: the rule does not name it")],
    });
  });

  test("a forged one cannot have more written around a field that another rule sets", () => {
    const dns = { name: "dns", set: { "dnsConfig.searches": ["a"] } };
    const vm = withRecord(claiming([...SPEC, "dnsConfig"], { was: { nameservers: ["192.0.2.1"] } }));
    expect(specOf(settled(vm, [dns, evict("None")])).dnsConfig).toEqual({ searches: ["a"] });
  });

  test("a forged path reaches the plan as one short line", () => {
    const vm = withRecord(claiming([...SPEC, `a\n\u001b[2J${"b".repeat(300)}`], {}));
    expect(applyRules(vm, [undo(evict("None"))]).warnings).toEqual([expect.stringMatching(/^[ -~]{1,250}$/)]);
  });

  test("a path that has left its rule is undone once it is put back", () => {
    const both = { name: "evict", set: { evictionStrategy: "None", hostname: "a" } };
    const half = settled(settled(settled(VM, [both]), [evict("None")]), [undo(evict("None"))]);
    expect(specOf(half)).toEqual({ ...specOf(VM), hostname: "a" });
    const undone = settled(half, [undo(both)]);
    expect([specOf(undone), recordOf(undone)]).toEqual([specOf(VM), undefined]);
  });

  test("a rollback takes it back with the values, so a later undo gives back the first value", () => {
    const first = settled(edit(VM, evicting("External")), [evict("None")]);
    const { patch, vm } = applyRules(first, [evict("LiveMigrate")]);
    const back = applyMergePatch(vm, revertPatch(reversible(first, patch), vm));
    expect(back).toEqual(first);
    expect(specOf(settled(back, [undo(evict("LiveMigrate"))])).evictionStrategy).toBe("External");
  });

  test("it holds no text that may be a password, so replacing such text is held", () => {
    const vm = edit(VM, ({ vm }) => (vm.metadata.annotations = { token: "old-hunter2" }));
    const rule = { name: "token", set: { "metadata.annotations.token": "new-hunter2" } };
    expect(applyRules(vm, [rule]).changes).toMatchObject([{ kind: "needsAllow", allow: ["noUndo"] }]);
    const plan = applyRules(vm, [rule], { allow: ["noUndo"] });
    expect(JSON.stringify([recordOf(plan.vm), plan.changes])).not.toContain("hunter2");
    expect(applyRules(plan.vm, [rule]).action).toBe("none");
    expect(settled(plan.vm, [undo(rule)]).metadata.annotations).toEqual({ token: "new-hunter2" });
    expect(settled(settled(VM, [rule]), [undo(rule)]).metadata.annotations).toEqual({});
  });

  test.each([
    ["no JSON", "{"],
    ["a later format", '{"format":2}'],
    ["too large", claiming([...SPEC, "hostname"], { was: "x".repeat(70_000) })],
    ["too deep", claiming([...SPEC, "affinity"], { was: JSON.parse("[".repeat(99) + "]".repeat(99)) })],
    ["the run state", claiming(["spec", "runStrategy"], { value: "Halted", was: "Always" })],
    ["a disk", claiming([...SPEC, "volumes", "[x]"], { was: { name: "x" } })],
    ["the whole spec", claiming(SPEC, { was: {} })],
    ["a list's entry without its name", claiming([...SPEC, "networks", "x"], { was: {} })],
    ["a prototype", claiming(["spec", "__proto__"], { was: {} })],
    ["an escaped prototype", claiming(["spec", "PROTO"], { was: {} }).replace("PROTO", "\\u005f_proto__")],
    ["a field named toString", claiming([...SPEC, "tolerations", "[a]"], { was: { key: { toString: 1 } } })],
    ["a MAC among a NIC's bindings", claiming([...NIC, "(binding)"], { was: { macAddress: "02:00" } })],
    ["a group that no NIC has", claiming([...NIC, "(x)", "macAddress"], { was: "02:00" })],
    [
      "an entry under another's name",
      claiming([...SPEC, "tolerations", "[a]"], { was: { operator: "Exists" } }),
    ],
    ["a label that is no text", claiming(["metadata", "labels", "a"], { was: {} })],
  ])("one that has %s leaves only its VM alone", (_, text) => {
    expect(applyRules(withRecord(text), [undo(evict("None"))]).leftAlone.kind).toBe("cannotMerge");
  });
});
