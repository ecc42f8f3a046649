// An imported VM, and `rules` that change it.
import { expect } from "vitest";
import { importedVm } from "../../../sandbox/kubevirt/samples.ts";
import { applyRules, specOf } from "./merging.ts";

export const VM = importedVm("shop/web", { networks: ["vlan10", "vlan11", "vlan10"] });
export const NETWORK = "networks[*].multus.networkName";
export const move = (name, from, to) => ({
  name,
  where: { [NETWORK]: `*/${from}` },
  set: { [NETWORK]: `shop/${to}` },
  allow: ["nicBinding"],
});
export const VLAN = move("vlan", "vlan10", "vlan20");
export const evict = (value, name = "evict") => ({ name, set: { evictionStrategy: value } });
export const undo = (rule) => ({ ...rule, mode: "undo" });
export const vlans = (vm) => specOf(vm).networks.map(({ multus }) => multus.networkName.slice(-2));
export const recordOf = (vm) => vm.metadata.annotations?.["shiftyard/rules"];
export const evicting = (value) => (parts) => (parts.spec.evictionStrategy = value);

/** The VM after one run, which must leave nothing for a second. */
export function settled(vm, rules, settings = {}) {
  const after = applyRules(vm, rules, settings).vm;
  expect(applyRules(after, rules, settings).action).toBe("none");
  return after;
}
