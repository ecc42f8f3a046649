// Which clones a stack should have, given the config and the cluster's MachineSets.
import { type SourceRecord, sourceRecordOn } from "../../machine-api/clones/annotations.ts";
import { type Clone, cloneName, type ClonePlan, regionOf } from "../../machine-api/clones/clone.ts";
import { removedNodes } from "../../machine-api/guard/shrink.ts";
import { type MachineSet, NAMESPACE, zoneOf } from "../../machine-api/objects.ts";
import {
  isClone,
  isOwnedBy,
  isPlaybookClone,
  OWNER_ANNOTATION,
  OWNER_LABEL,
  PLAYBOOK_SUFFIX,
} from "../../machine-api/ownership.ts";
import { configuredReplicas, countErrors } from "../../machine-api/clones/replicas.ts";
import {
  isLeftOut,
  misnamedCloneErrors,
  recordSource,
  selectorFor,
  unknownSourceErrors,
} from "../../machine-api/clones/sources.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import { whyNotDefaultSource, whyNotRhelSource } from "./eligibility.ts";
import { knownImage } from "./image.ts";

export interface Plan extends ClonePlan {
  owner: string;
  skipped: { name: string; reason: string }[];
  /** Why the plan cannot be carried out. `checkPlan` reports them, together with its own findings. */
  errors: string[];
}

type SetList = Pick<CurrentState, "owner" | "sets" | "matching" | "machines" | "version">;

/** A clone before the config's count, type and image are applied. */
type Draft = Pick<Clone, "name" | "record" | "replicas" | "live">;

export function makePlan(spec: Spec, current: SetList): Plan {
  const { owner, sets, matching } = current;
  const own = sets.filter((set) => isOwnedBy(set, owner));
  // Only the config retires a clone. A source that is deleted, or no longer matches the selector, never does.
  const retired = own.filter((set) => isLeftOut(recordOn(set).source, spec.sources));
  const existing = own
    .filter((set) => !retired.includes(set))
    .map((set) => existingClone(set, recordOn(set)));
  const adopted = spec.adopt ? sets.flatMap((set) => adopt(set, spec, matching)) : [];
  const drafts = [...existing, ...adopted].map((draft) => followSource(draft, sets, spec));

  const skipped: Plan["skipped"] = [];
  const errors: string[] = [];
  for (const set of sets) {
    const { name } = set.metadata;
    if (own.includes(set) || drafts.some((draft) => draft.live === set || draft.record.source === name))
      continue;
    const reason = whySkipped(set, spec, matching);
    const clone = cloneName(name, spec.suffix);
    const sameName = sets.find(({ metadata }) => metadata.name === clone);
    const { template, replicas } = set.spec;
    if (reason && spec.sources.names.includes(name)) {
      errors.push(`rhelWorkers.sources.names: ${name} cannot be cloned: ${reason}.`);
    } else if (reason) {
      skipped.push({ name, reason });
    } else if (sameName) {
      errors.push(nameConflictError(sameName, name, spec));
    } else if (template) {
      drafts.push({
        name: clone,
        record: recordSource(name, template, selectorFor(clone, template)),
        replicas,
      });
    }
  }

  const clones = withConfig(drafts, spec).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  errors.push(
    ...misnamedCloneErrors(own, spec.sources, CONFIG_PATH),
    ...unknownSourceErrors(spec.sources, sets, clones, CONFIG_PATH),
    ...countErrors(clones, spec.replicas, `${CONFIG_PATH}.replicas`),
  );
  if (errors.length === 0) errors.push(...inconsistencies(clones, retired));
  return { owner, clones, retired, removedNodes: removedNodes(clones, retired, current), skipped, errors };
}

function recordOn(clone: MachineSet): SourceRecord {
  const { name } = clone.metadata;
  // Adopting a clone again rebuilds its record, but `adopt` takes only sets that are named as the playbook's are.
  const fix = `Run \`oc label -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${OWNER_LABEL}-\`, set rhelWorkers.adopt to true, and run \`pulumi up --refresh\`.`;
  return sourceRecordOn(clone, name.endsWith(PLAYBOOK_SUFFIX) ? fix : undefined);
}

function existingClone(live: MachineSet, record: SourceRecord): Draft {
  return { name: live.metadata.name, record, replicas: live.spec.replicas, live };
}

function adopt(set: MachineSet, spec: Spec, matching: SetList["matching"]): Draft[] {
  const { name } = set.metadata;
  const { template, selector } = set.spec;
  const source = name.slice(0, -PLAYBOOK_SUFFIX.length);
  const chosen =
    !isLeftOut(source, spec.sources) && (!matching || matching.includes(name) || matching.includes(source));
  if (!isPlaybookClone(set) || !chosen || !template || whyNotRhelSource(set, spec)) return [];
  return [existingClone(set, recordSource(source, template, selector))];
}

/** A clone follows its source's Machine template for as long as the source exists, but never its count. */
function followSource(draft: Draft, sets: SetList["sets"], spec: Spec): Draft {
  const { source, selector } = draft.record;
  const set = sets.find(({ metadata }) => metadata.name === source);
  if (!set?.spec.template || whyNotRhelSource(set, spec)) return draft;
  return { ...draft, record: recordSource(source, set.spec.template, selector) };
}

function whySkipped(set: MachineSet, spec: Spec, matching: SetList["matching"]): string | undefined {
  const { name } = set.metadata;
  if (isPlaybookClone(set) && !spec.adopt) return "the playbook made it; rhelWorkers.adopt takes it over";
  if (isClone(set)) return "it is a clone itself";
  if (isLeftOut(name, spec.sources) || matching?.includes(name) === false)
    return "rhelWorkers.sources leaves it out";
  const askedFor = matching !== undefined || spec.sources.names.includes(name);
  return whyNotRhelSource(set, spec) ?? (askedFor ? undefined : whyNotDefaultSource(set));
}

function nameConflictError(sameName: MachineSet, source: string, spec: Spec): string {
  const owner = sameName.metadata.annotations?.[OWNER_ANNOTATION];
  const start = `MachineSet ${sameName.metadata.name} exists and is not this stack's`;
  if (isPlaybookClone(sameName) && !spec.adopt) {
    return `${start}. If the playbook made it, set rhelWorkers.adopt to true to take it over with its hosts.`;
  }
  return `${start}${owner ? `: it belongs to ${owner}` : ""}. Set rhelWorkers.suffix, or leave ${source} out of rhelWorkers.sources.`;
}

function withConfig(drafts: readonly Draft[], spec: Spec): Clone[] {
  const placed = drafts.map(({ record }) => ({
    source: record.source,
    zone: zoneOf(record) || record.source,
  }));
  const counts = configuredReplicas(placed, spec.replicas);
  const amiId = knownImage(spec, drafts)?.id;
  return drafts.map((draft) => {
    const configured = counts.get(draft.record.source);
    return {
      ...draft,
      replicas: configured ?? draft.replicas,
      countConfigured: configured !== undefined,
      instanceType: spec.instanceType ?? draft.record.template.spec.providerSpec.value.instanceType,
      amiId,
    };
  });
}

function inconsistencies(clones: readonly Clone[], retired: Plan["retired"]): string[] {
  const regions = [...new Set(clones.flatMap((clone) => regionOf(clone) ?? []))];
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
  return [];
}
