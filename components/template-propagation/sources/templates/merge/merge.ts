// The three-way merge of one VM: its base, the Template now and the live VM give its changes and its next base.
import type { JsonObject } from "../../../../platform/json.ts";
import { OWNER_FIELDS_ANNOTATION } from "../../../vm/annotations.ts";
import type { Move } from "../../../vm/change.ts";
import { fromModel, shapeOf } from "../../../vm/model/model.ts";
import { getAt, setAt } from "../../../vm/model/tree.ts";
import type { Reason } from "../../../vm/reasons/reasons.ts";
import type { ChangeContext, Outcomes, ProposedChange, View } from "../../source.ts";
import { renderOtherObject } from "../other-objects.ts";
import { references, substitute } from "../parameters/substitute.ts";
import type { TemplateVm } from "../template-vm.ts";
import type { KnownTemplate } from "../versions.ts";
import type { Comparison } from "./comparison.ts";
import { type AlignedVm } from "./comparison.ts";
import { describe, secretsOf } from "./describe.ts";
import { DEFAULTED, type Difference, differences } from "./differences.ts";
import { whyNeedsPerson, whyNewVmsOnly } from "./never-apply.ts";
import { OwnerFields } from "./owner-fields.ts";

const OWNER_FIELDS = ["metadata", "annotations", OWNER_FIELDS_ANNOTATION];
const TOPOLOGY = /^domain\.cpu\.(sockets|cores|threads)$/;

export class Merge {
  readonly #comparison: Comparison;
  readonly #aligned: AlignedVm;
  readonly #target: TemplateVm;
  readonly #known: KnownTemplate;
  readonly #ownerFields: OwnerFields;
  #changes: (Difference & ProposedChange)[] = [];
  #hasNoOpChanges = false;
  #agreed: Difference[] = [];

  /** `target` is the Template's VM that `comparison` leads to. */
  constructor(comparison: Comparison, vm: JsonObject, target: TemplateVm, known: KnownTemplate) {
    this.#comparison = comparison;
    this.#aligned = comparison.align(vm);
    this.#target = target;
    this.#known = known;
    this.#ownerFields = new OwnerFields(getAt(vm, OWNER_FIELDS)?.toString());
  }

  view(): View {
    const { template, moves } = this.#comparison;
    const { live, after } = this.#aligned;
    return {
      live,
      model: template,
      rendered: () => substitute(fromModel(template), after) as JsonObject,
      moves,
      otherObjects: () => (this.#known.otherObjects ?? []).map((each) => renderOtherObject(each, after)),
      validations: { template: this.#known.key, rules: this.#known.validations },
      secrets: () => secretsOf(this.#comparison, this.#aligned),
    };
  }

  /** Compares the three. The other methods go by what this has found. */
  changes({ mayRemove, bootedValue }: ChangeContext): ProposedChange[] {
    const comparison = this.#comparison;
    const aligned = this.#aligned;
    // A label that a selector needs is not moved, so that its removal can be held.
    const mayMove = ({ from }: Move) => !this.#ownerFields.isAdded(from) && mayRemove(from);
    const { found, hasNoOpChanges, agreed } = differences(comparison, aligned, mayMove, this.#ownerFields);
    // Sockets, cores and threads are one unit when any shrinks. Otherwise, going from 4 sockets x 1 core to
    // 1 x 4 would give 4 cores to each of the sockets that an owner keeps.
    const topology = found.filter(({ path }) => TOPOLOGY.test(shapeOf(path)));
    const reshapes = topology.some(
      ({ desired, renderedBase }) => Number(desired ?? 1) < Number(renderedBase ?? 1),
    );
    this.#hasNoOpChanges = hasNoOpChanges;
    this.#agreed = agreed;
    this.#changes = found.map((each) => {
      // A Template that stops naming a machine type or architecture leaves the VM's as it is. If the guest has
      // not booted with that one yet, the change is withdrawn, and the VM goes back to the guest's.
      const isDropped = each.desired === undefined && DEFAULTED.has(shapeOf(each.path));
      const difference = isDropped ? { ...each, desired: bootedValue(each.path) } : each;
      return {
        ...difference,
        veto: this.#whyNewVmsOnly(difference),
        hold: whyNeedsPerson(difference, comparison, aligned),
        unit: reshapes && topology.includes(each) ? "topology" : undefined,
        hazards: each.assumesDefault ? ["parameterDefault"] : [],
        show: () => describe(difference, comparison, aligned),
      };
    });
    return this.#changes;
  }

  /** Undefined if all that the Template has changed is withheld, so that there is nothing to record. */
  nextBase(outcomes: Outcomes): TemplateVm | undefined {
    // The base keeps the pattern that made the VM's name, since the parameters are recovered from it.
    const withheld = this.#changes.filter((change) =>
      outcomes.get(change) === "newVmsOnly"
        ? shapeOf(change.path) === "metadata.name"
        : outcomes.get(change) !== "apply",
    );
    if (withheld.length === 0) return this.#target;
    const progressed = this.#hasNoOpChanges || withheld.length < this.#changes.length;
    return progressed ? this.#comparison.nextBase(withheld, this.#aligned) : undefined;
  }

  withOwnerFields(vm: JsonObject, outcomes: Outcomes): JsonObject {
    for (const { path, live, desired } of this.#made(outcomes))
      this.#ownerFields.remove(path, live ?? desired);
    // Where changes reach only new VMs, a VM differs from its base without any edit.
    for (const each of this.#agreed)
      if (!this.#whyNewVmsOnly(each)) this.#ownerFields.add(each.path, each.renderedBase);
    return setAt(vm, OWNER_FIELDS, this.#ownerFields.annotation);
  }

  warnings(outcomes: Outcomes | undefined): string[] {
    const used = this.#made(outcomes).flatMap(({ template }) => references(template));
    return [...new Set(used)]
      .filter((name) => this.#aligned.disputed.has(name))
      .map((name) => `${name} has different values in different places of the VM; check the result`);
  }

  #made(outcomes: Outcomes | undefined): Difference[] {
    return this.#changes.filter((change) => outcomes?.get(change) === "apply");
  }

  #whyNewVmsOnly(difference: Difference): Reason | undefined {
    return whyNewVmsOnly(difference, this.#comparison, this.#aligned.live, this.#known.key);
  }
}
