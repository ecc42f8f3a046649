import { join } from "node:path";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { readDocuments } from "../../components/platform/yaml.ts";
import { isVirtualMachine } from "../../components/template-propagation/vm/kinds.ts";
import type { TemplateBody } from "../../components/template-propagation/sources/templates/template-vm.ts";
import { substitute } from "../../components/template-propagation/sources/templates/parameters/substitute.ts";
import { setAt } from "../../components/template-propagation/vm/model/tree.ts";

export type TemplateObject = KubeObject & TemplateBody;

const TEMPLATE = readDocuments(join(import.meta.dirname, "linux-server.yaml"), "sample")[0];

/** A Template of the project's own, shaped like the stock ones. */
export function sampleTemplate(name = "linux-server", namespace = "openshift"): TemplateObject {
  const template = JSON.parse(JSON.stringify(TEMPLATE).replaceAll("linux-server", name)) as TemplateObject;
  return { ...template, metadata: { name, namespace } };
}

/** The same Template as KubeVirt's own kind. Its VM leaves out `apiVersion` and `kind`, as it may. */
export function asVmTemplate(
  { metadata, objects, parameters }: TemplateObject,
  version = "v1beta1",
): KubeObject {
  const { apiVersion, kind, ...virtualMachine } = objects?.find(isVirtualMachine) ?? {};
  const spec = { virtualMachine, parameters } as JsonObject;
  return { apiVersion: `template.kubevirt.io/${version}`, kind: "VirtualMachineTemplate", metadata, spec };
}

/** The VM that `oc process` makes of a Template, for the name `namespace/name`. */
export function vmFrom(
  template: TemplateBody,
  fullName: string,
  given: Record<string, string> = {},
): KubeObject {
  const [namespace = "", name = ""] = fullName.split("/");
  const defaults = (template.parameters ?? []).map(
    ({ name: key, value, generate }) => [key, value ?? (generate ? `generated-for-${name}` : "")] as const,
  );
  const values = new Map([...defaults, ["NAME", name], ...Object.entries(given)]);
  const vm = substitute(template.objects?.find(isVirtualMachine) ?? {}, values) as JsonObject;
  return {
    ...setAt(vm, ["metadata", "namespace"], namespace),
    apiVersion: "kubevirt.io/v1",
  } as unknown as KubeObject;
}
