import { stringify } from "yaml";
import { digest } from "../../platform/json.ts";
import { GLOBAL_NAMESPACE } from "../../template-propagation/contract.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import { type Role, rolesOf } from "./roles.ts";

/** What the watcher gets. The Kubernetes provider works out what must change. */
export interface Plan {
  roles: Role[];
  /** The file of the Pulumi stack that the pod runs. */
  stackFile: string;
  /** Annotates the pod, so that a new config makes a new pod. */
  configDigest: string;
  /** The group that may write the volume, unless the cluster chooses it. */
  fsGroup: number | undefined;
}

/** Any number would do. This is that of the image's user. */
const FS_GROUP = 1001;

export function makePlan(spec: Spec, current: Pick<CurrentState, "assignsPodGroups">): Plan {
  const section = { namespaces: [GLOBAL_NAMESPACE], ...spec.propagationAsWritten };
  return {
    roles: rolesOf(spec),
    // YAML 1.1 quotes `on` and `no` too, which Pulumi would read as booleans.
    stackFile: stringify(
      { config: { "shiftyard:templatePropagation": section } },
      { version: "1.1", compat: "core" },
    ),
    configDigest: digest(spec.propagationAsWritten),
    fsGroup: current.assignsPodGroups ? undefined : FS_GROUP,
  };
}
