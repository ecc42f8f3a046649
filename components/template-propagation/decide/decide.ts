// Rules on all that the sources propose for one VM, and gives the VM to write.
import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { MatchedPolicy, PolicySettings } from "../config/policies.ts";
import type { Facts } from "../kubevirt/reader.ts";
import type { Outcomes, Proposal, ProposedChange, View } from "../sources/source.ts";
import { applyTo, type PlannedChange } from "../vm/change.ts";
import { shapeOf, toModel } from "../vm/model/model.ts";
import { refuseOversized } from "../vm/model/parts.ts";
import { countLeaves } from "../vm/model/tree.ts";
import { outcomeOf, type Reason } from "../vm/reasons/reasons.ts";
import { secretsIn } from "../vm/show-value.ts";
import { lastRestore } from "../vm/status.ts";
import { Checker } from "./checker.ts";
import { type Circumstances, having, planned } from "./decision.ts";
import { Exemptions } from "./exemptions.ts";
import { decideFields } from "./fields.ts";
import { Guest } from "./guest.ts";
import { assess, type Impact, keepsWithdrawn } from "./impact.ts";
import { gatherChanges } from "./precedence.ts";
import type { Lookups } from "./references/lookups.ts";
import { ReferenceCheck } from "./references/reference-check.ts";
import { decideRevisions, plannedRevision, type StandIns, standInsFor } from "./revisions.ts";

const MAX_CHANGES = 300;
/** Each change copies a part of the VM, so a large one may have fewer. */
const LARGE_VM = { values: 1000, changes: 50 };

export interface DecideOptions extends Pick<PolicySettings, "allow" | "onConflict"> {
  policies: readonly MatchedPolicy[];
  facts: Facts;
  lookups: Lookups | undefined;
  /** Whether the run may restart the VM. */
  restartable: boolean;
}

export interface Decided {
  /** The VM's parts, with the changes that are applied. */
  vm: JsonObject;
  outcomes: Outcomes;
  /** The ControllerRevisions that `vm` names, and that must be made first. */
  revisions: KubeObject[];
  changes: PlannedChange[];
  impact: Impact;
  /** Whether a held change leaves a value in the VM that neither its source nor the guest has. */
  keepsWithdrawn: boolean;
  /** Rules that `vm` breaks. If there are any, it must not be written. */
  broken: Reason[];
  /** Whether the server refuses every write that leaves the live VM's spec as it is. */
  isFrozen(): boolean;
  /** For the dry run of a move to new revisions. */
  standIns: (() => StandIns) | undefined;
  warnings: string[];
  secrets(): string[];
}

export function decide(
  vm: KubeObject,
  parts: JsonObject,
  proposals: readonly Proposal[],
  options: DecideOptions,
): Decided {
  const view = proposals.find((proposal) => proposal.view)?.view?.() ?? plainView(parts);
  const guest = new Guest(vm, options.facts, view);
  const exemptions = new Exemptions(vm, options.policies, view);
  const references = options.lookups && new ReferenceCheck(vm.metadata, view, options.lookups);
  const changes = gatherChanges(proposals, {
    live: view.live,
    instancetype: () => guest.specsOf(parts).instancetype,
    mayRemove: (path) => !exemptions.of(path) && !references?.holdOn({ path, desired: undefined }, view.live),
    bootedValue: (path) => guest.bootedValue(path),
  });
  const limit = countLeaves(parts) > LARGE_VM.values ? LARGE_VM.changes : MAX_CHANGES;
  if (changes.length > limit) throw new ShiftyardError(`it would change in more than ${limit} places`);

  const checker = new Checker(parts, view);
  const restored = lastRestore(parts) !== undefined;
  const rule = (restartable: boolean) =>
    ruleOn(changes, { ...options, restartable, view, guest, exemptions, references, restored }, checker);
  const first = rule(options.restartable);
  // Only now is it seen that a hold rules out the restart which another change cannot do without.
  return first.keepsWithdrawn && first.impact.restart === "urgent" ? rule(false) : first;
}

function ruleOn(changes: ProposedChange[], circumstances: Circumstances, checker: Checker): Decided {
  const { view, guest, exemptions } = circumstances;
  const fields = checker.holdDependents(
    decideFields(
      changes.filter(({ revision }) => !revision),
      circumstances,
    ),
  );
  const revisions = decideRevisions(
    changes.filter(({ revision }) => revision),
    having("apply", fields),
    circumstances,
  );
  const decisions = [...fields, ...revisions];
  const made = having("apply", decisions);
  const held = having("held", decisions).filter(({ veto }) => !veto);
  const { vm, broken, warnings } = checker.check(made);
  const { impact, effectOf, effectAt } = assess(guest, made, guest.merged(made));
  const addsDisk = made.some(
    ({ path, desired }) => desired && shapeOf(path) === "spec.dataVolumeTemplates[]",
  );
  return {
    vm,
    outcomes: new Map(decisions.map(({ change, reason }) => [change, outcomeOf(reason)])),
    revisions: made.flatMap(({ revision }) => revision ?? []),
    changes: [
      ...fields.map((decision) => planned(decision, decision.change.show(), effectOf(decision.change))),
      ...revisions.flatMap((decision) => plannedRevision(decision, effectOf(decision.change), effectAt)),
    ],
    impact,
    keepsWithdrawn: keepsWithdrawn(guest, held, () => applyTo(view.live, [...made, ...held])),
    broken: broken.map((rule) => ({ kind: "brokenRule", rule })),
    isFrozen: () => checker.asItIs().broken.length > 0,
    standIns: standInsFor(made, circumstances),
    warnings: [
      ...warnings,
      ...impact.warnings,
      ...(addsDisk
        ? [
            "if a DataVolume has the new disk's name already, the VM takes it over, and it is deleted with the VM",
          ]
        : []),
      ...exemptions.warnings(revisions.length > 0 ? guest.before : view.live),
    ],
    secrets: () => [...view.secrets(), ...secretsIn([vm])],
  };
}

/** A VM that was made from nothing that is followed. */
function plainView(parts: JsonObject): View {
  refuseOversized(parts);
  const empty = { spec: {} };
  return {
    live: toModel(parts),
    model: empty,
    rendered: () => empty,
    moves: [],
    otherObjects: () => [],
    secrets: () => secretsIn([parts]),
  };
}
