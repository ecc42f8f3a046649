// Step 5: the component's children. Type names, module names and child names are stored, so they must stay.
import { randomUUID } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { sum } from "../../platform/collections.ts";
import { canonical } from "../../platform/json.ts";
import { ownerName } from "../../platform/owner.ts";
import { kubernetesProvider } from "../../platform/pulumi/cluster/kubernetes-provider.ts";
import { DynamicResource, remember } from "../../platform/pulumi/dynamic-resource.ts";
import { Ledger } from "../../platform/pulumi/ledger.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue, withoutStackTraces } from "../../platform/pulumi/sdk-internals.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import type { Connection, Remembered } from "../plan/current-state.ts";
import { type StoredRollouts, withTraces } from "../plan/failures/record.ts";
import { newUndoKey } from "../plan/failures/undo.ts";
import { type AppliedTemplate, childKey, type TemplateCleanup } from "../plan/files/applied-templates.ts";
import { type Kept, offer, type Offered, recall } from "../plan/memory.ts";
import type { Plan, PlannedRollout } from "../plan/plan.ts";
import { checkInternalError } from "../plan/preflight.ts";
import type { TemplateStatus } from "../plan/types.ts";
import type { Catalog } from "../sources/templates/catalog.ts";
import { versionsOf } from "../sources/templates/versions.ts";
import { checkRollouts, doneNotes, rolloutProps, statusOf } from "./rollout-props.ts";
import type { RolloutOutputs } from "./rollout-provider.ts";

const MEMORY = { name: "TemplateMemory", module: "template-propagation/memory" };
const CLEANUP = {
  name: "TemplateClaim",
  module: "template-propagation/claim",
  outputs: ["cluster", "identity", "template", "owner", "rules"],
} as const;
const ROLLOUT = {
  name: "TemplateRollout",
  module: "template-propagation/rollout/provider",
  outputs: [
    "template",
    "revision",
    "updated",
    "awaitingRestart",
    "failure",
    "done",
    "failed",
    "lastChangeAt",
  ],
} as const;
const RECORD = "shiftyard:index:RolloutRecord";
const UNDO_KEY = "shiftyard:index:RolloutKey";

export interface PropagationOutputs {
  templates: Record<string, pulumi.Output<TemplateStatus>>;
  leftAlone: number;
}

export async function loadMemory(
  scope: Scope,
  spec: ResolvedSpec,
  { identity }: Connection,
  catalog: Catalog,
): Promise<{ remembered: Remembered; resource: pulumi.Resource }> {
  const owner = ownerName(scope.owner);
  const offered = offer(spec, identity, catalog, owner);
  // Templates often hold passwords in their cloud-init text. The memory is the first child with inputs, so it
  // also stops a stale plan before the children for `files`, whose inputs hold their text and the cluster's login.
  const files = spec.fileTemplates.size > 0 && [[...spec.fileTemplates], spec.cluster];
  scope.planDependsOn(versionsOf(catalog), identity, offered.owner, offered.contested, files);
  const { kept, resource } = await remember<Offered, Kept>(scope, MEMORY, offered, { secret: true });
  return { remembered: recall(kept, owner), resource };
}

/** What the stack keeps for its rollouts, and the ledgers that take it back. */
export interface LoadedRollouts extends StoredRollouts {
  ledger: Ledger;
  keyLedger: Ledger;
}

export async function loadRollouts(scope: Scope): Promise<LoadedRollouts> {
  const ledger = new Ledger(scope, "record", RECORD);
  const keyLedger = new Ledger(scope, "key", UNDO_KEY, { secret: true });
  const [record, stored] = await Promise.all([ledger.read(), keyLedger.read()]);
  const key = stored ?? (pulumi.runtime.isDryRun() ? undefined : newUndoKey());
  return { record, key, ledger, keyLedger };
}

/** In `up`, this waits for every rollout, and then fails the run if any VM failed. */
export async function declareResources(
  scope: Scope,
  spec: ResolvedSpec,
  plan: Plan,
  memory: pulumi.Resource,
  { key, ledger, keyLedger }: LoadedRollouts,
): Promise<PropagationOutputs> {
  const { appliedTemplates, rollouts, report } = plan;
  // Before any VM is written, so that the next run can finish what a killed one began.
  await keyLedger.write(key);
  await scope.willDelete(plan.deletions);
  await scope.willDisrupt(rollouts.flatMap(({ plan }) => plan.restarts.map((vm) => `restart ${vm}`)));
  const templates = await declareTemplates(scope, spec, appliedTemplates, memory);
  const runId = randomUUID();
  const declared = rollouts.map((rollout) => ({
    ...rollout,
    resource: declareRollout(scope, rollout, runId, templates.get(rollout.plan.template) ?? memory),
  }));
  const failures = await Promise.all(declared.map(({ resource }) => knownValue(resource.output("failure"))));
  const traces = await Promise.all(
    declared.map(async ({ resource, sources }) => ({
      sources,
      failed: await knownValue(resource.output("failed")),
      lastChangeAt: await knownValue(resource.output("lastChangeAt")),
    })),
  );
  // A preview does not know the outputs of a rollout that is created or updated.
  const counts = await Promise.all(declared.map(({ resource }) => knownValue(resource.output("updated"))));
  const isUnknown = pulumi.runtime.isDryRun() && counts.includes(undefined);
  await ledger.write(isUnknown ? undefined : canonical(withTraces(plan.record, spec, traces)));
  // A failure would cut short the writing of a Template that has no rollout to wait for it.
  await Promise.all([...templates.values()].map(({ urn }) => knownValue(urn)));
  const done = await Promise.all(declared.map(({ resource }) => knownValue(resource.output("done"))));
  scope.report(doneNotes(done, report.templates, runId));
  scope.report([...checkInternalError(plan, pulumi.runtime.isDryRun()), ...checkRollouts(failures, runId)]);
  const statuses = declared.map(({ plan, resource }) => {
    const outputs = {
      updated: resource.output("updated"),
      awaitingRestart: resource.output("awaitingRestart"),
    };
    return [plan.template, pulumi.output(statusOf(plan, outputs))] as const;
  });
  return {
    templates: Object.fromEntries(statuses),
    leftAlone: sum(report.leftAlone.map(({ vms }) => vms.length)),
  };
}

/** Gives the resource of each Template from `files`, by `namespace/name`. */
async function declareTemplates(
  scope: Scope,
  spec: ResolvedSpec,
  applied: AppliedTemplate[],
  memory: pulumi.Resource,
): Promise<Map<string, pulumi.Resource>> {
  const [first] = applied;
  if (!first) return new Map();
  const [{ apiextensions }, provider] = await Promise.all([
    import("@pulumi/kubernetes"),
    kubernetesProvider(scope, spec.cluster, first.cleanup.identity, { upsert: true }),
  ]);
  return new Map(
    applied.map(({ manifest: { metadata, objects, parameters, spec: body, ...rest }, cleanup }) => {
      const key = childKey(cleanup);
      const props = { ...cleanup, cluster: scope.storedCluster(cleanup.cluster) };
      const dependsOn = new DynamicResource<TemplateCleanup>(scope, `claim-${key}`, CLEANUP, props, {
        dependsOn: memory,
      });
      const inputs = {
        ...rest,
        metadata: scope.markSecret(metadata),
        // Cloud-init text and parameter defaults often hold passwords.
        ...(body ? { spec: pulumi.secret(body) } : { objects: pulumi.secret(objects ?? []) }),
        ...(parameters && { parameters: pulumi.secret(parameters) }),
      };
      // The Kubernetes provider never deletes the Template: the cleanup resource decides that.
      const options = scope.options({ provider, dependsOn, retainOnDelete: true });
      return [
        cleanup.template,
        new apiextensions.CustomResource(scope.childName(`template-${key}`), inputs, options),
      ];
    }),
  );
}

function declareRollout(
  scope: Scope,
  rollout: PlannedRollout,
  runId: string,
  dependsOn: pulumi.Resource,
): DynamicResource<RolloutOutputs> {
  const { order, ...props } = rolloutProps(rollout, runId);
  const inputs = { ...props, order: pulumi.secret(order) };
  return withoutStackTraces(
    () =>
      new DynamicResource<RolloutOutputs>(scope, `rollout-${props.template}`, ROLLOUT, inputs, { dependsOn }),
  );
}
