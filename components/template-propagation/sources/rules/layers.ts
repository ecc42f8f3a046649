// Rules lie on a VM in layers. Their recorded values are taken off, the last first, and then each rule is laid on
// again in the config's order. So a rule sees what the earlier ones leave and nothing of the later ones, a second
// run finds nothing to do, and an undone rule is simply one that is not laid on again.
import { ShiftyardError } from "../../../platform/errors.ts";
import type { Json, JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { overlaps } from "../../vm/model/changed-paths.ts";
import { sameAt } from "../../vm/model/equality.ts";
import { isEntryKey, pathLabel } from "../../vm/model/model.ts";
import { getAt, keysOf, type Path, placeBefore, samePath, setAt } from "../../vm/model/tree.ts";
import type { Action, CompiledRule } from "./compile.ts";
import { actionsOn, fieldsRead } from "./matching.ts";
import { covers, firstMissing, placesOf } from "./paths.ts";
import { isAsGiven, MAX_FIELDS, recorded, type RecordedField, type Replaced, sameValue } from "./record.ts";

/** What one rule does to one field. */
export interface Layer {
  rule: CompiledRule;
  path: Path;
  /** Absent where the rule no longer asks for anything there. */
  action?: Action | undefined;
  /** What the VM is to remember, once it has the value. Absent where the layer is taken off. */
  field?: RecordedField;
  /** What lies under it. */
  replaced?: Replaced;
  /** Whether the VM lacks it as it is. */
  isNew: boolean;
  /** Whether the owner has changed the field since the rule reached it. */
  edited?: boolean;
  /** Whether it replaces a value that cannot be recorded. */
  losesValue?: boolean;
}

export class Layers {
  /** The VM's model and its record, as they are now. */
  readonly live: JsonObject;
  readonly record: readonly RecordedField[];
  /** The VM's model with every layer on it. */
  model: JsonObject;
  layers: Layer[] = [];
  /** The recorded fields that stay as they are. */
  readonly untouched: RecordedField[] = [];
  /** What the rules in `mode: report` would do. */
  readonly reported: { rule: CompiledRule; action: Action; value: Json | undefined }[] = [];
  /** The rules that choose the VM, or have something to undo on it. */
  readonly chosenBy: CompiledRule[] = [];
  readonly warnings: string[] = [];
  /** The recorded fields that still are as their rules left them, with their values. */
  readonly #standing = new Map<RecordedField, Json | undefined>();
  /** The recorded fields that the config names. An owner can forge the record, so no other is ever taken off. */
  readonly #named: Set<RecordedField>;

  /** `mayChoose` says whether a rule's namespaces and Templates take in the VM. */
  constructor(
    live: JsonObject,
    record: readonly RecordedField[],
    rules: readonly CompiledRule[],
    mayChoose: (rule: CompiledRule) => boolean,
  ) {
    this.live = live;
    this.record = record;
    this.model = live;
    const byRule = Map.groupBy(record, ({ rule }) => rule);
    // The values of a rule that has left the config count as the owner's.
    const names = new Set(rules.map(({ name }) => name));
    this.untouched.push(...record.filter(({ rule }) => !names.has(rule)));
    const writing = rules.filter((rule) => /^(write|ifUnset)$/.test(rule.mode) && mayChoose(rule));
    const isNamed = ({ rule, path }: RecordedField) =>
      names.has(rule) &&
      [...rules.filter(({ name }) => name === rule), ...writing].some(({ actions }) =>
        actions.some((action) => covers(action.path, path)),
      );
    this.#named = new Set(record.filter(isNamed).reverse());
    for (const field of this.#named) this.#takeOff(field);
    for (const rule of rules) {
      const fields = byRule.get(rule.name) ?? [];
      if (rule.mode === "undo" && mayChoose(rule)) this.#undo(rule, fields);
      else this.#layOn(rule, fields, mayChoose(rule) ? this.#actionsOf(rule, fields) : undefined);
    }
  }

  #takeOff(field: RecordedField): void {
    const value = getAt(this.model, field.path);
    if (!isAsGiven(field, value) || !hasPlaceFor(this.model, field.path)) return;
    this.#standing.set(field, value);
    this.model = restored(this.model, field);
  }

  #undo(rule: CompiledRule, fields: readonly RecordedField[]): void {
    if (fields.length > 0) this.chosenBy.push(rule);
    for (const field of fields) {
      const { path, hidden, was } = field;
      const stays = (why: string) =>
        this.warnings.push(`rule ${rule.name} does not undo ${oneLine(pathLabel(path), 120)}: ${why}`);
      if (!this.#named.has(field)) {
        this.untouched.push(field);
        stays("the rule does not name it. If the rule once did, put the path back");
      } else if (hidden === "lost") stays("its old value may have been a password, and was not recorded");
      else if (this.#standing.has(field)) this.layers.push({ rule, path, isNew: true });
      else if (!hidden && !sameAt(path, was, getAt(this.model, path)))
        stays("the owner has changed it since");
    }
  }

  /** A rule's own change usually ends its `where`. It goes on following the VM that it found. */
  #actionsOf(rule: CompiledRule, fields: readonly RecordedField[]): Action[] | undefined {
    const asksForOwn = fields.some(
      ({ path }) => rule.where.length > 0 || overlaps(fieldsRead(rule, this.model), path),
    );
    if (!asksForOwn) return actionsOn(rule, this.model, [this.model]);
    let found = this.model;
    let present = this.model;
    for (const field of fields) {
      if (this.#standing.has(field)) present = setAt(present, field.path, this.#standing.get(field));
      else if (hasPlaceFor(found, field.path)) found = restored(found, field);
    }
    return actionsOn(rule, this.model, [found, present]);
  }

  #layOn(rule: CompiledRule, fields: readonly RecordedField[], actions: Action[] | undefined): void {
    if (actions) this.chosenBy.push(rule);
    if (actions && actions.length > MAX_FIELDS)
      throw new ShiftyardError(`rule ${rule.name} would reach more than ${MAX_FIELDS} of its fields`);
    const fieldAt = (path: Path) => fields.find((field) => samePath(field.path, path));
    const isUnset = ({ path }: Action) => getAt(this.model, path) === undefined;
    const written =
      rule.mode === "report" ? [] : rule.mode === "ifUnset" ? actions?.filter(isUnset) : actions;
    for (const field of fields)
      if (!written?.some(({ path }) => samePath(path, field.path))) this.#keep(rule, field);
    for (const action of written ?? []) this.#write(rule, action, fieldAt(action.path));
    if (rule.mode === "report")
      for (const action of actions ?? []) this.reported.push({ rule, action, value: this.#valueOf(action) });
  }

  /** A value that its rule no longer asks for stays, and so does its record, unless an earlier rule wants the field. */
  #keep(rule: CompiledRule, field: RecordedField): void {
    const { path } = field;
    if (!this.#standing.has(field)) return void this.untouched.push(field);
    const wanted = this.layers.flatMap((layer) => (layer.action ? [layer.path] : []));
    if (overlaps(wanted, path) || !this.#hasEntryAround(path))
      return void this.layers.push({ rule, path, isNew: false });
    const value = this.#standing.get(field);
    const replaced = field.hidden ? field : this.#below(path, value);
    const next = { ...recorded(rule.name, path, value, replaced), value: field.value, digest: field.digest };
    this.layers.push({ rule, path, field: next, replaced, isNew: false });
    this.model = setAt(this.model, path, value);
  }

  #write(rule: CompiledRule, action: Action, previous: RecordedField | undefined): void {
    const { path, verb } = action;
    // The same rule may just have removed the entry.
    if (!this.#hasEntryAround(path)) return;
    const has = getAt(this.model, path);
    const value = this.#valueOf(action);
    const stands = previous !== undefined && this.#standing.has(previous);
    const isNew = !stands || !isAsGiven(previous, value);
    const differs = !sameValue(path, value, has);
    const under = this.layers.findLast((layer) => layer.field && samePath(layer.path, path));
    // `add` keeps the entries that are there, so another one of the same name is its owner's choice.
    const edited = differs && (previous ? !stands : verb === "insert" && has !== undefined && !under);
    // Such an entry that a later rule has removed must be free to come back before it can be in conflict.
    if (edited && !previous && getAt(this.live, path) === undefined) return;
    let replaced = this.#below(path, value);
    const isReplaced = verb !== "append" && under?.replaced?.at === undefined;
    // A value that the VM never had is nothing to give back, and a password cannot be.
    if (under?.replaced && isReplaced && (under.isNew || under.field?.digest)) {
      this.layers = this.layers.filter((layer) => layer !== under);
      replaced = { ...under.replaced, at: under.replaced.was === undefined ? undefined : replaced.at };
    }
    if (stands && previous.hidden === "lost") replaced = previous;
    const remembered = edited && previous && !previous.hidden && verb !== "append" ? previous : replaced;
    const field = recorded(rule.name, path, value, remembered);
    const losesValue = field.hidden === "lost" && !replaced.hidden;
    this.layers.push({ rule, path, action, field, replaced, isNew, edited, losesValue });
    // The VM's own spelling of the value stays, such as 4Gi for 4096Mi.
    if (differs) this.model = setAt(this.model, path, isNew ? value : this.#standing.get(previous));
  }

  #valueOf({ verb, path, value }: Action): Json | undefined {
    const has = getAt(this.model, path);
    if (verb === "insert" && Array.isArray(getAt(this.model, path.slice(0, -1))))
      throw new ShiftyardError(`entries of its ${pathLabel(path.slice(0, -1))} share a name`);
    if (verb !== "append") return value;
    if (has !== undefined && !Array.isArray(has))
      throw new ShiftyardError(`its ${pathLabel(path)} is no list`);
    return [
      ...(has ?? []),
      ...value.filter((entry) => !has?.some((other) => sameAt(path, [entry], [other]))),
    ];
  }

  #hasEntryAround(path: Path): boolean {
    return placesOf(path.slice(0, -1), this.model).length > 0;
  }

  /** What giving the path this value would replace. */
  #below(path: Path, value: Json | undefined): Replaced {
    const was = getAt(this.model, path);
    if (was === undefined) return { made: value === undefined ? undefined : firstMissing(this.model, path) };
    const key = path.at(-1) ?? "";
    const leavesList = value === undefined && isEntryKey(key);
    return { was, at: leavesList ? keysOf(getAt(this.model, path.slice(0, -1))).indexOf(key) : undefined };
  }
}

/** False once the owner has removed what the field was a part of. */
function hasPlaceFor(model: JsonObject, path: Path): boolean {
  return getAt(model, path) !== undefined || firstMissing(model, path) === undefined;
}

function restored(
  model: JsonObject,
  { path, was, hidden, made = path.length, at }: RecordedField,
): JsonObject {
  if (hidden) return model;
  const followers = at === undefined ? undefined : keysOf(getAt(model, path.slice(0, -1))).slice(at);
  let result = setAt(model, path, was);
  for (let length = path.length - 1; length >= made; length--) {
    const parent = path.slice(0, length);
    if (keysOf(getAt(result, parent)).length === 0) result = setAt(result, parent, undefined);
  }
  return followers ? placeBefore(result, path, followers) : result;
}
