import { Finding } from "../../platform/findings.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";

export function checkPlan(spec: Spec, { missingNamespaces }: CurrentState): Finding[] {
  return missingNamespaces.map((name) => {
    const key = name === spec.namespace ? "namespace" : "propagation";
    return Finding.error(
      `${PLACE}.${key}: there is no namespace "${name}". Run \`oc create namespace ${name}\`, or name another.`,
    );
  });
}
