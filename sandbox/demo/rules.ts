import { importedVm } from "../kubevirt/samples.ts";
import { type Demo, PREVIEW, UP } from "./demo.ts";

const RULE = {
  name: "machine-type",
  where: { "domain.machine.type": ["pc-q35-rhel7*", "pc-q35-rhel8*"] },
  set: { "domain.machine.type": "pc-q35-rhel9.6.0" },
  allow: ["machineType"],
};
const COLUMNS = "custom-columns=NAME:.metadata.name,MACHINE:.spec.template.spec.domain.machine.type";
const LIST = ["oc", "get", "vm", "-n", "shop", "-o", COLUMNS];

export async function showRules(demo: Demo): Promise<void> {
  const { project, cluster } = demo.sandbox;
  if (!(await demo.begin("templatePropagation", "rules", "A rule changes VMs that have no Template"))) return;
  await cluster.apply(
    importedVm("shop/billing", { machineType: "pc-q35-rhel7.6.0" }),
    importedVm("shop/orders", { runStrategy: "Always" }),
    importedVm("shop/search"),
    importedVm("shop/wiki", { machineType: "pc-q35-rhel9.4.0" }),
  );
  const rules = [{ ...RULE, namespaces: ["shop"] }];
  await project.configure({ templatePropagation: { kinds: [], rules } }, "rules");
  await demo.step("MTV has imported four VMs from VMware. Three have an old machine type.", LIST);
  await demo.step("The stack has one rule, which replaces those types. The preview shows each.", PREVIEW);
  await demo.step("Apply it. Each VM records what the rule has replaced.", [...UP, "--suppress-outputs"]);
  await demo.step("The fourth VM did not match.", LIST);
  const undo = ["pulumi", "config", "set", "--path", "templatePropagation.rules[0].mode", "undo"];
  await demo.step("Now undo the rule.", undo);
  await demo.step("That is rolled out like any other change.", [...UP, "--suppress-outputs"]);
  await demo.step("Each VM has its own old type back.", LIST);
}
