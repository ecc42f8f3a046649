// Which clones a stack should have, given the config and the cluster's MachineSets.
import { someOf } from "../platform/text.ts";
import { cloneName } from "./clone.ts";
import { type MachineSet, NAMESPACE } from "./machine-api.ts";
import { type Blueprint, blueprintOn, isOwnedBy, PLAYBOOK_SUFFIX, STACK_ANNOTATION } from "./marks.ts";
import { configuredReplicas, sum } from "./replicas.ts";
import { capture, isClone, isPlaybookClone, objectionTo, reservationAbout, selectorFor } from "./source.ts";
import type { Spec } from "./config/resolve.ts";

export interface Clone {
  name: string;
  blueprint: Blueprint;
  replicas: number;
  /** Whether config gives the count. If not, it is whatever the cluster has. */
  countConfigured: boolean;
  /** Unset until it has been created. */
  live?: MachineSet;
}

export interface Plan {
  clones: Clone[];
  /** Clones that the config gives up. */
  retired: MachineSet[];
  skipped: { name: string; reason: string }[];
  faults: string[];
}

export interface Listing {
  sets: readonly MachineSet[];
  /** The names of those that match `sources.selector`, if there is one. */
  matching?: readonly string[];
}

type Draft = Omit<Clone, "countConfigured">;

export function planClones({ sets, matching }: Listing, spec: Spec, stack: string): Plan {
  const own = sets.filter((set) => isOwnedBy(set, stack));
  // Only the config retires a clone. What a listing holds or lacks never does.
  const retired = own.filter((set) => isLeftOut(blueprintOn(set).source, spec));
  const carried = own.filter((set) => !retired.includes(set)).map((set) => carry(set, blueprintOn(set)));
  const adopted = spec.adopt ? sets.flatMap((set) => adopt(set, spec, matching)) : [];
  const drafts = [...carried, ...adopted].map((draft) => followSource(draft, sets, spec));

  const skipped: Plan["skipped"] = [];
  const faults: string[] = [];
  for (const set of sets) {
    const { name } = set.metadata;
    if (own.includes(set) || drafts.some((draft) => draft.live === set || draft.blueprint.source === name))
      continue;
    const reason = reasonToSkip(set, spec, matching);
    const clone = cloneName(name, spec.suffix);
    const rival = sets.find(({ metadata }) => metadata.name === clone);
    const { template, replicas } = set.spec;
    if (reason && spec.sources.names.includes(name)) {
      faults.push(`rhelWorkers.sources.names: ${name} cannot be cloned: ${reason}.`);
    } else if (reason) {
      skipped.push({ name, reason });
    } else if (rival) {
      faults.push(collision(rival, name, spec));
    } else if (template) {
      drafts.push({
        name: clone,
        blueprint: capture(name, template, selectorFor(clone, template)),
        replicas,
      });
    }
  }

  const clones = withCounts(drafts, spec).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  faults.push(...misnamedClones(own, spec), ...unknownSources(spec, sets, clones));
  if (faults.length === 0) faults.push(...inconsistencies(clones, retired, spec));
  return { clones, retired, skipped, faults };
}

export function regionOf({ blueprint }: Pick<Clone, "blueprint">): string | undefined {
  return blueprint.template.spec.providerSpec.value.placement?.region;
}

/** Whether `up` will start instances for this clone. */
export function grows({ replicas, live }: Clone): boolean {
  return replicas > (live?.spec.replicas ?? 0);
}

function isLeftOut(source: string, { sources: { names, exclude } }: Spec): boolean {
  return exclude.includes(source) || (names.length > 0 && !names.includes(source));
}

function carry(live: MachineSet, blueprint: Blueprint): Draft {
  return { name: live.metadata.name, blueprint, replicas: live.spec.replicas, live };
}

function adopt(set: MachineSet, spec: Spec, matching: Listing["matching"]): Draft[] {
  const { name } = set.metadata;
  const { template, selector } = set.spec;
  const source = name.slice(0, -PLAYBOOK_SUFFIX.length);
  const chosen =
    !isLeftOut(source, spec) && (!matching || matching.includes(name) || matching.includes(source));
  if (!isPlaybookClone(set) || !chosen || !template || objectionTo(set, spec)) return [];
  return [carry(set, capture(source, template, selector))];
}

/** While the source is there, its template is followed. Its count never is. */
function followSource(draft: Draft, sets: Listing["sets"], spec: Spec): Draft {
  const { source, selector } = draft.blueprint;
  const set = sets.find(({ metadata }) => metadata.name === source);
  if (!set?.spec.template || objectionTo(set, spec)) return draft;
  return { ...draft, blueprint: capture(source, set.spec.template, selector) };
}

function reasonToSkip(set: MachineSet, spec: Spec, matching: Listing["matching"]): string | undefined {
  const { name } = set.metadata;
  if (isPlaybookClone(set) && !spec.adopt) return "the playbook made it; rhelWorkers.adopt takes it over";
  if (isClone(set)) return "it is a clone itself";
  if (isLeftOut(name, spec) || matching?.includes(name) === false) return "rhelWorkers.sources leaves it out";
  const askedFor = matching !== undefined || spec.sources.names.includes(name);
  return objectionTo(set, spec) ?? (askedFor ? undefined : reservationAbout(set));
}

function collision(rival: MachineSet, source: string, spec: Spec): string {
  const stack = rival.metadata.annotations?.[STACK_ANNOTATION];
  const start = `MachineSet ${rival.metadata.name} exists and is not this stack's`;
  if (isPlaybookClone(rival) && !spec.adopt) {
    return `${start}. If the playbook made it, set rhelWorkers.adopt to true to take it over with its hosts.`;
  }
  return `${start}${stack ? `: it belongs to ${stack}` : ""}. Set rhelWorkers.suffix, or leave ${source} out of rhelWorkers.sources.`;
}

function withCounts(drafts: readonly Draft[], spec: Spec): Clone[] {
  const placed = drafts.map(({ blueprint: { source, template } }) => ({
    source,
    zone: template.spec.providerSpec.value.placement?.availabilityZone ?? source,
  }));
  const counts = configuredReplicas(placed, spec.replicas);
  return drafts.map((draft) => {
    const configured = counts.get(draft.blueprint.source);
    return { ...draft, replicas: configured ?? draft.replicas, countConfigured: configured !== undefined };
  });
}

// A clone's own name in `names` would leave its source out, and so delete it.
function misnamedClones(own: Listing["sets"], { sources: { names, exclude } }: Spec): string[] {
  return own
    .filter(({ metadata }) => [...names, ...exclude].includes(metadata.name))
    .map(
      (set) =>
        `rhelWorkers.sources: ${set.metadata.name} is a clone. Name its source, ${blueprintOn(set).source}.`,
    );
}

function unknownSources(
  { sources, replicas }: Spec,
  sets: Listing["sets"],
  clones: readonly Clone[],
): string[] {
  const cloned = clones.map(({ blueprint }) => blueprint.source);
  const listed = sets.filter((set) => !isClone(set)).map(({ metadata }) => metadata.name);
  const exists = (name: string) =>
    cloned.includes(name) || sets.some(({ metadata }) => metadata.name === name);
  return [
    ...sources.names
      .filter((name) => !exists(name))
      .map(
        (name) =>
          `rhelWorkers.sources.names: there is no MachineSet ${name} in ${NAMESPACE}. It has: ${someOf(listed, 12) || "none"}.`,
      ),
    ...Object.keys(replicas.bySource)
      .filter((name) => !cloned.includes(name))
      .map(
        (name) =>
          `rhelWorkers.replicas.bySource: ${name} is not the source of a clone. Use one of: ${someOf(cloned, 12) || "none"}.`,
      ),
  ];
}

function inconsistencies(
  clones: readonly Clone[],
  retired: Plan["retired"],
  { replicas: { total } }: Spec,
): string[] {
  const regions = [...new Set(clones.flatMap((clone) => regionOf(clone) ?? []))];
  const planned = sum(clones.map(({ replicas }) => replicas));
  if (clones.length === 0) {
    const fix =
      retired.length > 0
        ? "To remove every clone, run `pulumi destroy`."
        : "Check the cluster, or choose sets with names or selector.";
    return [`rhelWorkers.sources: there is no MachineSet to clone in ${NAMESPACE}. ${fix}`];
  }
  if (regions.length > 1) {
    return [
      `rhelWorkers.sources: the sets are in ${regions.join(" and ")}, and an AMI is in one region. Choose those of one.`,
    ];
  }
  if (total !== undefined && planned !== total) {
    return [
      `rhelWorkers.replicas.total: ${total} cannot be met, as bySource adds up to ${planned}. Change one of them.`,
    ];
  }
  return [];
}
