// The program's side of the rollouts: one resource for each Template, and what comes back from them.
import * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../../platform/errors.ts";
import { digest } from "../../platform/json.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { pack } from "./packing.ts";
import type { TemplatePlan, TemplateStatus } from "../report.ts";
import type { Order } from "../rollout/rollout-spec.ts";
import type { RolloutOutputs } from "./rollout-provider.ts";

const ROLLOUT = {
  name: "TemplateRollout",
  module: "template-propagation/rollout/provider",
  outputs: ["template", "revision", "updated", "awaitingRestart", "failure"],
} as const;

export interface Assignment {
  plan: TemplatePlan;
  order: Order;
  after: pulumi.Resource;
}

/** Gives each Template's status, by `namespace/name`. In `up`, it fails once all are done if any VM failed. */
export async function rollOutAll(
  scope: Scope,
  assignments: Assignment[],
): Promise<Record<string, pulumi.Output<TemplateStatus>>> {
  const started = Date.now();
  const rollouts = assignments.map((assignment) => ({
    plan: assignment.plan,
    resource: register(scope, assignment),
  }));
  const failures = await Promise.all(rollouts.map(({ resource }) => knownValue(resource.output("failure"))));
  // A resource that has not run this time still holds its last outcome.
  const fresh = failures.flatMap((failure) => (failure && failure.at >= started ? [failure.message] : []));
  const advice =
    "Mend the cause, or revert the Template, and run `pulumi up` again: it goes on from here. To pass over a VM, label it shiftyard/propagate=false.";
  failOn(fresh.length > 0 ? [...fresh, advice] : []);
  return Object.fromEntries(rollouts.map(({ plan, resource }) => [plan.template, statusOf(plan, resource)]));
}

function register(scope: Scope, { plan, order, after }: Assignment): DynamicResource<RolloutOutputs> {
  const { template, counts, pending } = plan;
  const props = {
    template,
    digest: digest([plan.version, plan.changeIds]),
    order: pulumi.secret(pending ? pack(order) : ""),
  };
  const resource = new DynamicResource<RolloutOutputs>(scope, `rollout-${template}`, ROLLOUT, props, {
    dependsOn: after,
  });
  const quiet = !pending && !plan.deferred && counts.current === counts.vms && counts.awaitingRestart === 0;
  if (!quiet) scope.info(plan.text, resource);
  return resource;
}

function statusOf(
  { counts, pending, deferred }: TemplatePlan,
  resource: DynamicResource<RolloutOutputs>,
): pulumi.Output<TemplateStatus> {
  return pulumi.output({
    vms: counts.vms,
    current: deferred ? Math.max(0, counts.current - counts.toUpdate) : counts.current,
    updated: resource.output("updated"),
    conflict: counts.conflict,
    held: counts.held,
    awaitingRestart: pending ? resource.output("awaitingRestart") : counts.awaitingRestart,
  });
}
