// Step 3: from the scanned VMs to the report that people read and the work that the providers do.
import { digest } from "../../platform/json.ts";
import type { Deletion } from "../../platform/run-report.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { windowName } from "../config/policies.ts";
import { localTime } from "../../platform/config/window.ts";
import { told } from "../vm/reasons/reasons.ts";
import { type AppliedTemplate, planAppliedTemplates } from "./files/applied-templates.ts";
import type { CurrentState } from "./current-state.ts";
import { dryRun } from "./fleet/dry-run.ts";
import { withEarlierHolds } from "./earlier-holds.ts";
import { withinLimits } from "./limits.ts";
import { policyNotes } from "./policy-notes.ts";
import { planTemplateDeletions } from "./files/released-templates.ts";
import type { RolloutSpec } from "./rollout-spec.ts";
import type { ScannedRollout } from "./fleet/scan.ts";
import type { PropagationReport, RolloutPlan } from "./types.ts";
import type { Source } from "../sources/source.ts";
import type { Turn } from "./order/batches.ts";
import { planOrder } from "./order/order.ts";
import type { RolloutRecord } from "./outcomes.ts";

export interface PlannedRollout {
  plan: RolloutPlan;
  spec: RolloutSpec;
  sources: Source[];
}

export interface Plan {
  report: PropagationReport<RolloutPlan>;
  appliedTemplates: AppliedTemplate[];
  deletions: Deletion[];
  /** One for each source that has VMs, whether or not it has work to do. */
  rollouts: PlannedRollout[];
  /** The stack's record of its rollouts, before this run's. */
  record: RolloutRecord;
  /** The first VM whose planning met an error in Shiftyard itself, with the stack trace. */
  internalError?: string | undefined;
}

/** Includes the server's dry run, since a VM that the server refuses is planned as held. */
export async function makePlan(spec: ResolvedSpec, current: CurrentState): Promise<Plan> {
  const { api, scan, followed } = current;
  const { refusedGroups, notes } = await dryRun(api, scan.rollouts, spec.rollout.concurrency);
  const withVms = scan.rollouts.filter(({ groups }) => groups.all.length > 0);
  const plans = withinLimits(
    withVms.map((scanned) => rolloutPlan(spec, scanned)),
    spec.limits,
  );
  const rollouts = withVms.flatMap((scanned, index) =>
    plans[index] ? [planRollout(spec, current, scanned, plans[index], refusedGroups.get(scanned.key))] : [],
  );
  const leftAlone = [...scan.leftAlone.values()].sort((a, b) => b.vms.length - a.vms.length);
  const errors = followed.flatMap((sources) => sources.errors?.() ?? []);
  const turns = withVms.flatMap(({ groups }, index) => turnsIn(plans[index], groups.turns));
  const order = await planOrder(api, spec.rollout, turns, scan.undoStore);
  const failures = scan.record.failures.filter(({ excused }) => !excused);
  return {
    record: scan.record,
    report: {
      format: 1,
      component: "TemplatePropagation",
      name: spec.name,
      server: api.server,
      vms: scan.total,
      isNarrowed: spec.vmScope.namespaces !== null || spec.vmScope.selector !== "",
      templates: withEarlierHolds(plans, current.remembered.versions),
      leftAlone: leftAlone.map(({ reason, vms }) => ({
        ...told(reason),
        vms,
        ...(reason.kind === "unknownBase" && reason.release && { missingRelease: reason.release }),
      })),
      ...(failures.length > 0 && { failures }),
      ...(order && { order }),
      notes: [
        ...followed.flatMap((sources) => sources.notes(scan.rollouts.map(({ key }) => key))),
        ...policyNotes(
          spec.policies,
          withVms,
          followed.flatMap(({ existing }) => [...existing]),
        ),
        ...windowNotes(spec, plans),
        ...scan.notes,
        ...notes,
      ],
      ...(errors.length > 0 && { errors }),
    },
    appliedTemplates: planAppliedTemplates(spec, current),
    deletions: await planTemplateDeletions(spec, current),
    rollouts: await Promise.all(rollouts),
    internalError: leftAlone.flatMap(({ reason, vms }) =>
      reason.kind === "internalError" ? [`${vms[0]}: ${reason.trace}`] : [],
    )[0],
  };
}

async function planRollout(
  spec: ResolvedSpec,
  { remembered, undoKey }: CurrentState,
  { key, lead, sources, answers, stops }: ScannedRollout,
  plan: RolloutPlan,
  refusedGroups: Iterable<string> = [],
): Promise<PlannedRollout> {
  return {
    plan,
    sources: [...sources.values()],
    spec: {
      component: spec.name,
      cluster: spec.cluster,
      identity: remembered.identity,
      rules: spec.linkRules,
      scope: spec.vmScope,
      key,
      sources: await Promise.all(
        [...sources].map(async ([kind, source]) => [kind, await source.order()] as const),
      ),
      answers,
      vms: sources.get(lead)?.isNamedBy ? undefined : plan.groups.flatMap(({ vms }) => vms),
      settings: spec.settings,
      rollout: spec.rollout,
      changeIds: plan.changeIds,
      restarts: plan.restarts,
      refusedGroups: [...refusedGroups].sort(),
      stack: remembered.owner,
      message: spec.limits.message,
      windowsClose: Object.fromEntries(
        Object.entries(spec.openings).map(([name, { isOpen, closes }]) => [name, isOpen ? closes : 0]),
      ),
      stops,
      undoKey,
    },
  };
}

function rolloutPlan(spec: ResolvedSpec, scanned: ScannedRollout): RolloutPlan {
  const { key, lead, sources } = scanned;
  const { counts, changeIds } = scanned.groups;
  const { reviewed } = spec.limits;
  const named = new Set(reviewed?.[spec.name]?.find(({ template }) => template === key)?.restarts);
  const due = scanned.groups.withGuest(({ restart }) => restart.planned);
  const { restarts = [], unnamed = [] } = Object.groupBy(due, (name) =>
    !reviewed || named.has(name) ? "restarts" : "unnamed",
  );
  const left = scanned.groups.withGuest(({ restart }) => restart.due && !restart.planned);
  const ownSettings = [...sources.values()].flatMap((source) => source.settings ?? []);
  return {
    sourceKind: lead,
    template: key,
    // Plan files hold this digest, so a new setting at its default must leave it as it is.
    version: digest([...(sources.get(lead)?.fingerprint ?? []), versionedSettings(spec), ...ownSettings]),
    changeIds,
    pending: counts.toUpdate + counts.toRecord + counts.toResume > 0,
    counts,
    restarts,
    leftAwaitingRestart: [...left, ...unnamed].sort(),
    ...(unnamed.length > 0 && { notInSavedPlan: unnamed }),
    ...waitingIn(spec, scanned),
  };
}

/** What a plan's `version` takes from the config. Settings that came after the second release count only if set. */
export function versionedSettings({ settings, rollout, vms, linkRules }: ResolvedSpec): unknown[] {
  const { soakSeconds, onFailure, maxWrites, ...earlier } = rollout;
  const later = {
    ...(soakSeconds !== 30 && { soakSeconds }),
    ...(onFailure !== "rollBack" && { onFailure }),
  };
  return [settings, { ...earlier, ...later }, vms, linkRules];
}

/** The turns that the plan keeps, once it is within its limits. */
function turnsIn(plan: RolloutPlan | undefined, turns: Turn[]): Turn[] {
  const named = new Set(plan?.restarts);
  return plan?.pending ? turns.filter(({ vm, restarts }) => !restarts || named.has(vm)) : [];
}

/** The groups, and what of their work waits for a window. */
function waitingIn(
  { openings }: ResolvedSpec,
  scanned: ScannedRollout,
): Pick<RolloutPlan, "groups" | "waiting"> {
  const { waiting, all } = scanned.groups;
  if (!waiting) return { groups: all };
  const names = new Set([...waiting.updates, ...waiting.restarts]);
  const windows = all.map(({ vms, policies }) => {
    const name = windowName(openings, policies);
    const opening = vms.some((vm) => names.has(vm)) && openings[name];
    if (!opening) return undefined;
    const until = new Date(opening.opens).toISOString();
    return { ...(name !== windowName({}) && { window: name }), until, timeZone: opening.timeZone };
  });
  const [first, ...later] = windows
    .flatMap((window) => window ?? [])
    .sort((a, b) => a.until.localeCompare(b.until));
  const differ = later.some(({ window }) => window !== first?.window);
  return {
    groups: all.map((group, index) =>
      differ && windows[index] ? { ...group, waitsFor: windows[index] } : group,
    ),
    ...(first && { waiting: { ...first, ...waiting } }),
  };
}

function windowNotes({ openings }: ResolvedSpec, plans: readonly RolloutPlan[]): string[] {
  const disrupts = plans.some(({ counts, restarts }) => counts.runningSpecsToUpdate + restarts.length > 0);
  return Object.entries(disrupts ? openings : {}).flatMap(([name, { isOpen, closes, timeZone }]) =>
    isOpen
      ? [`${name} is open until ${localTime(closes, timeZone)}. No restart or live update begins after that.`]
      : [],
  );
}
