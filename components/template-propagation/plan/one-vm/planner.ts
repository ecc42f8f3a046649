// The plan for one VM. The program and the provider run this same code, so that `up` does what preview said.
import { messageOf, ShiftyardError } from "../../../platform/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { type MatchedPolicy, matchingPolicies, withPolicies } from "../../config/policies.ts";
import type { PlanSettings } from "../../config/resolve.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { bestFit, chooseBase, versionOf } from "../../sources/templates/merge/adoption.ts";
import { BaseReader, encodeBase, refuseOversized } from "../../sources/templates/merge/base.ts";
import { type TemplateVm, mergeableParts } from "../../sources/templates/template-vm.ts";
import type { TemplateSource } from "../../sources/templates/versions.ts";
import { Comparison } from "../../sources/templates/merge/comparison.ts";
import { merge } from "../../decide/decide.ts";
import {
  hasUnseenRestore,
  restoreWarning,
  rewoundBase,
  withRestoreSeen,
} from "../../sources/templates/merge/restores.ts";
import { INTERFACES } from "../../vm/model/model.ts";
import { getAt, mergePatch, objectsIn, setAt } from "../../vm/model/tree.ts";
import { substitute } from "../../sources/templates/parameters/substitute.ts";
import type { Lookups } from "../../decide/references/lookups.ts";
import { ReferenceCheck } from "../../decide/references/reference-check.ts";
import { type Linker, linkOf } from "../../sources/templates/links.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { withPinsSettled } from "../../sources/instancetypes/pins.ts";
import type { VmGroup } from "../types.ts";
import { type Facts, NO_FACTS } from "../../kubevirt/reader.ts";
import { whyNotRestartable } from "../../vm/status.ts";
import { type Impact, NO_IMPACT } from "../../decide/impact.ts";
import { NO_RESTART, planRestart, type RestartPlan } from "./restarts.ts";
import { whyLeftAlone } from "../../decide/left-alone.ts";
import { actsOnGuest } from "./waiting.ts";
import { whyNoRoom, withLinkKept } from "./write-checks.ts";

export interface VmPlan extends Omit<VmGroup, "vms" | "running"> {
  /** The merge patch that makes the changes and records the base. */
  patch?: JsonObject;
  /** What the VM was compared with, if it was merged. */
  base?: TemplateVm;
  /** The ControllerRevisions that the patch names, and that must be made first. */
  revisions?: KubeObject[];
  /** What the write does to a guest, if one runs. */
  impact: Impact;
  restart: RestartPlan;
  /** What an error about this VM must not quote. */
  secrets(): string[];
  /** The write that only gives the VM a base. Absent if it needs none. */
  baseOnly?(): Pick<VmPlan, "action" | "patch">;
  /** The plan in `rollout.window`, if some of it waits for that. */
  whenOpen?: VmPlan;
}

export interface LeftAlone {
  leftAlone: string;
  missingRelease?: string | undefined;
}

/** What the planner knows of the cluster besides the VM and its Template. */
export interface PlanContext {
  linker?: Linker;
  lookups?: Lookups;
  isWindowClosed?(plan: VmPlan): boolean;
}

const CURRENT: VmPlan = {
  action: "none",
  changes: [],
  blockedBy: [],
  warnings: [],
  impact: NO_IMPACT,
  restart: NO_RESTART,
  secrets: () => [],
};

export class Planner {
  readonly #source: TemplateSource;
  readonly #settings: PlanSettings;
  readonly #encoded = new WeakMap<TemplateVm, string>();
  readonly #bases: BaseReader;
  readonly #comparisons = new WeakMap<TemplateVm, Map<TemplateVm, Comparison>>();
  readonly #context: PlanContext;

  constructor(source: TemplateSource, settings: PlanSettings, context: PlanContext = {}) {
    this.#context = context;
    this.#source = source;
    this.#bases = new BaseReader(source.templateVms);
    this.#settings = settings;
  }

  /** Never throws: whatever a VM's owner has put in it, the other VMs go on. */
  plan(vm: KubeObject, facts: Facts = NO_FACTS): VmPlan | LeftAlone {
    try {
      const reason = whyLeftAlone(vm, this.#settings.includeManaged, (key) => this.#isFromTemplate(vm, key));
      const policies = matchingPolicies(
        this.#settings.policies ?? [],
        [this.#source.key, ...keysNamedBy(vm)],
        vm.metadata,
      );
      const merged = reason ? { leftAlone: reason } : this.#plan(vm, facts, policies);
      if ("leftAlone" in merged) return merged;
      const plan = {
        ...this.#checkWrite(vm, facts.moves ? withPins(vm, merged) : merged),
        ...(policies.length > 0 && { policies: policies.map(({ index }) => index) }),
      };
      return this.#context.isWindowClosed?.(plan) ? outsideWindow(vm, plan) : plan;
    } catch (error) {
      return { leftAlone: `cannot be merged: ${oneLine(messageOf(error))}` };
    }
  }

  /** Whether the VM has this label or annotation with the value that its Template gave it. */
  #isFromTemplate(vm: KubeObject, key: string): boolean {
    const stored = vm.metadata.annotations?.[BASE_ANNOTATION];
    const live = mergeableParts(vm as unknown as JsonObject);
    const bases = stored
      ? [this.#bases.read(stored, live)]
      : this.#source.candidates.map(({ templateVm }) => templateVm);
    const path = ["metadata", vm.metadata.labels?.[key] === undefined ? "annotations" : "labels", key];
    return bases.some((base) => {
      const given = getAt(base.vm, path);
      return given && substitute(given, this.#compare(base, base).align(live).before) === getAt(live, path);
    });
  }

  #checkWrite(vm: KubeObject, plan: VmPlan): VmPlan {
    if (!plan.patch) return plan;
    const [{ key }, { linker }] = [this.#source, this.#context];
    const relinked = linker && withLinkKept(vm, plan.patch, key, linker);
    const noRoom = whyNoRoom(vm, relinked ?? plan.patch);
    if (noRoom)
      return {
        ...CURRENT,
        changes: plan.changes,
        restart: { ...NO_RESTART, awaited: plan.restart.awaited },
        blockedBy: [noRoom],
      };
    const warning = `the link labels are set to ${key}, since this change would part the VM from it`;
    return relinked ? { ...plan, patch: relinked, warnings: [...plan.warnings, warning] } : plan;
  }

  #plan(vm: KubeObject, facts: Facts, policies: MatchedPolicy[]): VmPlan | LeftAlone {
    const settings = withPolicies(this.#settings, policies);
    const {
      baseless,
      templateVms: [only],
    } = this.#source;
    const stored = baseless && only ? this.#encode(only) : vm.metadata.annotations?.[BASE_ANNOTATION];
    const restored = !baseless && stored !== undefined && hasUnseenRestore(vm.metadata);
    if (!restored && this.#isCurrent(stored) && !facts.moves?.length) {
      const restart = planRestart(vm, facts, settings, NO_IMPACT);
      return { ...CURRENT, restart, warnings: restartWarnings(restart, vm) };
    }
    const { sameNameKind } = this.#source;
    if (sameNameKind && stored === undefined && !this.#settings.adoptUnknown) {
      return {
        leftAlone: `they have no base, and may come from the ${sameNameKind} that is also named ${this.#source.key}; delete that, or set adoptUnknown`,
      };
    }
    const live = mergeableParts(vm as unknown as JsonObject);
    refuseOversized(live);
    const rewound = restored ? this.#rewind(this.#bases.read(stored, live), live) : undefined;
    const base = rewound ?? (stored === undefined ? this.#adopt(vm, live) : this.#bases.read(stored, live));
    if (!base) {
      const missingRelease = oneLine(versionOf(live) ?? "", 40) || undefined;
      const release = `${this.#source.key} at ${missingRelease ?? "an earlier release"}`;
      return {
        missingRelease,
        leftAlone: `base unknown: they come from ${release}; add that release to history, or set adoptUnknown to count from today`,
      };
    }
    const target = this.#targetFor(base, live);
    const { key: template, validations } = this.#source;
    const { lookups } = this.#context;
    const mergeIf = (restartable: boolean) =>
      merge(this.#compare(base, target), live, {
        ...settings,
        ignore: policies.map(({ ignore, index }) => ({ paths: ignore, by: `policies[${index}]` })),
        template,
        validations,
        objectCheck: lookups && new ReferenceCheck(vm.metadata, this.#source.otherObjects ?? [], lookups),
        guest: { vm, facts, restartable },
      });
    const first = mergeIf(settings.restart === "ifRequired" && !whyNotRestartable(vm));
    // Only a merge shows that a hold rules out the restart which another of its changes cannot do without.
    const merged = first.keepsWithdrawn && first.impact.restart === "urgent" ? mergeIf(false) : first;
    const { changes, broken: blockedBy, secrets } = merged;

    const blocked = blockedBy.length > 0;
    const applied = blocked ? [] : changes.filter(({ outcome }) => outcome === "apply");
    // A VM that takes nothing keeps its base. If it had none, it gets the one it came from, while that is known.
    const kept = () => (rewound || stored === undefined ? this.#encode(base) : this.#bases.upgrade(stored));
    const next = blocked || !merged.progressed ? kept() : this.#encode(merged.partialBase ?? target);
    const action =
      applied.length > 0
        ? "update"
        : stored === undefined
          ? "adopt"
          : next === stored && !restored
            ? "none"
            : "record";
    const impact = blocked ? NO_IMPACT : merged.impact;
    const restart = planRestart(vm, facts, settings, impact, blocked || merged.keepsWithdrawn);
    const patchTo = (desired: JsonObject, encoded: string) =>
      mergePatch(
        live,
        baseless
          ? desired
          : withRestoreSeen(setAt(desired, ["metadata", "annotations", BASE_ANNOTATION], encoded)),
      );
    return {
      action,
      base,
      changes,
      blockedBy,
      impact,
      restart,
      secrets,
      ...(!blocked && merged.revisions.length > 0 && { revisions: merged.revisions }),
      ...(action !== "none" && { patch: patchTo(blocked ? live : merged.vm, next) }),
      ...((stored === undefined || restored || kept() !== stored) && {
        baseOnly: () => ({ action: stored === undefined ? "adopt" : "record", patch: patchTo(live, kept()) }),
      }),
      warnings: [
        ...(restored ? [restoreWarning(rewound !== undefined)] : []),
        ...merged.warnings,
        ...restartWarnings(restart, merged.vm),
      ],
    };
  }

  #adopt(vm: KubeObject, live: JsonObject): TemplateVm | undefined {
    const { predecessors, lastWrite } = this.#source;
    const predecessor = predecessors?.find(({ name }) => name === linkOf(vm.metadata)?.name);
    const candidates = [...this.#source.candidates, ...(predecessor?.candidates ?? [])];
    const madeSince = lastWrite !== undefined && (vm.metadata.creationTimestamp ?? "") > lastWrite;
    const alone = (templateVm: TemplateVm) => this.#compare(templateVm, templateVm);
    const chosen = chooseBase(live, candidates, madeSince, alone);
    if (chosen || !this.#settings.adoptUnknown) return chosen;
    // The base is what the cluster serves now, so a change that `files` is about to make still arrives.
    const served = candidates.filter((candidate) => candidate.served).map(({ templateVm }) => templateVm);
    return bestFit(live, served.length > 0 ? served : this.#source.templateVms, alone);
  }

  #isCurrent(encoded: string | undefined): boolean {
    return this.#source.templateVms.some((templateVm) => this.#encode(templateVm) === encoded);
  }

  #rewind(base: TemplateVm, live: JsonObject): TemplateVm | undefined {
    const earlier = this.#source.candidates
      .map(({ templateVm }) => templateVm)
      .filter((each) => isSameVm(base, each) && !this.#isCurrent(this.#encode(each)));
    return rewoundBase(
      live,
      earlier.map((each) => this.#compare(each, base)),
    );
  }

  #targetFor(base: TemplateVm, live: JsonObject): TemplateVm {
    const matches = (each: TemplateVm) => isSameVm(base, each);
    const target = bestFit(live, this.#source.templateVms.filter(matches), (each) =>
      this.#compare(each, each),
    );
    if (!target) throw new ShiftyardError("no VM in its Template has the name of the one that it came from");
    return target;
  }

  #encode(templateVm: TemplateVm): string {
    return getOrMake(this.#encoded, templateVm, () =>
      encodeBase({ ...templateVm, template: this.#source.key }),
    );
  }

  #compare(base: TemplateVm, target: TemplateVm): Comparison {
    const byTarget = getOrMake(this.#comparisons, base, () => new Map<TemplateVm, Comparison>());
    return getOrMake(byTarget, target, () => new Comparison(base, target));
  }
}

/**
 * What is left of a VM's plan while the window is closed. A write that may act on the guest waits as a whole,
 * since KubeVirt acts as soon as it is made. One that KubeVirt only stages is made, and its restart waits.
 */
function outsideWindow(vm: KubeObject, whenOpen: VmPlan): VmPlan {
  const { patch, revisions, ...plan } = whenOpen;
  const { restart, changes } = plan;
  if (!actsOnGuest(vm, whenOpen)) {
    if (!restart.planned) return whenOpen;
    return { ...whenOpen, restart: { ...restart, planned: false, resumes: false }, whenOpen };
  }
  return {
    ...plan,
    action: "none",
    ...plan.baseOnly?.(),
    changes: changes.map((change) =>
      change.outcome === "apply" ? { ...change, outcome: "waiting" } : change,
    ),
    impact: NO_IMPACT,
    restart: { ...NO_RESTART, awaited: restart.awaited, due: restart.awaited },
    whenOpen,
  };
}

/** This also finishes a move that was interrupted after its write. */
function withPins(vm: KubeObject, plan: VmPlan): VmPlan {
  const patch = withPinsSettled(vm, plan.patch);
  if (!patch || plan.action !== "none") return { ...plan, ...(patch && { patch }) };
  const warning = "an earlier move is finished too, by removing what it left in the VM";
  return { ...plan, patch, action: "record", warnings: [...plan.warnings, warning] };
}

// Where a Template has several VMs, each is known by its unrendered name.
function isSameVm(a: TemplateVm, b: TemplateVm): boolean {
  const name = ({ vm }: TemplateVm) => getAt(vm, ["metadata", "name"]);
  return !(a.hasSiblings ?? b.hasSiblings) || name(a) === name(b);
}

function restartWarnings({ whyNot, planned }: RestartPlan, vm: KubeObject | JsonObject): string[] {
  if (whyNot) return [`not restarted: ${whyNot}`];
  const floating = planned && objectsIn(getAt(vm as JsonObject, INTERFACES)).some((nic) => !nic.macAddress);
  return floating ? ["no MAC address is set in the spec, so it may change at the restart"] : [];
}

function getOrMake<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
