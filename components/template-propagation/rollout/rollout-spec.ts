import type { ClusterIdentity } from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import type { FollowedObjects } from "../sources/instancetypes/objects.ts";
import type { LinkRules } from "../sources/templates/links.ts";
import type { VmScope } from "../config/scope.ts";
import type { PlanSettings } from "../config/resolve.ts";
import type { TemplateSource } from "../sources/templates/versions.ts";
import type { Answers } from "../decide/references/lookups.ts";
import type { Spec } from "../config/schema.ts";

/**
 * What the program tells the provider to do for one Template. It is never stored.
 */
export interface RolloutSpec {
  /** The component's name, which tells apart two components that are configured alike. */
  component: string;
  cluster: ClusterRef;
  identity: ClusterIdentity;
  scope: VmScope;
  rules: LinkRules;
  /** Every Template of this name, since a link with no namespace could mean any of them. */
  sameNameTemplates: string[];
  source: TemplateSource;
  /** What the program found out about the objects that the changes depend on. */
  answers: Answers;
  /** The instancetypes and preferences that the plan moves VMs to. Absent unless the stack follows those. */
  instancetypes?: FollowedObjects | undefined;
  /** The VMs, if the source is no Template. A new VM has the newest revisions, so none can be missed. */
  vms?: string[] | undefined;
  settings: PlanSettings;
  rollout: Spec["rollout"];
  /** The changes that the plan showed. No other is made. */
  changeIds: string[];
  /** The VMs that the plan named for a restart. No other is restarted. */
  restarts: string[];
  /** Groups in which the dry run was refused. A refusal there is the hold that the plan showed, not a failure. */
  refusedGroups: string[];
  /** Who makes the changes, for their record: `<project>/<stack>/<component>`. */
  stack: string;
  /** With `rollout.window`, the time from which nothing may begin. It is 0 if the plan found it closed. */
  windowCloses?: number;
}
