// One VM's guest, while its changes are decided: what it runs with, and so which changes are held for its sake.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { HoldKind } from "../config/args.ts";
import { type Forecast, forecast } from "../kubevirt/forecast.ts";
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
import type { Facts, Matched } from "../kubevirt/reader.ts";
import type { View } from "../sources/source.ts";
import type { Change } from "../vm/change.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import { DATA_VOLUMES, deviceAt, entryKey, fromModel, put, shapeOf, VOLUMES } from "../vm/model/model.ts";
import { guestCpus } from "../vm/model/sizes.ts";
import { child, getAt, type Path } from "../vm/model/tree.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import { condition, isRunning, mayLagBehind } from "../vm/status.ts";
import { holdsBetween, holdsOn } from "./holds.ts";

const MULTIQUEUE = /^domain\.devices\.(networkInterfaceMultiqueue|blockMultiQueue)$/;

export class Guest {
  readonly running: boolean;
  /** Whether the stack carries changes of instancetypes and preferences too. */
  readonly followsRevisions: boolean;
  readonly #vm: KubeObject;
  readonly #facts: Facts;
  readonly #view: View;
  readonly #hasPreference: boolean;
  #before: JsonObject | undefined;
  #unmet: Path[] | undefined;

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
    return (this.#before ??= this.expand(this.#view.live));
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

  /** A merge's model as KubeVirt sees it: devices under their own names, instancetype and preference filled in. */
  expand(model: JsonObject): JsonObject {
    return this.#expandVm(fromModel(model));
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
    const isData = list.join() === DATA_VOLUMES.join();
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

  forecast(after: JsonObject): Forecast {
    const instance = this.#instance() ?? assumeInstance(this.#vm, this.before);
    const awaitsRestart =
      this.running && (condition(this.#vm, "RestartRequired") === true || lacksVolume(instance, this.before));
    return forecast({
      before: this.before,
      after,
      instance,
      awaitsRestart,
      settings: this.#facts.settings(),
    });
  }

  /** Whether both sides of a change of instancetype or preference are known as specs. */
  canCompare(matcher: Matcher, merged: JsonObject): boolean {
    return [this.#view.live, merged].every((model) => {
      const matched = this.#matched(matcher, model);
      return !matched || (matched.spec !== undefined && !matched.outdated);
    });
  }

  /** The running guest's value, where the VM asks for another that it has not booted with yet. */
  bootedValue(path: Path): Json | undefined {
    return overlaps(this.unmet, path) ? getAt(this.#instance()?.model, path) : undefined;
  }

  /**
   * What holds a change for the guest's sake. A reason that lists hazards holds only while `allow` lacks one of
   * them. `merged` is the VM with every desired change in it.
   */
  holdOn(change: Change, merged: JsonObject, restartable: boolean): Reason {
    const matcher = matcherAt(change.path);
    const missing = matcher && this.#matched(matcher, merged)?.missing;
    if (missing) return { kind: "missingInstancetype", name: missing };
    if (!restartable && this.#wouldStick(change, merged)) return { kind: "cannotMigrate" };
    const hold = matcher ? this.#holdOnSwitch(matcher, change, merged) : this.#holdOnField(change, merged);
    if (hold.allow.length === 0 || !this.#returns(change, merged)) return hold;
    // An instancetype or preference has many fields. Those that do not go back keep their holds.
    const others = this.pathsOf(change, merged).filter((path) => !overlaps(this.unmet, path));
    return { kind: "needsAllow", allow: matcher ? this.#holdsBetweenSpecs(matcher, merged, others) : [] };
  }

  /** Whether a change only takes the VM back to what its guest runs with. */
  #returns(change: Change, merged: JsonObject): boolean {
    if (this.unmet.length === 0) return false;
    const [paths, unmet] = [this.pathsOf(change, merged), this.unmetIn(() => this.expand(merged))];
    return paths.some((path) => overlaps(this.unmet, path)) && !paths.some((path) => overlaps(unmet, path));
  }

  #holdOnField(change: Change, merged: JsonObject): Reason<"needsAllow" | "lessThroughput"> {
    const { path, live: has, desired } = change;
    // A Template may drop multiqueue because it has one vCPU, which says nothing about a VM that has eight.
    if (MULTIQUEUE.test(shapeOf(path)) && has === true && desired !== true) {
      if (guestCpus(this.expand(merged)) > guestCpus(this.template))
        return { kind: "lessThroughput", allow: ["otherHardware"] };
    }
    return { kind: "needsAllow", allow: holdsOn(change, this.#view.live, merged) };
  }

  #holdOnSwitch(matcher: Matcher, change: Change, merged: JsonObject): Reason<"needsAllow"> {
    const sides = [this.#view.live, merged].map((model) => this.#matched(matcher, model));
    const readable = sides.every((matched) => !matched || matched.spec);
    const needs = [
      ...(readable ? this.#holdsBetweenSpecs(matcher, merged) : []),
      ...(this.canCompare(matcher, merged) ? [] : holdsOn(change, this.#view.live, merged)),
    ];
    return { kind: "needsAllow", allow: [...new Set(needs)] };
  }

  #holdsBetweenSpecs(matcher: Matcher, merged: JsonObject, paths?: Path[]): HoldKind[] {
    const needs = new Set(holdsBetween(this.#without(matcher, merged), this.expand(merged), paths));
    if (this.unknownChanges(matcher, merged).length > 0) needs.add("otherHardware");
    return [...needs];
  }

  #wouldStick(change: Change, merged: JsonObject): boolean {
    if (!this.running || condition(this.#vm, "LiveMigratable") !== false) return false;
    const stuck = this.forecast(this.expand(merged)).deliveries.filter(({ how }) => how === "stuck");
    const paths = this.pathsOf(change, merged);
    return stuck.some(({ path }) => overlaps(paths, path));
  }

  #instance(): Instance | undefined {
    return this.running ? this.#facts.instance() : undefined;
  }

  #matched(matcher: Matcher, vm: Json): Matched | undefined {
    const value = getAt(vm, ["spec", matcher]);
    return value === undefined ? undefined : this.#facts.matched(matcher, value);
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
