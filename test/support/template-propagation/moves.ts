// Moves to new revisions, without a cluster.
import { Planner } from "../../../components/template-propagation/plan/one-vm/planner.ts";
import { InstancetypeSource } from "../../../components/template-propagation/sources/instancetypes/source.ts";
import { factsOn } from "./merging.ts";

const KINDS = {
  instancetype: "VirtualMachineClusterInstancetype",
  preference: "VirtualMachineClusterPreference",
};

/** A stopped VM that is pinned to the first generation of each of these objects. */
export function pinnedVm(matchers, domain = {}) {
  const ref = (matcher) => ({ name: "ours", controllerRevisionRef: { name: `${matcher}-uid-1` } });
  return {
    metadata: { namespace: "team", name: "web", uid: "vm" },
    spec: {
      ...Object.fromEntries(matchers.map((matcher) => [matcher, { name: "ours" }])),
      template: { spec: { domain: { devices: {}, ...domain } } },
    },
    status: Object.fromEntries(matchers.map((matcher) => [`${matcher}Ref`, ref(matcher)])),
  };
}

/** The plan for such a VM. `specs` has `[the spec in its revision, today's spec]` for each matcher. */
export function planMove(vm, specs, { facts = factsOn(), ...settings } = {}) {
  const objects = Object.entries(specs).map(([matcher, [, spec]]) => [
    `${KINDS[matcher]}/ours`,
    { metadata: { name: "ours", uid: "uid", generation: 2 }, spec },
  ]);
  const source = new InstancetypeSource(Object.fromEntries(objects), {
    specOf: ({ name }) => specs[name.split("-")[0]][0],
  });
  const defaults = { onConflict: "keepVm", allow: [], includeManaged: [], restart: "never" };
  return new Planner([source], { key: objects[0][0], settings: { ...defaults, ...settings } }).plan(
    vm,
    facts,
  );
}
