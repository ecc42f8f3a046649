import type { JsonObject } from "../../../platform/json.ts";
import { type Base, exceededLimit } from "./merge/base.ts";
import { references } from "./parameters/substitute.ts";
import type { TemplateVm } from "./template-vm.ts";
import { shapeErrors } from "./vm-shape.ts";

/** Errors in a Template's VM. `object` is that VM as the Template has it. */
export function lintTemplateVm(base: Base, object: JsonObject): string[] {
  const exceeded = exceededLimit(base);
  if (exceeded) return [`its VirtualMachine ${exceeded}, so it cannot be kept as a base.`];
  return shapeErrors(object, base.parameters);
}

/** OpenShift leaves an undeclared `${NAME}` as it is. KubeVirt makes no VM from such a VirtualMachineTemplate. */
export function undeclaredParameters({ vm, parameters }: TemplateVm): string[] {
  return [...new Set(references(vm))]
    .filter((name) => !Object.hasOwn(parameters, name))
    .map(
      (name) =>
        `it uses \${${name}}, which is not in spec.parameters. Declare it, or write $${name} for a shell variable.`,
    );
}
