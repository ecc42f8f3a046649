// What OpenShift does around KubeVirt: its typed Template API, and the SSP operator's template validator.
import type { Json, JsonObject } from "../../../components/platform/json.ts";
import type { KubeObject } from "../../../components/platform/kube/objects.ts";
import { TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { child, objectsIn } from "../../../components/template-propagation/vm/model/tree.ts";
import { amountOf } from "./go-types.ts";
import type { Find, Vm } from "./objects.ts";

const PARAMETER_FIELD = /^(name|displayName|description|value|generate|from|required)$/;

/** The JSON patch that takes from a Template what its Go type has no field for, or leaves out when it is empty. */
export function droppedFromTemplate(template: KubeObject): { op: "remove"; path: string }[] {
  const isEmpty = (value: unknown) =>
    !value || (typeof value === "object" && Object.keys(value).length === 0);
  const inParameters = objectsIn(template.parameters as Json).flatMap((parameter, index) =>
    Object.keys(parameter)
      .filter((key) => !PARAMETER_FIELD.test(key) || isEmpty(parameter[key]))
      .map((key) => `parameters/${index}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`),
  );
  const own = ["message", "labels", "parameters"].filter((key) => key in template && isEmpty(template[key]));
  return [...inParameters, ...own].map((path) => ({ op: "remove", path: `/${path}` }));
}

interface Rule {
  rule: string;
  path: string;
  valid?: string;
  message: string;
  justWarning?: boolean;
  min?: Json;
  max?: Json;
  values?: Json[];
}

/**
 * Why the validator refuses a VM. It judges every write by all the rules, whatever the write changes. Only the
 * rules `integer`, with plain limits, and `enum` are simulated.
 */
export function whyInvalid(vm: Vm, find: Find): string | undefined {
  const { labels = {}, annotations = {} } = vm.metadata;
  if ("vm.kubevirt.io/skip-validations" in annotations || vm.metadata.deletionTimestamp) return undefined;
  const parent = [labels, annotations]
    .map((map) => ({
      name: map["vm.kubevirt.io/template"] ?? "",
      namespace: map["vm.kubevirt.io/template.namespace"] ?? map["vm.kubevirt.io/template-namespace"],
    }))
    .find(({ name, namespace }) => name && namespace);
  const text =
    annotations["vm.kubevirt.io/validations"] ||
    (parent && find(TEMPLATES, parent)?.metadata.annotations?.validations);
  const template = structuredClone(vm.spec.template);
  const { domain } = template.spec;
  domain.cpu &&= { sockets: 1, cores: 1, threads: 1, ...domain.cpu };
  try {
    return (JSON.parse(text || "[]") as Rule[]).find((rule) => isBroken(rule, template))?.message;
  } catch {
    return "the validations cannot be parsed";
  }
}

function isBroken({ rule, path, valid, justWarning, min, max, values }: Rule, root: JsonObject): boolean {
  if (justWarning || (valid && valuesAt(valid, root).length === 0)) return false;
  const found = valuesAt(path, root);
  if (rule === "enum") return found.some((value) => !values?.includes(value));
  const isOutside = (amount: number) =>
    (typeof min === "number" && amount < min) || (typeof max === "number" && amount > max);
  return rule === "integer" && (found.length > 0 ? found.map(amountOf) : [0]).some(isOutside);
}

function valuesAt(path: string, root: JsonObject): Json[] {
  const steps = path.replace("jsonpath::.", "").replaceAll("[*]", "").split(".");
  return steps.reduce<Json[]>((values, key) => values.flatMap((value) => child(value, key) ?? []), [root]);
}
