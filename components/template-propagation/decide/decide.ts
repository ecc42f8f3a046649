// The merge of one VM: its base, the template now and the live VM give the VM to write and its next base.
import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { oneLine } from "../../platform/text.ts";
import type { HoldKind, OnConflict } from "../config/args.ts";
import { KEEP_ANNOTATION, OWNER_FIELDS_ANNOTATION } from "../vm/annotations.ts";
import { decideMoves, describeMove } from "./revisions.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { PlannedChange } from "../plan/types.ts";
import type { TemplateVm } from "../sources/templates/template-vm.ts";
import type { Comparison, AlignedVm, Move } from "../sources/templates/merge/comparison.ts";
import { brokenAdmissionRules } from "../kubevirt/admission/rules.ts";
import { applyTo, decide, type Decision, type ObjectCheck, type Outcome } from "./fields.ts";
import { describe, secretsOf } from "../sources/templates/merge/describe.ts";
import { differences } from "../sources/templates/merge/differences.ts";
import { Guest, type GuestOptions } from "./guest.ts";
import { assess, type Impact, keepsWithdrawn } from "./impact.ts";
import { fromModel, shapeOf } from "../vm/model/model.ts";
import { coveredBy, parseKeepPaths, unmatchedKeepPaths } from "./keep-annotation.ts";
import { whyNewVmsOnly } from "../sources/templates/merge/never-apply.ts";
import { OwnerFields } from "../sources/templates/merge/owner-fields.ts";
import { lastRestore } from "../sources/templates/merge/restores.ts";
import { references } from "../sources/templates/parameters/substitute.ts";
import { countLeaves, getAt, type Path, setAt } from "../vm/model/tree.ts";
import { validate } from "../kubevirt/admission/validations.ts";

const OWNER_FIELDS = ["metadata", "annotations", OWNER_FIELDS_ANNOTATION];
const MAX_DIFFERENCES = 300;
/** Each change copies a part of the VM, so a large one may have fewer. */
const LARGE_VM = { values: 1000, differences: 50 };
/** Each change is tried in turn, so with more than this many, a broken rule blocks them all. */
const MAX_CHANGES_TO_TRY = 50;

export interface MergeOptions {
  /** `namespace/name`. */
  template: string;
  /** The Template's own `validations`, for VMs that carry none. */
  validations?: string | undefined;
  onConflict: OnConflict;
  allow: readonly HoldKind[];
  /** Paths whose changes are left out, with the policy that says so. */
  ignore?: { paths: readonly string[]; by: string }[];
  objectCheck?: ObjectCheck | undefined;
  guest: GuestOptions;
}

export interface Merge {
  vm: JsonObject;
  /** Undefined if the VM has taken everything, so that its base is now simply the template. */
  partialBase: TemplateVm | undefined;
  /** False if all that the template has changed is withheld, so that there is nothing to record. */
  progressed: boolean;
  changes: PlannedChange[];
  /** The ControllerRevisions that `vm` names, and that must be made first. */
  revisions: KubeObject[];
  impact: Impact;
  /** Whether a held change leaves a value in the VM that neither the Template nor the guest has. */
  keepsWithdrawn: boolean;
  /** Rules that the merged VM breaks and the live one does not. If there are any, it must not be written. */
  broken: string[];
  warnings: string[];
  secrets(): string[];
}

export function merge(comparison: Comparison, vm: JsonObject, options: MergeOptions): Merge {
  const aligned = comparison.align(vm);
  const keepPaths = parseKeepPaths(getAt(vm, ["metadata", "annotations", KEEP_ANNOTATION])?.toString());
  const pinned = coveredBy(keepPaths, comparison.moves, aligned.live);
  const ignoring = (options.ignore ?? []).map(({ paths, by }) => ({
    by,
    covers: coveredBy(parseKeepPaths(paths.join()), comparison.moves, aligned.live),
  }));
  const ignoredBy = (path: Path) => ignoring.find(({ covers }) => covers(path))?.by;
  const ownerFields = new OwnerFields(getAt(vm, OWNER_FIELDS)?.toString());
  // A label that a selector needs is not moved, so that its removal can be held.
  const mayMove = (move: Move) =>
    !pinned(move.from) &&
    !ignoredBy(move.from) &&
    !ownerFields.isAdded(move.from) &&
    !options.objectCheck?.holdOn({ path: move.from, wanted: undefined }, aligned, aligned.live);
  const { found, hasNoOpChanges, agreed } = differences(comparison, aligned, mayMove, ownerFields);
  const limit = countLeaves(vm) > LARGE_VM.values ? LARGE_VM.differences : MAX_DIFFERENCES;
  if (found.length > limit) {
    throw new ShiftyardError(`its base differs from the Template in more than ${limit} places`);
  }
  const checker = new Checker(vm, aligned, options.validations);
  const guest = new Guest(options.guest, comparison, aligned);
  const policy = { ...options, guest, isPinned: pinned, ignoredBy, restored: lastRestore(vm) !== undefined };
  const decisions = checker.holdDependents(
    decide(
      found.map((each) => guest.withRunningDefault(each)),
      comparison,
      aligned,
      policy,
    ),
  );
  const having = <T extends Decision>(wanted: Outcome, list: T[]) =>
    list.filter(({ outcome }) => outcome === wanted);
  const moves = decideMoves(
    options.guest.facts.moves ?? [],
    aligned.live,
    having("apply", decisions),
    policy,
  );

  const applied = having("apply", [...decisions, ...moves]);
  // The base keeps the pattern that made the VM's name, since the parameters are recovered from it.
  const withheld = decisions.filter(({ outcome, path }) =>
    outcome === "newVmsOnly" ? shapeOf(path) === "metadata.name" : outcome !== "apply",
  );
  const result = checker.check(applied);
  for (const { path, live, wanted } of applied) ownerFields.remove(path, live ?? wanted);
  // Where changes reach only new VMs, a VM differs from its base without any edit.
  for (const each of agreed)
    if (!whyNewVmsOnly(each, comparison, aligned.live, options.template))
      ownerFields.add(each.path, each.had);
  const { impact, effects, effectAt } = assess(guest, applied, applyTo(aligned.live, applied));
  const held = having("held", [...decisions, ...moves.filter(({ move }) => !move.whyNot)]);
  return {
    ...result,
    vm: setAt(result.vm, OWNER_FIELDS, ownerFields.annotation),
    partialBase: withheld.length > 0 ? comparison.nextBase(withheld, aligned) : undefined,
    progressed: hasNoOpChanges || withheld.length === 0 || withheld.length < decisions.length,
    changes: [
      ...decisions.map((decision) => describe(decision, effects.get(decision), comparison, aligned)),
      ...moves.flatMap((move) => describeMove(move, effectAt, effects.get(move))),
    ],
    revisions: having("apply", moves).map(({ move }) => move.revision),
    impact,
    keepsWithdrawn: keepsWithdrawn(guest, held, () => applyTo(aligned.live, [...applied, ...held])),
    warnings: [
      ...result.warnings,
      ...impact.warnings,
      ...warningsAbout(applied, aligned),
      ...unmatchedKeepPaths(
        keepPaths,
        moves.length > 0 ? guest.before : aligned.live,
        comparison.template,
      ).map((keepPath) => `${KEEP_ANNOTATION} names ${oneLine(keepPath, 80)}, which matches nothing`),
    ],
    secrets: () => secretsOf(comparison, aligned),
  };
}

function warningsAbout(applied: Decision[], { disputed }: AlignedVm): string[] {
  const used = new Set(applied.flatMap(({ now }) => references(now)).filter((name) => disputed.has(name)));
  const addsDisk = applied.some(
    ({ path, wanted }) => wanted && shapeOf(path) === "spec.dataVolumeTemplates[]",
  );
  return [
    ...[...used].map(
      (name) => `${name} has different values in different places of the VM; check the result`,
    ),
    ...(addsDisk
      ? [
          "if a DataVolume has the new disk's name already, the VM takes it over, and it is deleted with the VM",
        ]
      : []),
  ];
}

/** Tries sets of changes on one VM against the template's rules and KubeVirt's. */
class Checker {
  readonly #vm: JsonObject;
  readonly #live: JsonObject;
  readonly #validations: string | undefined;

  constructor(vm: JsonObject, { live }: AlignedVm, validations: string | undefined) {
    this.#vm = vm;
    this.#live = live;
    this.#validations = validations;
  }

  check(changes: readonly Decision[]): Pick<Merge, "vm" | "broken" | "warnings"> {
    if (changes.length === 0) return { vm: this.#vm, broken: [], warnings: [] };
    const vm = fromModel(applyTo(this.#live, changes));
    const after = this.#validate(vm);
    if (after.broken.length + after.warnings.length === 0) return { vm, ...after };
    // Rules that the VM broke already do not block the change.
    const before = new Set(Object.values(this.#validate(this.#vm)).flat());
    const fresh = (texts: string[]) => texts.filter((text) => !before.has(text));
    return { vm, broken: fresh(after.broken), warnings: fresh(after.warnings) };
  }

  /** Holds each change that is valid only together with one that is held, pinned or ignored. */
  holdDependents(decisions: Decision[]): Decision[] {
    const having = (...outcomes: string[]) => decisions.filter(({ outcome }) => outcomes.includes(outcome));
    let applied = having("apply");
    const withheld = ["held", "pinned", "ignored"];
    if (having(...withheld).length === 0 || applied.length > MAX_CHANGES_TO_TRY) return decisions;
    let errors = this.check(applied).broken.length;
    if (errors === 0 || this.check(having("apply", ...withheld)).broken.length > 0) return decisions;
    // A move is never dropped, since the decisions about the moved value assume it.
    for (const unit of new Set(
      applied.filter(({ movedFrom }) => !movedFrom).map((decision) => decision.unit),
    )) {
      const rest = applied.filter((decision) => decision.unit !== unit || decision.movedFrom);
      const left = this.check(rest).broken.length;
      if (left < errors) [applied, errors] = [rest, left];
      if (errors === 0) break;
    }
    const reason = `it depends on a change that is ${having("ignored").length > 0 ? "ignored, " : ""}held or pinned`;
    return decisions.map((decision) =>
      decision.outcome === "apply" && !applied.includes(decision)
        ? { ...decision, outcome: "held", reason }
        : decision,
    );
  }

  #validate(vm: JsonObject) {
    const { broken, warnings } = validate(vm, this.#validations);
    return { broken: [...brokenAdmissionRules(vm), ...broken], warnings };
  }
}
