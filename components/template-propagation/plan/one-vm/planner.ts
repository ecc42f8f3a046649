// The plan for one VM. The program and the provider run this same code, so that `up` does what preview said.
import { describeError, ShiftyardError } from "../../../platform/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { matchingPolicies, withPolicies } from "../../config/policies.ts";
import type { PlanSettings } from "../../config/resolve.ts";
import { decide, type Decided } from "../../decide/decide.ts";
import { type Impact, NO_IMPACT } from "../../decide/impact.ts";
import { whyLeftAlone } from "../../decide/left-alone.ts";
import type { Lookups } from "../../decide/references/lookups.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { type Facts, NO_FACTS } from "../../kubevirt/reader.ts";
import type { Proposal, Source } from "../../sources/source.ts";
import { INTERFACES } from "../../vm/model/model.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { getAt, mergePatch, objectsIn } from "../../vm/model/tree.ts";
import { type LeftAlone, type Reason, told } from "../../vm/reasons/reasons.ts";
import { whyNotRestartable } from "../../vm/status.ts";
import type { VmGroup } from "../types.ts";
import { NO_RESTART, planRestart, type RestartPlan } from "./restarts.ts";
import { whyNoRoom } from "./room.ts";
import { actsOnGuest } from "./waiting.ts";
import type { FailedGuest, Undo } from "../failures/undo.ts";
import type { TriedChange } from "../outcomes.ts";

export interface VmPlan extends Pick<
  VmGroup,
  "action" | "changes" | "warnings" | "policies" | "differingFields"
> {
  /** The merge patch that makes the changes, with what the VM must remember. */
  patch?: JsonObject;
  /** The ControllerRevisions that the patch names, and that must be made first. */
  revisions?: KubeObject[];
  standIns?: Decided["standIns"];
  /** Why none of the changes is made. */
  blockedBy: Reason[];
  /** Whether it has a conflict under `onConflict: fail`. */
  failsOnConflict?: boolean;
  /** What the write does to a guest, if one runs. */
  impact: Impact;
  restart: RestartPlan;
  /** What an error about this VM must not quote. */
  secrets(): string[];
  /** The plan in `rollout.window`, if some of it waits for that. */
  whenOpen?: VmPlan;
  /** The changes that reach its guest in this run, and that a canary must have survived. */
  tried?: TriedChange[];
  /** What takes back the writes that its guest has yet to survive. */
  undo?: Undo | undefined;
  /** A failure that an earlier run did not see to its end. Nothing else is done to the VM until it is. */
  unsettled?: FailedGuest;
}

export type Write = Pick<VmPlan, "action" | "patch" | "warnings">;

/** What the planner knows besides the VM and its sources. */
export interface PlanContext {
  /** The rollout's key, by which a policy may choose its VMs. */
  key: string;
  settings: PlanSettings;
  lookups?: Lookups;
  /** What earlier failures mean for a plan. See failures/failures.ts. */
  failures?: {
    lastGood(vm: KubeObject): Facts["lastGood"];
    applyTo(vm: KubeObject, plan: VmPlan, withoutChanges: () => Write): VmPlan;
  };
  isWindowClosed?(plan: VmPlan): boolean;
}

const NO_CHANGE = { changes: [], blockedBy: [], impact: NO_IMPACT, secrets: () => [] };

export class Planner {
  readonly sources: readonly Source[];
  readonly #context: PlanContext;

  constructor(sources: readonly Source[], context: PlanContext) {
    this.sources = sources;
    this.#context = context;
  }

  /** Reads what the sources need for this VM. */
  async load(vm: KubeObject): Promise<void> {
    for (const source of this.sources) await source.load?.(vm);
  }

  /** Never throws, so that the other VMs go on. An error that no VM should cause fails the run at its end. */
  plan(vm: KubeObject, facts: Facts = NO_FACTS): VmPlan | LeftAlone {
    try {
      return this.#plan(vm, facts);
    } catch (error) {
      return error instanceof ShiftyardError
        ? { leftAlone: { kind: "cannotMerge", problem: oneLine(error.message) } }
        : { leftAlone: { kind: "internalError", trace: describeError(error) } };
    }
  }

  #plan(vm: KubeObject, facts: Facts): VmPlan | LeftAlone {
    const parts = mergeableParts(vm);
    const proposals = this.#gatherProposals(vm, parts);
    if ("leftAlone" in proposals) return proposals;
    const { failures } = this.#context;
    const known = { ...facts, lastGood: failures?.lastGood(vm) };
    const { withoutChanges, ...decided } = this.#decide(vm, parts, proposals, known);
    const fitting = withinRoom(vm, decided);
    if (this.#context.settings.recordOnly) return onlyRecording(fitting, withoutChanges);
    const plan = failures?.applyTo(vm, fitting, withoutChanges) ?? fitting;
    if (plan.unsettled || !this.#context.isWindowClosed?.(plan)) return plan;
    return outsideWindow(vm, plan, withoutChanges);
  }

  #gatherProposals(vm: KubeObject, parts: JsonObject): Proposal[] | LeftAlone {
    const isFromSource = (key: string) => this.sources.some((source) => source.gave?.(vm, key));
    const included = [...this.#context.settings.includeManaged];
    if (this.sources.every(({ takesImported }) => takesImported)) included.push("import");
    const leftAlone = whyLeftAlone(vm, included, isFromSource);
    if (leftAlone) return { leftAlone };
    const proposals: Proposal[] = [];
    for (const source of this.sources) {
      const proposal = source.propose(vm, parts);
      if ("leftAlone" in proposal) return proposal;
      proposals.push(proposal);
    }
    return proposals;
  }

  #decide(
    vm: KubeObject,
    parts: JsonObject,
    proposals: Proposal[],
    known: Facts,
  ): VmPlan & { withoutChanges: () => Write } {
    const { key, lookups, settings: forAll } = this.#context;
    const policies = matchingPolicies(forAll.policies ?? [], [key, ...keysNamedBy(vm)], vm.metadata);
    const settings = withPolicies(forAll, policies);
    const facts = proposals.reduce((all, proposal) => proposal.withFacts?.(all) ?? all, known);
    const restartable = settings.restart !== "never" && !whyNotRestartable(vm);
    const decided = proposals.every(({ idle }) => idle)
      ? undefined
      : decide(vm, parts, proposals, { ...settings, policies, facts, lookups, restartable });

    const isBlocked = decided !== undefined && decided.broken.length > 0;
    const taken = isBlocked ? undefined : decided;
    const impact = taken?.impact ?? NO_IMPACT;
    const restart = planRestart(vm, facts, settings, impact, isBlocked || decided?.keepsWithdrawn);
    const withoutChanges = (): Write =>
      decided?.isFrozen() ? { action: "none", warnings: [] } : writeOf(parts, proposals);
    const write = taken ? writeOf(parts, proposals, taken) : withoutChanges();
    return {
      withoutChanges,
      ...NO_CHANGE,
      ...write,
      ...(decided && { changes: decided.changes, blockedBy: decided.broken, secrets: decided.secrets }),
      ...(taken?.revisions.length && { revisions: taken.revisions, standIns: taken.standIns }),
      ...(policies.length > 0 && { policies: policies.map(({ index }) => index) }),
      differingFields: proposals.find(({ differingFields }) => differingFields)?.differingFields,
      failsOnConflict:
        settings.onConflict === "fail" && decided?.changes.some(({ outcome }) => outcome === "conflict"),
      impact,
      restart,
      warnings: [
        ...(decided?.warnings ?? []),
        ...write.warnings,
        ...restartWarnings(restart, decided?.vm ?? parts),
      ],
    };
  }
}

/** The write that makes what is decided, if anything is, and adds what the VM must remember. */
function writeOf(parts: JsonObject, proposals: Proposal[], decided?: Decided): Write {
  let vm = decided?.vm ?? parts;
  const updates = vm !== parts;
  const remembered = proposals.map((proposal) => {
    const result = proposal.remember(vm, decided?.outcomes);
    vm = result.vm;
    return result;
  });
  const warnings = remembered.flatMap((each) => each.warnings ?? []);
  if (vm === parts) return { action: "none", warnings };
  const action = updates ? "update" : remembered.some(({ isFirst }) => isFirst) ? "adopt" : "record";
  return { action, patch: mergePatch(parts, vm), warnings };
}

function withinRoom(vm: KubeObject, plan: VmPlan): VmPlan {
  const noRoom = plan.patch && whyNoRoom(vm, plan.patch);
  if (!noRoom) return plan;
  const { patch, revisions, ...rest } = plan;
  const restart = { ...NO_RESTART, awaited: plan.restart.awaited };
  return { ...rest, action: "none", warnings: [], impact: NO_IMPACT, restart, blockedBy: [noRoom] };
}

/**
 * What is left of a VM's plan while the window is closed. A write that may act on the guest waits as a whole,
 * since KubeVirt acts as soon as it is made. One that KubeVirt only stages is made, and its restart waits.
 */
function outsideWindow(vm: KubeObject, whenOpen: VmPlan, withoutChanges: () => Write): VmPlan {
  const { patch, revisions, ...plan } = whenOpen;
  const { restart, changes, warnings } = plan;
  if (!actsOnGuest(vm, whenOpen)) {
    if (!restart.planned) return whenOpen;
    return { ...whenOpen, restart: { ...restart, planned: false, resumes: false }, whenOpen };
  }
  const waits = { outcome: "waiting" as const, ...told({ kind: "windowClosed" }) };
  return {
    ...plan,
    ...withoutChanges(),
    warnings,
    changes: changes.map((change) => (change.outcome === "apply" ? { ...change, ...waits } : change)),
    impact: NO_IMPACT,
    restart: { ...NO_RESTART, awaited: restart.awaited, due: restart.awaited },
    whenOpen,
  };
}

/** What is left of a VM's plan under `recordOnly`. */
function onlyRecording(plan: VmPlan, withoutChanges: () => Write): VmPlan {
  const { awaited } = plan.restart;
  const restart = { ...NO_RESTART, awaited, due: awaited };
  if (plan.action !== "update") return { ...plan, restart };
  const { patch, revisions, ...rest } = plan;
  const held = { outcome: "held" as const, ...told({ kind: "recordOnly" }) };
  const changes = plan.changes.map((change) =>
    change.outcome === "apply" ? { ...change, ...held } : change,
  );
  return { ...rest, ...withoutChanges(), changes, impact: NO_IMPACT, restart };
}

function restartWarnings({ planned }: RestartPlan, vm: JsonObject): string[] {
  const floating = planned && objectsIn(getAt(vm, INTERFACES)).some((nic) => !nic.macAddress);
  return floating ? ["no MAC address is set in the spec, so it may change at the restart"] : [];
}
