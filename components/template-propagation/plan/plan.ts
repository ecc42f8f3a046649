// Step 3: from the scanned VMs to the report that people read and the work that the providers do.
import { digest } from "../../platform/json.ts";
import type { Deletion } from "../../platform/run-report.ts";
import { count } from "../../platform/text.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { asksForTemplates, followedKinds, watchedNamespaces } from "../config/scope.ts";
import { localTime } from "../config/window.ts";
import type { PropagationReport, TemplatePlan } from "./types.ts";
import type { RolloutSpec } from "../rollout/rollout-spec.ts";
import { deprecationNotes, labellingNotes, sameNameNotes } from "../sources/templates/link-notes.ts";
import { nameOf } from "../sources/templates/links.ts";
import { type AppliedTemplate, planAppliedTemplates } from "./applied-templates.ts";
import type { CurrentState } from "./current-state.ts";
import { dryRun } from "./dry-run.ts";
import { withinLimits } from "../config/run-limits.ts";
import { policyNotes } from "./policy-notes.ts";
import { planTemplateDeletions } from "./released-templates.ts";
import { planText } from "../report/text/template-text.ts";
import type { ScannedTemplate } from "./scan.ts";

export interface PlannedRollout {
  plan: TemplatePlan;
  spec: RolloutSpec;
}

export interface Plan {
  report: PropagationReport;
  appliedTemplates: AppliedTemplate[];
  deletions: Deletion[];
  /** One for each Template that has VMs, whether or not it has work to do. */
  rollouts: PlannedRollout[];
}

/** Includes the server's dry run, since a VM that the server refuses is planned as held. */
export async function makePlan(spec: ResolvedSpec, current: CurrentState): Promise<Plan> {
  const { refusedGroups, notes } = await dryRun(current.api, current.templates, spec.rollout.concurrency);
  const withVms = current.templates.filter(({ groups }) => groups.all.length > 0);
  const plans = withinLimits(
    withVms.map((scanned) => templatePlan(spec, scanned)),
    spec.limits,
  );
  const rollouts = withVms.flatMap((scanned, index) =>
    plans[index]
      ? [planRollout(spec, current, scanned, plans[index], refusedGroups.get(scanned.source.key))]
      : [],
  );
  const leftAlone = [...current.leftAlone].map(([reason, rest]) => ({ reason, ...rest }));
  return {
    report: {
      format: 1,
      component: "TemplatePropagation",
      name: spec.name,
      server: current.api.server,
      templates: rollouts.map(({ plan }) => plan),
      leftAlone: leftAlone.sort((a, b) => b.vms.length - a.vms.length),
      notes: [
        ...selectionNotes(spec, current),
        ...labellingNotes([...current.catalog.entries.values()], spec.linkRules.links),
        ...deprecationNotes(current.templates.flatMap(({ entry }) => entry ?? [])),
        ...sameNameNotes(current.templates.flatMap(({ entry }) => entry ?? [])),
        ...policyNotes(spec.policies, withVms, [
          ...current.catalog.existing,
          ...(current.catalog.instancetypes?.existing ?? []),
        ]),
        ...windowNotes(spec, plans),
        ...current.catalog.notes,
        ...current.notes,
        ...notes,
      ],
      ...(current.errors.length > 0 && { errors: current.errors }),
    },
    appliedTemplates: planAppliedTemplates(spec, current),
    deletions: await planTemplateDeletions(spec, current),
    rollouts,
  };
}

function planRollout(
  spec: ResolvedSpec,
  { catalog, remembered }: CurrentState,
  { source, answers, follower }: ScannedTemplate,
  plan: TemplatePlan,
  refusedGroups: Iterable<string> = [],
): PlannedRollout {
  return {
    plan,
    spec: {
      component: spec.name,
      cluster: spec.cluster,
      identity: remembered.identity,
      rules: spec.linkRules,
      scope: spec.vmScope,
      sameNameTemplates: catalog.existing.filter((key) => nameOf(key) === nameOf(source.key)),
      source,
      answers,
      instancetypes: follower?.due,
      vms: source.baseless && plan.groups.flatMap(({ vms }) => vms),
      settings: spec.settings,
      rollout: spec.rollout,
      changeIds: plan.changeIds,
      restarts: plan.restarts,
      refusedGroups: [...refusedGroups].sort(),
      stack: remembered.owner,
      ...(spec.opening && { windowCloses: spec.opening.isOpen ? spec.opening.closes : 0 }),
    },
  };
}

function templatePlan(spec: ResolvedSpec, scanned: ScannedTemplate): TemplatePlan {
  const { key, templateVms, validations } = scanned.source;
  const { counts, all: groups, changeIds } = scanned.groups;
  const { reviewed } = spec.limits;
  const named = new Set(reviewed?.[spec.name]?.find(({ template }) => template === key)?.restarts);
  const due = scanned.groups.withRestart(({ planned }) => planned);
  const { restarts = [], unnamed = [] } = Object.groupBy(due, (name) =>
    !reviewed || named.has(name) ? "restarts" : "unnamed",
  );
  const left = scanned.groups.withRestart(({ planned, due }) => due && !planned);
  const guests = { restarts, leftAwaitingRestart: [...left, ...unnamed].sort(), ...waitingIn(spec, scanned) };
  return {
    template: key,
    // Plan files hold this digest, so a new setting at its default must leave it as it is.
    version: digest([templateVms, validations, [spec.settings, spec.rollout, spec.vms, spec.linkRules]]),
    changeIds,
    pending: counts.toUpdate + counts.toRecord + counts.toResume > 0,
    counts,
    groups,
    ...guests,
    text: planText({ template: key, counts, groups, ...guests }, unnamed),
  };
}

function waitingIn(
  { opening, rollout }: ResolvedSpec,
  { groups }: ScannedTemplate,
): Pick<TemplatePlan, "waiting"> {
  const { waiting } = groups;
  if (!waiting || !opening || !rollout.window) return {};
  return {
    waiting: { until: new Date(opening.opens).toISOString(), timeZone: rollout.window.timeZone, ...waiting },
  };
}

function windowNotes({ opening, rollout }: ResolvedSpec, plans: readonly TemplatePlan[]): string[] {
  const disrupts = plans.some(({ counts, restarts }) => counts.runningSpecsToUpdate + restarts.length > 0);
  if (!disrupts || !opening?.isOpen || !rollout.window) return [];
  const closes = localTime(opening.closes, rollout.window.timeZone);
  return [`rollout.window is open until ${closes}. No restart or live update begins after that.`];
}

// Without these, a misspelt name or namespace would look like a cluster with nothing to do.
function selectionNotes(spec: ResolvedSpec, { catalog, templates, errors }: CurrentState): string[] {
  const found = new Set([...catalog.entries.keys()].map(nameOf));
  const where = watchedNamespaces(spec).join(", ") || "its files";
  return [
    ...spec.names
      .filter((name) => !found.has(name))
      .map((name) => `templatePropagation.names: no VM Template named ${name} is selected in ${where}.`),
    ...(["links", "reach"] as const).flatMap((key) =>
      spec[key]
        .filter(({ template }) => !catalog.existing.includes(template))
        .map(({ template }) => `templatePropagation.${key}: there is no Template ${template}.`),
    ),
    ...(templates.length + errors.length + catalog.unfollowed.size === 0 &&
    asksForTemplates(spec) &&
    followedKinds(spec).length > 0
      ? [`Found ${count(catalog.entries.size, "VM Template")} in ${where}, and no VM that comes from one.`]
      : []),
  ];
}
