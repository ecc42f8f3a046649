import { digest, type Json, type JsonObject } from "../../../../platform/json.ts";
import type { Move } from "../../../vm/change.ts";
import { DOMAIN, fromModel, put, toModel } from "../../../vm/model/model.ts";
import { getAt, keysOf, type Path, samePath } from "../../../vm/model/tree.ts";
import { LINK_KEYS } from "../links.ts";
import {
  bind,
  type Bindings,
  defaultsOf,
  identityParameters,
  type Parameters,
  type ParameterUse,
  parameterUses,
  SECRET_NAME,
} from "../parameters/parameters.ts";
import { recover, type Recovered } from "../parameters/recover.ts";
import { references, renameReferences, type Values } from "../parameters/substitute.ts";
import { type VmValues, vmValues } from "../parameters/vm-values.ts";
import { type TemplateVm, toTemplateVm } from "../template-vm.ts";
import { alignDevices } from "./align.ts";
import { followDeviceRenames, followParameterRenames } from "./renames.ts";

/** A VM, aligned with a comparison and with its parameter values recovered. */
export interface AlignedVm extends VmValues {
  live: JsonObject;
  disputed: ReadonlySet<string>;
}

const MAX_CACHED_BASES = 16;

/** The part of a merge that depends only on the base and the template. VMs with one base share it. */
export class Comparison {
  readonly base: JsonObject;
  readonly template: JsonObject;
  readonly oldParameters: Parameters;
  readonly newParameters: Parameters;
  readonly moves: readonly Move[];
  /** Parameters whose default is not what it was. */
  readonly redefined: ReadonlySet<string>;
  /** Parameters in the VM's name, UUID or MACs. */
  readonly identity: ReadonlySet<string>;
  /** Parameters in the VM's name. */
  readonly naming: ReadonlySet<string>;
  /** Parameters that the template uses in a new place. A VM's own value moves there too. */
  readonly relocated: ReadonlySet<string>;
  /** Parameters whose values are never shown. */
  readonly secret: ReadonlySet<string>;
  /** Parameters that the base declared and did not use, and that the template uses. */
  readonly #newlyUsed: ReadonlySet<string>;
  readonly #declaredOnly: readonly string[];
  readonly #baseUses: ParameterUse[];
  readonly #templateUses: ParameterUse[];
  readonly #hasSiblings: true | undefined;
  /** Most VMs withhold the same changes, and so get the same next base. */
  readonly #nextBases = new Map<string, TemplateVm>();

  constructor(oldBase: TemplateVm, template: TemplateVm) {
    const base = followParameterRenames(oldBase, template);
    this.#hasSiblings = template.hasSiblings;
    this.template = toModel(template.vm);
    this.base = followDeviceRenames(toModel(base.vm), this.template);
    this.oldParameters = new Map(Object.entries(base.parameters));
    this.newParameters = new Map(Object.entries(template.parameters));
    this.#declaredOnly = template.declaredOnly ?? [];
    this.#newlyUsed = new Set(
      oldBase.declaredOnly?.filter((name) => this.newParameters.has(name) && !this.oldParameters.has(name)),
    );
    this.moves = movesBetween(this.base, this.template);
    this.#baseUses = parameterUses(this.base, this.oldParameters);
    this.#templateUses = parameterUses(this.template, this.newParameters);
    this.identity = identityParameters([...this.#baseUses, ...this.#templateUses]);
    this.naming = new Set([base, template].flatMap(({ vm }) => references(getAt(vm, ["metadata", "name"]))));
    const uses = (list: ParameterUse[]) =>
      list.flatMap(({ path, pattern }) =>
        references(pattern).map((name) => ({ name, use: `${name} ${path.join()}` })),
      );
    const oldUses = new Set(uses(this.#baseUses).map(({ use }) => use));
    // Only a new use under `domain` counts: a label that mentions a value does not configure the guest.
    const inDomain = this.#templateUses.filter(
      ({ path }) => path.includes("domain") && !this.moves.some(({ to }) => samePath(to, path)),
    );
    this.relocated = new Set(uses(inDomain).flatMap(({ name, use }) => (oldUses.has(use) ? [] : [name])));
    const all = [...this.oldParameters, ...this.newParameters];
    const names = (list: typeof all) => new Set(list.map(([name]) => name));
    this.redefined = names(
      all.filter(([name]) => this.oldParameters.get(name)?.value !== this.newParameters.get(name)?.value),
    );
    this.secret = names(
      all.filter(([name, { generated }]) => !this.naming.has(name) && (generated || SECRET_NAME.test(name))),
    );
  }

  align(vm: JsonObject): AlignedVm {
    const model = toModel(vm);
    const outsideDevices = this.#baseUses.filter(({ path }) => path[0] === "metadata");
    const early = [this.newParameters, this.oldParameters].flatMap((parameters) => [
      ...defaultsOf(parameters),
    ]);
    const names = new Map([...early, ...recover(outsideDevices, model, this.oldParameters).readings[0]]);
    const live = alignDevices(model, this.base, this.template, names);
    const isMultiLine = (name: string) =>
      !this.identity.has(name) && !this.oldParameters.get(name)?.generated;
    const recovered = recover(this.#baseUses, live, this.oldParameters, isMultiLine);
    const values = this.#bind(recovered);
    // A parameter that is new and has no default may have its value in the VM all the same.
    if (values.after.size < this.newParameters.size) {
      const { readings, unreadable, inPlaceOnly } = recover(this.#templateUses, live, this.newParameters);
      for (const [name, value] of readings[0]) {
        const isCertain =
          readings.every((reading) => reading.get(name) === value) &&
          !unreadable.has(name) &&
          !inPlaceOnly.has(name);
        if (isCertain && !values.after.has(name))
          for (const { after } of [values, ...values.readings]) after.set(name, value);
      }
    }
    return { live, disputed: recovered.disputed, ...values };
  }

  /** The values with which the base makes this VM if its owner chooses nothing but its identity. */
  withDefaults({ before }: AlignedVm): Values {
    const defaults = [...defaultsOf(this.oldParameters)].filter(([name]) => !this.identity.has(name));
    return new Map([...before, ...defaults]);
  }

  /** Whether the base declared this parameter and did not use it, so that only its default is known. */
  assumesDefault(name: string): boolean {
    return this.#newlyUsed.has(name) && this.newParameters.get(name)?.value !== undefined;
  }

  /** The VM's values as one field alone has them, and its other values where that field says nothing. */
  valuesAt(base: Json | undefined, live: Json | undefined, others: VmValues): VmValues {
    const here = recover(parameterUses(base, this.oldParameters), live, this.oldParameters);
    const isHere = (name: string) => here.readings[0].has(name);
    const elsewhere = (...sets: ReadonlySet<string>[]) =>
      sets.flatMap((set) => [...set].filter((name) => !isHere(name)));
    const unreadable = [
      ...[...here.unreadable].filter(isHere),
      ...elsewhere(others.unreadable, others.ambiguous),
    ];
    const inPlaceOnly = [...here.inPlaceOnly, ...elsewhere(others.inPlaceOnly)];
    return this.#bind(
      { ...here, unreadable: new Set(unreadable), inPlaceOnly: new Set(inPlaceOnly) },
      others.before,
    );
  }

  #bind(recovered: Recovered, fallback: Values = new Map()): VmValues {
    const bindOne = (reading: Values) =>
      bind(new Map([...fallback, ...reading]), this.oldParameters, this.newParameters, this.identity);
    const [first, ...others] = recovered.readings;
    return vmValues([bindOne(first), ...others.map(bindOne)], recovered);
  }

  /** The next base: the template, but with the old base's value wherever a change was not taken. */
  nextBase(withheld: readonly { basePath: Path; base: Json | undefined }[], aligned: AlignedVm): TemplateVm {
    const aliases = this.aliases(aligned);
    const key = JSON.stringify([withheld.map(({ basePath, base }) => [basePath, base]), [...aliases]]);
    const cached = this.#nextBases.get(key);
    if (cached) return cached;
    const keep = (model: JsonObject, { basePath, base }: (typeof withheld)[number]) =>
      put(model, basePath, base === undefined ? base : renameReferences(base, aliases));
    const old = [...this.oldParameters].map(
      ([name, parameter]) => [aliases.get(name) ?? name, parameter] as const,
    );
    const vm = fromModel(withheld.reduce(keep, this.template));
    const parameters = Object.fromEntries([...old, ...this.newParameters]);
    const declared = [...this.#declaredOnly, ...this.#newlyUsed];
    const next = { ...toTemplateVm(vm, parameters, declared), hasSiblings: this.#hasSiblings };
    if (this.#nextBases.size < MAX_CACHED_BASES) this.#nextBases.set(key, next);
    return next;
  }

  /**
   * New names for parameters whose old default this VM still has. The next base holds the new defaults under
   * the real names, so a withheld change needs another name to keep referring to the old value.
   */
  aliases({ chosen }: Bindings): Map<string, string> {
    const followed = ([name]: [string, string]) =>
      this.redefined.has(name) &&
      this.newParameters.has(name) &&
      !chosen.has(name) &&
      !this.identity.has(name);
    const old = [...defaultsOf(this.oldParameters)].filter(followed);
    return new Map(old.map(([name, value]) => [name, `${name}_${digest(value).slice(0, 6)}`]));
  }
}

function movesBetween(base: JsonObject, template: JsonObject): Move[] {
  const equivalents: [Path, Path][] = [
    [
      [...DOMAIN, "resources", "requests", "memory"],
      [...DOMAIN, "memory", "guest"],
    ],
  ];
  for (const map of ["labels", "annotations"]) {
    const outer = ["metadata", map];
    const inner = ["spec", "template", "metadata", map];
    for (const key of new Set([outer, inner].flatMap((path) => keysOf(getAt(base, path))))) {
      if (references(key).length === 0 && !LINK_KEYS.includes(key))
        equivalents.push([
          [...outer, key],
          [...inner, key],
        ]);
    }
  }
  const onlyAt = (model: JsonObject, here: Path, there: Path) =>
    getAt(model, here) !== undefined && getAt(model, there) === undefined;
  return equivalents
    .flatMap(([a, b]) => [
      { from: a, to: b },
      { from: b, to: a },
    ])
    .filter(({ from, to }) => onlyAt(base, from, to) && onlyAt(template, to, from));
}
