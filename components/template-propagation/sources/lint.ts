import { type Base, exceededLimit } from "../merge/base.ts";
import { pathLabel } from "../merge/model/model.ts";
import { leaves } from "../merge/model/tree.ts";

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
