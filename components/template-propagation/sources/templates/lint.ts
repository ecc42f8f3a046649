import { type Base, exceededLimit } from "./merge/base.ts";
import { pathLabel } from "../../vm/model/model.ts";
import { leaves } from "../../vm/model/tree.ts";
import { references } from "./parameters/substitute.ts";
import type { TemplateVm } from "./template-vm.ts";

const NOT_TEXT =
  /^(domain\.(cpu\.(sockets|cores|threads|maxSockets|dedicatedCpuPlacement|isolateEmulatorThread)|devices\.(\w+Multi[Qq]ueue|autoattach\w+|logSerialConsole)|.*\.(bootOrder|port|secureBoot|persistent|enabled))|terminationGracePeriodSeconds)$/;

/** Errors in a Template's VM that would make every write fail. */
export function lintTemplateVm(base: Base): string[] {
  const exceeded = exceededLimit(base);
  if (exceeded) return [`its VirtualMachine ${exceeded}, so it cannot be kept as a base.`];
  if (!base.vm.spec) return ["its VirtualMachine has no spec."];
  return [...leaves(base.vm)].flatMap(([path, value]) => {
    const name = typeof value === "string" && /^\$\{(\w+)\}$/.exec(value)?.[1];
    if (!name || !NOT_TEXT.test(pathLabel(path))) return [];
    return [`${pathLabel(path)} is "\${${name}}", which always gives text. Write "\${{${name}}}".`];
  });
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
