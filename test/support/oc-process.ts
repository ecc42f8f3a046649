import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";
import { substitute } from "../../components/template-propagation/sources/templates/parameters/substitute.ts";
import { parseTemplate } from "../../components/template-propagation/config/template-documents.ts";
import {
  templateVmsOf,
  toTemplateVm,
} from "../../components/template-propagation/sources/templates/template-vm.ts";
import { condaTools } from "../../toolchain/conda.ts";
import { sharedDocuments } from "./shared.ts";

export const realTemplate = (file) => sharedDocuments(`kubevirt/templates/${file}`)[0];

/** A value for each parameter that has no default. */
export const givenFor = (template) =>
  Object.fromEntries(
    template.parameters
      .filter(({ value }) => !value)
      .map(({ name }) => [name, name === "NAME" ? "vm" : name.toLowerCase().replaceAll("_", "-")]),
  );

/** The VMs that the real `oc process` makes of a Template. It needs no cluster. */
async function ocProcess(site, template, given) {
  const file = join(site.dir, "template.json");
  writeFileSync(file, JSON.stringify({ ...template, apiVersion: "template.openshift.io/v1" }));
  const flags = Object.entries(given).map(([name, value]) => `--param=${name}=${value}`);
  const oc = join(await condaTools("cluster"), "oc");
  const { stdout } = await execa(oc, ["process", "--local", "-o", "json", "-f", file, ...flags], {
    env: { KUBECONFIG: "/dev/null" },
  });
  return JSON.parse(stdout).items.filter(({ kind }) => kind === "VirtualMachine");
}

export async function expectAgreement(site, template, given) {
  const ours = templateVmsOf(parseTemplate(template, "test")).map(({ vm, parameters }) => {
    const values = Object.entries(parameters).map(([name, { value }]) => [name, given[name] ?? value]);
    return toTemplateVm(substitute(vm, new Map(values)), {});
  });
  expect(ours).toEqual((await ocProcess(site, template, given)).map((vm) => toTemplateVm(vm, {})));
}

/** A stopped VM from a real Template. The API has served only v1 for years, so an older one is converted. */
export async function processedVm(site, template, namespace, name) {
  const [processed] = await ocProcess(site, template, { ...givenFor(template), NAME: name });
  const { vm } = toTemplateVm(processed, {});
  return {
    apiVersion: "kubevirt.io/v1",
    kind: "VirtualMachine",
    metadata: { ...vm.metadata, namespace },
    spec: { ...vm.spec, running: false },
  };
}
