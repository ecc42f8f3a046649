import { importedVm } from "../kubevirt/samples.ts";
import { type Demo, PREVIEW, UP } from "./demo.ts";

const RULE = `
kinds: [] # follow no Templates
rules:
  - name: machine-type
    namespaces: [shop]
    where: { domain.machine.type: [pc-q35-rhel7*, pc-q35-rhel8*] }
    set: { domain.machine.type: pc-q35-rhel9.6.0 }
    allow: [machineType]`;
const COLUMNS = "custom-columns=NAME:.metadata.name,MACHINE:..machine.type";
const LIST = ["oc", "get", "vm", "-n", "shop", "-o", COLUMNS];

export async function showRules(demo: Demo): Promise<void> {
  await demo.useStack("rules", "templatePropagation");
  await demo.sandbox.cluster.apply(
    importedVm("shop/billing", { machineType: "pc-q35-rhel7.6.0" }),
    importedVm("shop/orders", { runStrategy: "Always" }),
    importedVm("shop/search"),
    importedVm("shop/wiki", { machineType: "pc-q35-rhel9.4.0" }),
  );
  await demo.step("Four VMs were imported from VMware. Three have an old machine type.", LIST);
  await demo.configure("The stack has one rule, which replaces those types.", RULE);
  await demo.run(PREVIEW, { only: [/to update/] });
  await demo.step("Apply it. Each VM records what the rule has replaced.", UP, { only: [/^Done/] });
  await demo.run(LIST);
  const undo = ["pulumi", "config", "set", "--path", "templatePropagation.rules[0].mode", "undo"];
  await demo.step("Now undo the rule. Each VM gets its own old type back.", undo);
  await demo.run(UP, { only: [/^Done/] });
  await demo.run(LIST);
}
