// From the layers on one VM to its changes, and to what it must remember of them.
import { canonical, digest, type Json, type JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { instancetypeValues, matcherAt } from "../../kubevirt/instancetypes/expand.ts";
import { RULES_ANNOTATION } from "../../vm/annotations.ts";
import type { Change, ShownChange } from "../../vm/change.ts";
import { overlaps } from "../../vm/model/changed-paths.ts";
import { equal, sameAt } from "../../vm/model/equality.ts";
import { deviceAt, isEntryKey, isIndivisible, pathLabel, shapeOf } from "../../vm/model/model.ts";
import { SIZE_FIELDS } from "../../vm/model/sizes.ts";
import { getAt, keysOf, type Path, samePath, setAt } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { showValue } from "../../vm/show-value.ts";
import type { ChangeContext, Overruling, Outcomes, Proposal, ProposedChange, Recorded } from "../source.ts";
import type { Action, CompiledRule } from "./compile.ts";
import type { Layer, Layers } from "./layers.ts";
import { fieldsRead } from "./matching.ts";
import { firstMissing } from "./paths.ts";
import { encodeRecord, type RecordedField, sameValue } from "./record.ts";

const RECORD_PATH = ["metadata", "annotations", RULES_ANNOTATION];

export class RuleProposal implements Proposal {
  readonly idle: boolean;
  readonly #live: JsonObject;
  readonly #layers: Layers;
  /** The fields that change, by the VM's own names for its devices. */
  readonly #fields: Path[];
  readonly #reported: Layers["reported"];
  #changes: ProposedChange[] = [];
  /** It is idle, and the record is right. VMs that are alike share such a proposal. */
  #isSettled = false;

  constructor(layers: Layers) {
    const { live } = layers;
    this.#live = live;
    this.#layers = layers;
    const fields = layers.layers
      .filter(({ path }) => !sameAt(path, getAt(live, path), getAt(layers.model, path)))
      .map(({ path }) => wholeField(path, live, layers.model));
    const isWithin = (path: Path, index: number) => (other: Path, at: number) =>
      overlaps([other], path) && (other.length < path.length || (other.length === path.length && at < index));
    this.#fields = fields.filter((path, index) => !fields.some(isWithin(path, index)));
    this.#reported = layers.reported.filter(
      ({ action: { path }, value }) => !sameValue(path, value, getAt(live, path)),
    );
    this.idle = this.#fields.length + this.#reported.length === 0;
  }

  overrules(view: JsonObject): Overruling[] {
    return this.#layers.layers
      .filter(({ action, rule, path }) => action ?? (rule.mode === "undo" && overlaps(this.#fields, path)))
      .map(({ rule, path }) => ({
        path: this.#inView(path, view),
        reason: { kind: "setByRule", rule: rule.name },
      }));
  }

  changes(context: ChangeContext): ProposedChange[] {
    const made = this.#fields.map((path) => this.#changeAt(path, context));
    this.#changes = made.map(({ change }) => change);
    for (const { change, rules } of made) {
      // A rule that chooses the VM by what an earlier one writes must not go ahead without that.
      const read = rules.flatMap((rule) => fieldsRead(rule, this.#layers.model));
      const order = (rule: CompiledRule) => this.#layers.chosenBy.indexOf(rule);
      const isEarlier = (other: CompiledRule) => rules.every((rule) => order(other) < order(rule));
      change.requires = made
        .filter((other) => other.rules.every(isEarlier) && overlaps(read, other.path))
        .map((other) => other.change);
    }
    const reports = this.#reported.map(({ rule, action, value }, index): ProposedChange => {
      const change = { path: action.path, live: getAt(this.#live, action.path), desired: value };
      return {
        ...change,
        path: this.#inView(action.path, context.live),
        hold: { kind: "reportOnly" },
        unit: `report ${index}`,
        show: () => shown(change, rule, action, false),
      };
    });
    return [...this.#changes, ...reports];
  }

  remember(vm: JsonObject, outcomes?: Outcomes): Recorded {
    const { record, layers, untouched, warnings } = this.#layers;
    if (this.#isSettled) return { vm, warnings };
    const withheld = this.#fields.filter((_, index) => {
      const change = this.#changes[index];
      return !change || outcomes?.get(change) !== "apply";
    });
    const next = [
      ...record.filter((field) => untouched.includes(field) || overlaps(withheld, field.path)),
      ...layers.flatMap(({ field }) => (field && !overlaps(withheld, field.path) ? [field] : [])),
    ];
    if (!isSameRecord(next, record)) return { vm: setAt(vm, RECORD_PATH, encodeRecord(next)), warnings };
    this.#isSettled = this.idle;
    return { vm, warnings };
  }

  #changeAt(
    path: Path,
    context: ChangeContext,
  ): { path: Path; change: ProposedChange; rules: CompiledRule[] } {
    const { model, layers } = this.#layers;
    const all = layers.filter((layer) => overlaps([path], layer.path));
    const moving = all.some(({ isNew }) => isNew) ? all.filter(({ isNew }) => isNew) : all;
    const { rule, action } = moving.at(-1) as Layer;
    const own = { path, live: getAt(this.#live, path), desired: getAt(model, path) };
    const edited = all.some((layer) => layer.edited);
    const key = path.at(-1) ?? "";
    const list = path.slice(0, -1);
    const entries =
      isEntryKey(key) && (own.live === undefined || rule.mode === "undo") ? keysOf(getAt(model, list)) : [];
    const followers = entries.slice(entries.indexOf(key) + 1);
    const change: ProposedChange = {
      ...own,
      path: this.#inView(path, context.live),
      followers: followers.flatMap((other) => this.#inView([...list, other], context.live).slice(-1)),
      edited,
      hold: this.#holdOn(own, context),
      hazards: all.some(({ losesValue }) => losesValue) ? ["noUndo"] : [],
      allow: rule.allow.filter((kind) => moving.every((layer) => layer.rule.allow.includes(kind))),
      givesBack: rule.mode === "undo",
      show: () => shown(own, rule, action, edited),
    };
    return { path, change, rules: moving.flatMap((layer) => (layer.action ? [layer.rule] : [])) };
  }

  #holdOn({ path, desired }: Change, context: ChangeContext): Reason | undefined {
    if (matcherAt(path) && getAt(this.#live, [...path.slice(0, 2), "revisionName"]))
      return { kind: "frozenByRevision" };
    if (desired === undefined || !getAt(this.#live, ["spec", "instancetype"])) return undefined;
    if (SIZE_FIELDS.test(shapeOf(path))) return { kind: "instancetypeForbids" };
    const values = instancetypeValues(context.instancetype() ?? {}, undefined);
    const taken = values.flatMap(([field, value]) => (value === undefined ? [] : [field]));
    return overlaps(taken, path) ? { kind: "instancetypeForbids" } : undefined;
  }

  /** A view files devices under other keys, and keeps their order. */
  #inView(path: Path, view: JsonObject): Path {
    const device = deviceAt(path);
    if (!device) return path;
    const index = path.indexOf(device.key);
    const list = path.slice(0, index);
    const keys = keysOf(getAt(view, list));
    const unused = keys.includes(device.key) ? `[new ${device.key.slice(1)}` : device.key;
    return path.with(index, keys[keysOf(getAt(this.#live, list)).indexOf(device.key)] ?? unused);
  }
}

/** The field that a change of this path counts as, which is the one that a Template's change would have. */
function wholeField(path: Path, before: JsonObject, after: JsonObject): Path {
  const indivisible = path.findIndex((_, index) => isIndivisible(path.slice(0, index + 1)));
  const lengths = [firstMissing(before, path), firstMissing(after, path), indivisible + 1 || undefined];
  return path.slice(0, Math.min(...lengths.map((length) => length ?? path.length)));
}

function shown(
  { path, live, desired }: Change,
  rule: CompiledRule,
  action: Action | undefined,
  edited: boolean,
): ShownChange {
  const label = oneLine(pathLabel(path), 120);
  const isUndo = rule.mode === "undo";
  const isLiteral = action && /^(set|insert)$/.test(action.verb) && samePath(action.path, path);
  const inRule = isLiteral ? showValue(path, action.value) : undefined;
  return {
    // The values are left out, since they differ from VM to VM. The rule itself is in the plan's version.
    id: digest([rule.name, label, isUndo, edited]),
    path: label,
    source: `rules/${rule.name}`,
    sourceName: `${isUndo ? "undo of " : ""}rule ${rule.name}`,
    from: showValue(path, live),
    to: showValue(path, desired),
    inTemplate: { to: inRule ?? (isUndo ? `as before rule ${rule.name}` : `as rule ${rule.name} says`) },
  };
}

/** Their order matters only among the layers of one field, and those differ in more than their order. */
function isSameRecord(a: readonly RecordedField[], b: readonly RecordedField[]): boolean {
  if (a.length !== b.length) return false;
  const texts = (fields: readonly RecordedField[]) => fields.map(canonical).sort().join();
  return equal(a as unknown as Json, b as unknown as Json) || texts(a) === texts(b);
}
