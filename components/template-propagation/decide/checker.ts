// Tries sets of changes on one VM against its Template's rules and KubeVirt's.
import type { JsonObject } from "../../platform/json.ts";
import { brokenAdmissionRules } from "../kubevirt/admission/rules.ts";
import { validate, type ValidationResult } from "../kubevirt/admission/validations.ts";
import type { View } from "../sources/source.ts";
import { applyTo, type Change } from "../vm/change.ts";
import { fromModel } from "../vm/model/model.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import { type Decision, having, unitOf } from "./decision.ts";

/** Each change is tried in turn, so with more than this many, a broken rule blocks them all. */
const MAX_CHANGES_TO_TRY = 50;

export class Checker {
  readonly #vm: JsonObject;
  readonly #view: View;
  #asItIs: ValidationResult | undefined;

  constructor(vm: JsonObject, view: View) {
    this.#vm = vm;
    this.#view = view;
  }

  /** The VM with the changes, and the rules that it breaks. Those of KubeVirt that it broke already do not count. */
  check(changes: readonly Change[]): ValidationResult & { vm: JsonObject } {
    if (changes.length === 0) return { vm: this.#vm, broken: this.asItIs().broken, warnings: [] };
    const vm = fromModel(applyTo(this.#view.live, changes));
    const { broken, warnings } = validate(vm, this.#view.validations);
    const refused = brokenAdmissionRules(vm).filter((rule) => !brokenAdmissionRules(this.#vm).includes(rule));
    return {
      vm,
      broken: [...refused, ...broken],
      warnings: warnings.filter((warning) => !this.asItIs().warnings.includes(warning)),
    };
  }

  /** What the template validator says of the unchanged VM. It refuses even an annotation while a rule is broken. */
  asItIs(): ValidationResult {
    return (this.#asItIs ??= validate(this.#vm, this.#view.validations));
  }

  /** Holds each change that is valid only together with one that is held, pinned or ignored. */
  holdDependents(decisions: Decision[]): Decision[] {
    let made = having("apply", decisions);
    const ignored = having("ignored", decisions);
    const withheld = [...having("held", decisions), ...having("pinned", decisions), ...ignored];
    if (withheld.length === 0 || made.length > MAX_CHANGES_TO_TRY) return decisions;
    let errors = this.check(made).broken.length;
    if (errors === 0 || this.check([...made, ...withheld]).broken.length > 0) return decisions;
    // A move is never dropped, since the decisions about the moved value assume it.
    for (const unit of new Set(made.filter(({ movedFrom }) => !movedFrom).map(unitOf))) {
      const rest = made.filter((change) => unitOf(change) !== unit || change.movedFrom);
      const left = this.check(rest).broken.length;
      if (left >= errors) continue;
      made = rest;
      errors = left;
      if (errors === 0) break;
    }
    const reason: Reason = { kind: "dependsOnWithheld", ignored: ignored.length > 0 };
    return decisions.map((each) => (each.reason || made.includes(each.change) ? each : { ...each, reason }));
  }
}
