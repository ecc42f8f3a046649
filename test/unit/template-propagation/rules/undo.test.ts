// What a VM records of its rules, and how they are taken back.
import { describe, expect, test } from "vitest";
import {
  reversible,
  rollbackPatch,
} from "../../../../components/template-propagation/plan/failures/rollback-patch.ts";
import { changedSinceReview } from "../../../../components/template-propagation/plan/limits.ts";
import { applyMergePatch } from "../../../../components/platform/json.ts";
import { applyRules, edit, specOf } from "../../../support/template-propagation/merging.ts";
import {
  evict,
  evicting,
  move,
  recordOf,
  settled,
  undo,
  VLAN,
  vlans,
  VM,
} from "../../../support/template-propagation/vm-rules.ts";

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
    const back = applyMergePatch(vm, rollbackPatch(reversible(first, patch), vm));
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
