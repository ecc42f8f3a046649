// One VM's guest, while its changes are decided: what it runs with, and so which changes are held for its sake.
import { getOrMake } from "../../platform/collections.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { HoldKind } from "../config/args.ts";
import { refusalsOf } from "../kubevirt/admission/instancetypes.ts";
import { forecast, type Forecast } from "../kubevirt/forecast.ts";
import { assumeInstance, guestModel, type Instance, lacksVolume, unmetPaths } from "../kubevirt/instance.ts";
import {
  expand,
  type MatchedSpecs,
  type Matcher,
  matcherAt,
  MATCHERS,
} from "../kubevirt/instancetypes/expand.ts";
import { withImplicitDevices } from "../kubevirt/instancetypes/implicit-devices.ts";
import { unknownChanges } from "../kubevirt/instancetypes/unknown-fields.ts";
import type { Node } from "../kubevirt/placement.ts";
import type { Facts, Matched } from "../kubevirt/reader.ts";
import type { KubeVirtSettings } from "../kubevirt/settings.ts";
import type { ProposedChange, View } from "../sources/source.ts";
import { applyTo, type Change } from "../vm/change.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import {
  DATA_VOLUMES,
  deviceAt,
  DOMAIN,
  entryKey,
  fromModel,
  put,
  shapeOf,
  SPEC,
  toModel,
  VOLUMES,
} from "../vm/model/model.ts";
import { guestCpus } from "../vm/model/sizes.ts";
import { child, countLeaves, getAt, type Path, samePath } from "../vm/model/tree.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import { condition, isRunning, mayLagBehind } from "../vm/status.ts";
import { holdsBetween, holdsOn, stateHolds } from "./holds.ts";

const MULTIQUEUE = /^domain\.devices\.(networkInterfaceMultiqueue|blockMultiQueue)$/;
/** In an instancetype or preference, which a tenant may write. */
const MAX_SPEC_VALUES = 500;

export class Guest {
  readonly running: boolean;
  /** Whether the stack carries changes of instancetypes and preferences too. */
  readonly followsRevisions: boolean;
  readonly #vm: KubeObject;
  readonly #facts: Facts;
  readonly #view: View;
  readonly #hasPreference: boolean;
  readonly #expanded = new WeakMap<JsonObject, JsonObject>();
  readonly #forecasts = new WeakMap<JsonObject, Forecast>();
  #unmet: Path[] | undefined;
  #merged: { changes: readonly Change[]; model: JsonObject } | undefined;

  /** `vm` is the VM as the cluster has it, with its status. */
  constructor(vm: KubeObject, facts: Facts, view: View) {
    this.#vm = vm;
    this.#facts = facts;
    this.#view = view;
    this.#hasPreference = [view.live, view.model].some((model) => getAt(model, ["spec", "preference"]));
    this.running = isRunning(vm);
    this.followsRevisions = facts.followsRevisions === true;
  }

  /** The VM before the merge, expanded. */
  get before(): JsonObject {
    return this.expand(this.#view.live);
  }

  get settings(): KubeVirtSettings {
    return this.#facts.settings();
  }

  get nodes(): readonly Node[] {
    return this.#facts.nodes();
  }

  /** What the running guest reports. Undefined if there is none, or its word may not hold after a restart. */
  get canMigrate(): boolean | undefined {
    const reported = this.running ? condition(this.#vm, "LiveMigratable") : undefined;
    return reported && condition(this.#vm, "RestartRequired") ? undefined : reported;
  }

  /** The Template's VM with this VM's parameter values, expanded. */
  get template(): JsonObject {
    return this.#expandVm(this.#view.rendered());
  }

  /** Where the VM, before the merge, asks for something that its guest does not have. */
  get unmet(): Path[] {
    return (this.#unmet ??= this.unmetIn(() => this.before));
  }

  unmetIn(model: () => JsonObject): Path[] {
    const instance = mayLagBehind(this.#vm) && this.#instance();
    return instance ? unmetPaths(guestModel(instance), model()) : [];
  }

  /** The VM's model with these changes. The same changes in a row give the same object, which is expanded once. */
  merged(changes: readonly Change[]): JsonObject {
    const last = this.#merged;
    if (last?.changes.length === changes.length && last.changes.every((each, at) => each === changes[at]))
      return last.model;
    return (this.#merged = { changes, model: applyTo(this.#view.live, changes) }).model;
  }

  /** A merge's model as KubeVirt sees it: devices under their own names, instancetype and preference filled in. */
  expand(model: JsonObject): JsonObject {
    return getOrMake(this.#expanded, model, () => this.#expandVm(fromModel(model)));
  }

  /** The specs of the instancetype and preference that a VM would get. */
  specsOf(vm: JsonObject): MatchedSpecs {
    return Object.fromEntries(MATCHERS.map((matcher) => [matcher, this.#matched(matcher, vm)?.spec]));
  }

  /** The fields of the expanded VM that a change reaches. `merged` is the VM with that change made. */
  pathsOf({ path, movedFrom, live: has, desired }: Change, merged: JsonObject): Path[] {
    const matcher = matcherAt(path);
    if (matcher) return changedPaths(this.#without(matcher, merged), this.expand(merged));
    const device = deviceAt(path);
    if (!device) return movedFrom ? [path, movedFrom] : [path];
    // A merge knows a device by the Template's name for it, and a DataVolume by its volume.
    const list = path.slice(0, path.indexOf(device.key));
    const isData = samePath(list, DATA_VOLUMES);
    const names = [this.#view.live, merged].map((model) =>
      getAt(model, [...device.family.sources, device.key, "name"]),
    );
    const below = isData || device.below.join() === "name" ? [] : device.below;
    return [...new Set([...names, child(has, "name"), child(desired, "name")])]
      .filter((name) => typeof name === "string")
      .map((name) => [...(isData ? VOLUMES : list), entryKey(name), ...below]);
  }

  /** What a change of instancetype or preference does to the fields that `expand` leaves out. */
  unknownChanges(matcher: Matcher, merged: JsonObject): Change[] {
    const [before, after] = [this.#view.live, merged].map((model) => this.#matched(matcher, model)?.spec);
    return unknownChanges(matcher, before, after, merged);
  }

  /** `merged` is the VM's model with the changes in it. */
  forecast(merged: JsonObject): Forecast {
    return getOrMake(this.#forecasts, merged, () => {
      const { before, settings } = this;
      const instance = this.#instance() ?? assumeInstance(this.#vm, before);
      const awaitsRestart =
        this.running && (condition(this.#vm, "RestartRequired") === true || lacksVolume(instance, before));
      const after = this.expand(merged);
      const hasMatcher = this.#hasPreference || MATCHERS.some((matcher) => getAt(merged, ["spec", matcher]));
      const own = hasMatcher ? toModel(fromModel(merged)) : after;
      return forecast({ before, after, own, instance, awaitsRestart, settings });
    });
  }

  /** Whether a change is to an instancetype or preference that KubeVirt itself has taken out of the VM. */
  wasExpanded({ path, live, edited }: ProposedChange): boolean {
    const isGone = matcherAt(path) !== undefined && path.length === 2 && edited && live === undefined;
    return isGone === true && this.settings.expandsMatchers === true;
  }

  /** Whether both sides of a change of instancetype or preference are known as specs. */
  canCompare(matcher: Matcher, merged: JsonObject): boolean {
    return [this.#view.live, merged].every((model) => {
      const matched = this.#matched(matcher, model);
      return !matched || (matched.spec !== undefined && !matched.outdated);
    });
  }

  /** Why KubeVirt would refuse a model of the VM with its instancetype and preference, and not the earlier one. */
  newRefusal(earlier: JsonObject, model: JsonObject): string | undefined {
    const refusals = (vm: JsonObject) => refusalsOf(vm, this.specsOf(vm));
    const old = refusals(fromModel(earlier));
    return refusals(fromModel(model)).find((refusal) => !old.includes(refusal));
  }

  /** Whether a change takes a guest that is down back to what it last ran well with. */
  recovers(change: Change, merged: JsonObject): boolean {
    const { lastGood } = this.#facts;
    if (!lastGood) return false;
    const paths = this.pathsOf(change, merged);
    const unmet = unmetPaths(lastGood.model, this.expand(merged));
    return paths.length > 0 && !paths.some((path) => overlaps(unmet, path));
  }

  /** The running guest's value, where the VM asks for another that it has not booted with yet. */
  bootedValue(path: Path): Json | undefined {
    return overlaps(this.unmet, path) ? getAt(this.#instance()?.model, path) : undefined;
  }

  /**
   * What holds a change for the guest's sake. A reason that lists hazards holds only while `allow` lacks one of
   * them. `merged` is the VM with every desired change in it.
   */
  holdOn(change: ProposedChange, merged: JsonObject, restartable: boolean): Reason {
    const matcher = matcherAt(change.path);
    const missing = matcher && this.#matched(matcher, merged)?.missing;
    if (missing) return { kind: "missingInstancetype", name: missing };
    const obstacle =
      (matcher && this.#whyNoSwitch(matcher, change, merged)) ??
      (restartable ? undefined : this.#whyStuck(change, merged));
    if (obstacle) return obstacle;
    const hold = matcher ? this.#holdOnSwitch(matcher, change, merged) : this.#holdOnField(change, merged);
    if (hold.allow.length === 0 || !this.returns(change, merged)) return hold;
    // An instancetype or preference has many fields. Those that do not go back keep their holds.
    const others = this.pathsOf(change, merged).filter((path) => !overlaps(this.unmet, path));
    return { kind: "needsAllow", allow: matcher ? this.#holdsBetweenSpecs(matcher, merged, others) : [] };
  }

  /** Whether a change only takes the VM back to what its guest runs with. */
  returns(change: Change, merged: JsonObject): boolean {
    if (this.unmet.length === 0) return false;
    const paths = this.pathsOf(change, merged);
    const unmet = this.unmetIn(() => this.expand(merged));
    return paths.some((path) => overlaps(this.unmet, path)) && !paths.some((path) => overlaps(unmet, path));
  }

  #holdOnField(change: Change, merged: JsonObject): Reason<"needsAllow" | "lessThroughput"> {
    const { path, live: has, desired } = change;
    // A Template may drop multiqueue because it has one vCPU, which says nothing about a VM that has eight.
    if (MULTIQUEUE.test(shapeOf(path)) && has === true && desired !== true) {
      if (guestCpus(this.expand(merged)) > guestCpus(this.template))
        return { kind: "lessThroughput", allow: ["otherHardware"] };
    }
    // The VM's own TPM or bootloader replaces a preference's, so the loss shows only in the expanded VM.
    const state = overlaps([DOMAIN], path) ? stateHolds(path, this.before, this.expand(merged)) : [];
    return { kind: "needsAllow", allow: [...state, ...holdsOn(change, this.#view.live, merged)] };
  }

  #whyNoSwitch(matcher: Matcher, { revision }: ProposedChange, merged: JsonObject): Reason | undefined {
    const isRevisionInStatus = getAt(this.#vm.status, [`${matcher}Ref`, "controllerRevisionRef"]);
    if (isRevisionInStatus && this.settings.expandsMatchers !== false)
      return { kind: this.settings.expandsMatchers ? "revisionsFrozen" : "settingsUnknown" };
    // Revisions are tried together, in revisions.ts. After a change of `kind`, the webhook judges by the old object.
    if (revision || !MATCHERS.every((each) => this.canCompare(each, merged))) return undefined;
    const rule = this.newRefusal(this.#view.live, merged);
    return rule ? { kind: "revisionRefused", rule } : undefined;
  }

  #holdOnSwitch(matcher: Matcher, change: Change, merged: JsonObject): Reason<"needsAllow"> {
    const sides = [this.#view.live, merged].map((model) => this.#matched(matcher, model));
    const readable = sides.every((matched) => !matched || matched.spec);
    // A preference that cannot be compared may be what keeps the TPM's state.
    const unseen: HoldKind[] = matcher === "preference" && sides[0] ? ["removePersistentState"] : [];
    const needs = [
      ...(readable ? this.#holdsBetweenSpecs(matcher, merged) : []),
      ...(this.canCompare(matcher, merged) ? [] : [...holdsOn(change, this.#view.live, merged), ...unseen]),
    ];
    return { kind: "needsAllow", allow: [...new Set(needs)] };
  }

  #holdsBetweenSpecs(matcher: Matcher, merged: JsonObject, paths?: Path[]): HoldKind[] {
    const needs = new Set(holdsBetween(this.#without(matcher, merged), this.expand(merged), paths));
    if (this.unknownChanges(matcher, merged).length > 0) needs.add("otherHardware");
    return [...needs];
  }

  #whyStuck(change: Change, merged: JsonObject): Reason | undefined {
    if (!this.running || !(matcherAt(change.path) ?? overlaps([SPEC], change.path))) return undefined;
    // Where every hotplug ends well, the instance need not be read.
    const { hotplugEndsIn, migratesForNics } = this.settings;
    if (hotplugEndsIn === "migration" && migratesForNics && this.canMigrate !== false) return undefined;
    const paths = this.pathsOf(change, merged);
    return this.forecast(merged).deliveries.find(({ path, hold }) => hold && overlaps(paths, path))?.hold;
  }

  #instance(): Instance | undefined {
    return this.running ? this.#facts.instance() : undefined;
  }

  #matched(matcher: Matcher, vm: Json): Matched | undefined {
    const value = getAt(vm, ["spec", matcher]);
    const matched = value === undefined ? undefined : this.#facts.matched(matcher, value);
    if (countLeaves(matched?.spec ?? null) > MAX_SPEC_VALUES)
      throw new ShiftyardError(`its ${matcher} has more than ${MAX_SPEC_VALUES} values`);
    return matched;
  }

  #expandVm(vm: JsonObject): JsonObject {
    const specs = this.specsOf(vm);
    return expand(this.#hasPreference ? withImplicitDevices(vm, specs.preference) : vm, specs);
  }

  /** The merged VM, expanded, but with the instancetype or preference that it has now. */
  #without(matcher: Matcher, merged: JsonObject): JsonObject {
    const path = ["spec", matcher];
    return this.expand(put(merged, path, getAt(this.#view.live, path)));
  }
}
