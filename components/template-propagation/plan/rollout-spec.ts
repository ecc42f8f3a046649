import type { ClusterIdentity } from "../../platform/kube/cluster-identity.ts";
import type { LinkRules } from "../config/link-rules.ts";
import type { ByWindow } from "../config/policies.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import type { VmScope } from "../config/scope.ts";
import type { Answers } from "../decide/references/lookups.ts";
import type { SourceKindName } from "../sources/index.ts";
import type { Stops } from "./failures/failures.ts";

/** What the program tells the provider to do in one rollout. It is never stored. */
export interface RolloutSpec extends Pick<ResolvedSpec, "cluster" | "settings" | "rollout"> {
  /** The component's name, which tells apart two components that are configured alike. */
  component: string;
  identity: ClusterIdentity;
  scope: VmScope;
  rules: LinkRules;
  /** A Template's `namespace/name`, or the key of another source. */
  key: string;
  /** The order of each source, with its kind. */
  sources: (readonly [SourceKindName, unknown])[];
  /** What the program found out about the objects that the changes depend on. */
  answers: Answers;
  /** The VMs, unless they name their source, and so can be found again. */
  vms?: string[] | undefined;
  /** The changes that the plan showed. No other is made. */
  changeIds: string[];
  /** The VMs that the plan named for a restart. No other is restarted. */
  restarts: string[];
  /** Groups in which the dry run was refused. A refusal there is the hold that the plan showed, not a failure. */
  refusedGroups: string[];
  /** Who makes the changes, for their record: `<project>/<stack>/<component>`. */
  stack: string;
  /** What they are made for, as `shiftyard apply --message` gave it. */
  message?: string | undefined;
  /** For each window, the time from which nothing may begin. It is 0 if the plan found it closed. */
  windowsClose: ByWindow<number>;
  stops: Stops;
  /** The key to `shiftyard/undo`. */
  undoKey: string | undefined;
}
