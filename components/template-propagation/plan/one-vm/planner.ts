// Plans one VM. The program and the provider run this same code, so that `up` does what preview said.
import { describeError, ShiftyardError } from "../../../platform/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { matchingPolicies, withPolicies } from "../../config/policies.ts";
import type { PlanSettings } from "../../config/resolve.ts";
import { decide, type Decided } from "../../decide/decide.ts";
import { NO_IMPACT } from "../../decide/impact.ts";
import { whyLeftAlone } from "../../decide/left-alone.ts";
import type { Lookups } from "../../decide/references/lookups.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { type Facts, NO_FACTS } from "../../kubevirt/reader.ts";
import type { Proposal, Source } from "../../sources/source.ts";
import { INTERFACES } from "../../vm/model/model.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { getAt, mergePatch, objectsIn } from "../../vm/model/tree.ts";
import type { LeftAlone } from "../../vm/reasons/reasons.ts";
import { whyNotRestartable } from "../../vm/status.ts";
import { Failures } from "../failures/failures.ts";
import { planRestart, type RestartPlan } from "./restarts.ts";
import { whyNoRoom } from "./room.ts";
import { actsOnGuest, type VmPlan, withheld, withoutWrite, type Write } from "./vm-plan.ts";

/** What the planner knows besides the VM and its sources. */
export interface PlanContext {
  /** The rollout's key, by which a policy may choose its VMs. */
  key: string;
  settings: PlanSettings;
  lookups?: Lookups;
  failures?: Failures;
  isWindowClosed?(plan: VmPlan): boolean;
}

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
    const fitting = withinRoom(vm, this.#decide(vm, parts, proposals, known));
    if (this.#context.settings.recordOnly)
      return fitting.action === "update"
        ? withheld(fitting, { kind: "recordOnly" })
        : { ...fitting, restart: withoutWrite(fitting).restart };
    const plan = failures?.applyTo(vm, fitting) ?? fitting;
    return plan.unsettled || !this.#context.isWindowClosed?.(plan) ? plan : outsideWindow(vm, plan);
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

  #decide(vm: KubeObject, parts: JsonObject, proposals: Proposal[], known: Facts): VmPlan {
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
      ...write,
      changes: decided?.changes ?? [],
      blockedBy: decided?.broken ?? [],
      secrets: () => decided?.secrets() ?? [],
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
  return noRoom ? { ...withoutWrite(plan), warnings: [], blockedBy: [noRoom] } : plan;
}

/**
 * What is left of a VM's plan while the window is closed. A write that may act on the guest waits as a whole,
 * since KubeVirt acts as soon as it is made. One that KubeVirt only stages is made, and its restart waits.
 */
function outsideWindow(vm: KubeObject, whenOpen: VmPlan): VmPlan {
  const { restart, warnings } = whenOpen;
  if (actsOnGuest(vm, whenOpen))
    return { ...withheld(whenOpen, { kind: "windowClosed" }), warnings, whenOpen };
  return restart.planned
    ? { ...whenOpen, restart: { ...restart, planned: false, resumes: false }, whenOpen }
    : whenOpen;
}

function restartWarnings({ planned }: RestartPlan, vm: JsonObject): string[] {
  const floating = planned && objectsIn(getAt(vm, INTERFACES)).some((nic) => !nic.macAddress);
  return floating ? ["no MAC address is set in the spec, so it may change at the restart"] : [];
}
