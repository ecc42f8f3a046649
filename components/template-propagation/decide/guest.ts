// One VM's guest during a merge: what it runs with, and so which changes are held for its sake.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { HoldKind } from "../config/args.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import { type Forecast, forecast } from "../kubevirt/forecast.ts";
import { withImplicitDevices } from "../kubevirt/instancetypes/implicit-devices.ts";
import {
  assumeInstance,
  condition,
  guestModel,
  type Instance,
  lacksVolume,
  unmetPaths,
} from "../kubevirt/instance.ts";
import { expand, type MatchedSpecs, type Matcher, MATCHERS } from "../kubevirt/instancetypes/expand.ts";
import type { Facts, Matched } from "../kubevirt/reader.ts";
import { type UnknownChange, unknownChanges } from "../kubevirt/instancetypes/unknown-fields.ts";
import { isRunning, mayLagBehind } from "../vm/status.ts";
import type { AlignedVm, Comparison } from "../sources/templates/merge/comparison.ts";
import type { Difference } from "../sources/templates/merge/differences.ts";
import { DATA_VOLUMES, deviceAt, entryKey, fromModel, put, shapeOf, VOLUMES } from "../vm/model/model.ts";
import { child, getAt, type Path } from "../vm/model/tree.ts";
import { substitute } from "../sources/templates/parameters/substitute.ts";
import { guestCpus, holdsOn } from "./holds.ts";
import { holdsBetween } from "./spec-holds.ts";

/** With a `reason` and no `needs`, nothing in `allow` lifts it. */
export interface Hold {
  needs: HoldKind[];
  reason?: string;
}

export interface GuestOptions {
  /** The VM as the cluster has it, with its status. */
  vm: KubeObject;
  facts: Facts;
  /** Whether the run may restart it. */
  restartable: boolean;
}

const MULTIQUEUE = /^domain\.devices\.(networkInterfaceMultiqueue|blockMultiQueue)$/;

export function matcherAt([first, second]: Path): Matcher | undefined {
  return MATCHERS.find((matcher) => first === "spec" && second === matcher);
}

export class Guest {
  readonly running: boolean;
  /** Whether the stack carries changes of instancetypes and preferences too. */
  readonly followsRevisions: boolean;
  readonly #options: GuestOptions;
  readonly #comparison: Comparison;
  readonly #aligned: AlignedVm;
  readonly #hasPreference: boolean;
  #before: JsonObject | undefined;
  #unmet: Path[] | undefined;

  constructor(options: GuestOptions, comparison: Comparison, aligned: AlignedVm) {
    this.#options = options;
    this.#comparison = comparison;
    this.#aligned = aligned;
    this.#hasPreference = [aligned.live, comparison.template].some((vm) => getAt(vm, ["spec", "preference"]));
    this.running = isRunning(options.vm);
    this.followsRevisions = options.facts.moves !== undefined;
  }

  /** The VM before the merge, expanded. */
  get before(): JsonObject {
    return (this.#before ??= this.expand(this.#aligned.live));
  }

  /** The Template's VM with this VM's parameter values, expanded. */
  get template(): JsonObject {
    return this.#expandVm(
      substitute(fromModel(this.#comparison.template), this.#aligned.after) as JsonObject,
    );
  }

  /** Where the VM, before the merge, asks for something that its guest does not have. */
  get unmet(): Path[] {
    return (this.#unmet ??= this.unmetIn(() => this.before));
  }

  unmetIn(model: () => JsonObject): Path[] {
    const instance = mayLagBehind(this.#options.vm) && this.#instance();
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

  /** The fields of the expanded VM that a difference changes. `merged` is the VM with that change made. */
  pathsOf({ path, movedFrom, live: has, wanted }: Difference, merged: JsonObject): Path[] {
    const matcher = matcherAt(path);
    if (matcher) return changedPaths(this.#without(matcher, merged), this.expand(merged));
    const device = deviceAt(path);
    if (!device) return movedFrom ? [path, movedFrom] : [path];
    // A merge knows a device by the Template's name for it, and a DataVolume by its volume.
    const list = path.slice(0, path.indexOf(device.key));
    const isData = list.join() === DATA_VOLUMES.join();
    const names = [this.#aligned.live, merged].map((model) =>
      getAt(model, [...device.family.sources, device.key, "name"]),
    );
    const below = isData || device.below.join() === "name" ? [] : device.below;
    return [...new Set([...names, child(has, "name"), child(wanted, "name")])]
      .filter((name) => typeof name === "string")
      .map((name) => [...(isData ? VOLUMES : list), entryKey(name), ...below]);
  }

  /** What a change of instancetype or preference does to the fields that `expand` leaves out. */
  unknownChanges(matcher: Matcher, merged: JsonObject): UnknownChange[] {
    const [before, after] = [this.#aligned.live, merged].map((model) => this.#matched(matcher, model)?.spec);
    return unknownChanges(matcher, before, after, merged);
  }

  forecast(after: JsonObject): Forecast {
    const { vm, facts } = this.#options;
    const instance = this.#instance() ?? assumeInstance(vm, this.before);
    const awaitsRestart =
      this.running && (condition(vm, "RestartRequired") === true || lacksVolume(instance, this.before));
    return forecast({ before: this.before, after, instance, awaitsRestart, settings: facts.settings() });
  }

  /** Whether both sides of a change of instancetype or preference are known as specs. */
  canCompare(matcher: Matcher, merged: JsonObject): boolean {
    return [this.#aligned.live, merged].every((model) => {
      const matched = this.#matched(matcher, model);
      return !matched || (matched.spec !== undefined && !matched.outdated);
    });
  }

  /**
   * A Template that stops naming a machine type or architecture leaves the VM's as it is. If the guest has not
   * booted with that one yet, the change is withdrawn, and the VM goes back to the guest's.
   */
  withRunningDefault(difference: Difference): Difference {
    const { path, wanted } = difference;
    if (wanted !== undefined || !/^(architecture|domain\.machine\.type)$/.test(shapeOf(path)))
      return difference;
    return overlaps(this.unmet, path)
      ? { ...difference, wanted: getAt(this.#instance()?.model, path) }
      : difference;
  }

  /** What holds a change, if anything. `merged` is the VM with every wanted change in it. */
  holdOn(difference: Difference, merged: JsonObject): Hold {
    const matcher = matcherAt(difference.path);
    const missing = matcher && this.#matched(matcher, merged)?.missing;
    if (missing) return { needs: [], reason: `there is no ${missing}, so KubeVirt would not start the VM` };
    if (this.#wouldStick(difference, merged)) {
      const reason =
        "the VM cannot migrate, so KubeVirt might evict it; stop it, or let Shiftyard restart it";
      return { needs: [], reason };
    }
    const hold = matcher
      ? this.#holdOnSwitch(matcher, difference, merged)
      : this.#holdOnField(difference, merged);
    if (hold.needs.length === 0 || !this.returns(difference, merged)) return hold;
    if (!matcher) return { needs: [] };
    // An instancetype or preference has many fields. Those that are not reverted keep their holds.
    const others = this.pathsOf(difference, merged).filter((path) => !overlaps(this.unmet, path));
    return { needs: this.#holdsBetweenSpecs(matcher, merged, others) };
  }

  /** Whether a change only takes the VM back to what its guest runs with. */
  returns(difference: Difference, merged: JsonObject): boolean {
    if (this.unmet.length === 0) return false;
    const [paths, unmet] = [this.pathsOf(difference, merged), this.unmetIn(() => this.expand(merged))];
    return paths.some((path) => overlaps(this.unmet, path)) && !paths.some((path) => overlaps(unmet, path));
  }

  #holdOnField(difference: Difference, merged: JsonObject): Hold {
    const { path, live: has, wanted } = difference;
    // A Template may drop multiqueue because it has one vCPU, which says nothing about a VM that has eight.
    if (MULTIQUEUE.test(shapeOf(path)) && has === true && wanted !== true) {
      if (guestCpus(this.expand(merged)) > guestCpus(this.template))
        return {
          needs: ["otherHardware"],
          reason: "the VM has more vCPUs than the Template, and would lose throughput",
        };
    }
    return { needs: holdsOn(difference, this.#aligned.live, merged) };
  }

  #holdOnSwitch(matcher: Matcher, difference: Difference, merged: JsonObject): Hold {
    const sides = [this.#aligned.live, merged].map((model) => this.#matched(matcher, model));
    const readable = sides.every((matched) => !matched || matched.spec);
    const needs = [
      ...(readable ? this.#holdsBetweenSpecs(matcher, merged) : []),
      ...(this.canCompare(matcher, merged) ? [] : holdsOn(difference, this.#aligned.live, merged)),
    ];
    return { needs: [...new Set(needs)] };
  }

  #holdsBetweenSpecs(matcher: Matcher, merged: JsonObject, paths?: Path[]): HoldKind[] {
    const needs = new Set(holdsBetween(this.#without(matcher, merged), this.expand(merged), paths));
    if (this.unknownChanges(matcher, merged).length > 0) needs.add("otherHardware");
    return [...needs];
  }

  #wouldStick(difference: Difference, merged: JsonObject): boolean {
    const { vm, restartable } = this.#options;
    if (restartable || !this.running || condition(vm, "LiveMigratable") !== false) return false;
    const stuck = this.forecast(this.expand(merged)).deliveries.filter(({ how }) => how === "stuck");
    const paths = this.pathsOf(difference, merged);
    return stuck.some(({ path }) => overlaps(paths, path));
  }

  #instance(): Instance | undefined {
    return this.running ? this.#options.facts.instance() : undefined;
  }

  #matched(matcher: Matcher, vm: Json): Matched | undefined {
    const value = getAt(vm, ["spec", matcher]);
    return value === undefined ? undefined : this.#options.facts.matched(matcher, value);
  }

  #expandVm(vm: JsonObject): JsonObject {
    const specs = this.specsOf(vm);
    return expand(this.#hasPreference ? withImplicitDevices(vm, specs.preference) : vm, specs);
  }

  /** The merged VM, expanded, but with the instancetype or preference that it has now. */
  #without(matcher: Matcher, merged: JsonObject): JsonObject {
    const path = ["spec", matcher];
    return this.expand(put(merged, path, getAt(this.#aligned.live, path)));
  }
}
