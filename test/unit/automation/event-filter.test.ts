import { describe, expect, it } from "vitest";
import { EventFilter } from "../../../automation/watch/event-filter.ts";
import {
  INSTANCETYPE_KINDS,
  templatePropagationSchema,
} from "../../../components/template-propagation/contract.ts";
import { asVmTemplate, sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";

describe("the event filter", () => {
  const [web, db] = [sampleTemplate("web"), sampleTemplate("db")];
  const vm = vmFrom(web, "team-a/web-1");
  const marked = (object, marks) => ({ ...object, metadata: { ...object.metadata, ...marks } });

  function watching(config = {}) {
    const filter = new EventFilter(templatePropagationSchema.parse(config));
    filter.onTemplateEvent("openshift", { type: "LISTED", objects: [web] });
    filter.onVmEvent(undefined, { type: "LISTED", objects: [vm] });
    const reasons = (triggers) => triggers.map(({ reason }) => reason);
    return {
      template: (object, type = "MODIFIED") => reasons(filter.onTemplateEvent("openshift", { type, object })),
      vm: (object, type = "MODIFIED") => reasons(filter.onVmEvent(undefined, { type, object })),
      relist: (...objects) => reasons(filter.onTemplateEvent("openshift", { type: "LISTED", objects })),
    };
  }

  it("reports a Template's creation, change and deletion, but not a new description", () => {
    const { template } = watching();
    expect(template(db, "ADDED")).toEqual(["Template openshift/db created"]);
    expect(template(marked(db, { annotations: { description: "new" } }))).toEqual([]);
    expect(template({ ...db, parameters: [] })).toEqual(["Template openshift/db changed"]);
    expect(template(db, "DELETED")).toEqual(["Template openshift/db deleted"]);
  });

  it("reports a VM that a rule may have come to match, and nothing else about it", () => {
    const set = { evictionStrategy: "None" };
    const { vm: on } = watching({
      rules: [
        { name: "audit", set, mode: "report" },
        { name: "old", set, mode: "undo" },
        { name: "web", selector: "tier=web", where: { "metadata.annotations.example.com/zone": "a" }, set },
      ],
    });
    const plain = { metadata: { namespace: "team-a", name: "plain", uid: "1" } };
    const chosen = marked(plain, { labels: { tier: "web" } });
    const matches = (rule) => [`VM team-a/plain may match rule ${rule}`];
    expect(on(plain, "ADDED")).toEqual([]);
    expect(on(chosen)).toEqual(matches("web"));
    expect(on(marked(chosen, { generation: 2, annotations: { note: "new" } }))).toEqual([]);
    expect(on(marked(chosen, { annotations: { "example.com/zone": "a" } }))).toEqual(matches("web"));
    expect(on(marked(plain, { annotations: { "shiftyard/rules": "{}" } }))).toEqual(matches("old"));
  });

  it("follows a VirtualMachineTemplate apart from a Template of its name", () => {
    const filter = new EventFilter(
      templatePropagationSchema.parse({ kinds: ["Template", "VirtualMachineTemplate"] }),
    );
    const on = (event) =>
      filter.onTemplateEvent("openshift", event, "VirtualMachineTemplate").map(({ reason }) => reason);
    filter.onTemplateEvent("openshift", { type: "LISTED", objects: [web] });
    expect(on({ type: "LISTED", objects: [asVmTemplate(web)] })).toEqual(["start"]);
    expect(on({ type: "MODIFIED", object: asVmTemplate({ ...web, parameters: [] }) })).toEqual([
      "VirtualMachineTemplate openshift/web changed",
    ]);
    expect(on({ type: "LISTED", objects: [] })).toEqual(["VirtualMachineTemplate openshift/web deleted"]);
  });

  it("reports a followed instancetype's new spec, and a VM's opt-in, but no new VM", () => {
    const filter = new EventFilter(
      templatePropagationSchema.parse({ kinds: [], instancetypes: { names: ["small"] } }),
    );
    const reasons = (triggers) => triggers.map(({ reason }) => reason);
    const on = (event) => reasons(filter.onInstancetypeEvent(undefined, event, INSTANCETYPE_KINDS[0]));
    const onVm = (type, object) => reasons(filter.onVmEvent(undefined, { type, object, objects: [] }));
    const sized = (name, guest) => ({ metadata: { name }, spec: { memory: { guest } } });
    expect(on({ type: "LISTED", objects: [sized("small", "1Gi")] })).toEqual(["start"]);
    expect(on({ type: "MODIFIED", object: marked(sized("small", "1Gi"), { labels: { a: "b" } }) })).toEqual(
      [],
    );
    expect(on({ type: "ADDED", object: sized("large", "8Gi") })).toEqual([]);
    expect(on({ type: "MODIFIED", object: sized("small", "2Gi") })).toEqual([
      "VirtualMachineClusterInstancetype/small changed",
    ]);
    onVm("LISTED");
    expect(onVm("ADDED", vm)).toEqual([]);
    expect(onVm("MODIFIED", marked(vm, { annotations: { "shiftyard/revisions": "a" } }))).toEqual([]);
    expect(onVm("MODIFIED", marked(vm, { annotations: { "shiftyard/propagate": "true" } }))).toHaveLength(1);
  });

  it("finds in a new list only what has happened meanwhile", () => {
    const { relist } = watching();
    expect(relist(web)).toEqual([]);
    expect(relist(db)).toEqual(["Template openshift/web deleted", "Template openshift/db created"]);
  });

  it.each([
    ["holds no VM", {}, { ...db, objects: [] }],
    ["another stack applies", {}, marked(db, { annotations: { "shiftyard/applied-by": "a/b/c" } })],
    ["names leaves out", { names: ["web"] }, db],
    ["the selector leaves out", { selector: "tier=web" }, db],
  ])("ignores a Template that %s, and its VMs", (_, config, template) => {
    const seen = watching(config);
    expect([...seen.template(template, "ADDED"), ...seen.vm(vmFrom(db, "team-a/db-1"), "ADDED")]).toEqual([]);
  });

  it("reports a VM that enters a policy, or whose owner withdraws shiftyard/no-restart", () => {
    const seen = watching({ policies: [{ selector: "ring=0", allow: ["firmware"] }] });
    const labelled = (labels) => seen.vm(marked(vm, { labels: { ...vm.metadata.labels, ...labels } }));
    expect(labelled({ ring: "1" })).toEqual([]);
    expect(labelled({ ring: "0", "shiftyard/no-restart": "true" })).toHaveLength(1);
    expect(labelled({ ring: "0" })).toHaveLength(1);
    expect(labelled({ ring: "1" })).toHaveLength(1);
  });

  it("reports a VM that is new, made again or unpinned, but not Shiftyard's own write", () => {
    const seen = watching();
    const annotations = { "shiftyard/base": "{}", "shiftyard/restart": "needed:1" };
    expect(seen.vm(marked(vm, { annotations }))).toEqual([]);
    expect(seen.vm(marked(vm, { uid: "another" }))).toHaveLength(1);
    expect(seen.vm(marked(vm, { uid: "another", annotations: { "shiftyard/keep": "" } }))).toHaveLength(1);
    expect(seen.vm(vmFrom(web, "team-a/web-2"), "ADDED")).toEqual(["VM team-a/web-2 follows openshift/web"]);
  });
});
