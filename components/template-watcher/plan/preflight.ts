import { Finding } from "../../platform/findings.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";

export function checkPlan(spec: Spec, { missingNamespaces, installed }: CurrentState): Finding[] {
  const missing = missingNamespaces.map((name) => {
    const key = name === spec.namespace ? "namespace" : "propagation";
    return Finding.error(
      `${PLACE}.${key}: there is no namespace "${name}". Run \`oc create namespace ${name}\`, or name another.`,
    );
  });
  const taken = installed.foreignKinds.map((kind) =>
    Finding.error(
      `${PLACE}.name: "${spec.name}" is taken among the ${kind} of namespace ${spec.namespace}, by one that is not a watcher's. Choose another name or namespace.`,
    ),
  );
  return [...missing, ...taken];
}
