// Which sets the config chooses as sources, and what a clone copies from its source.
import { someOf } from "../../platform/text.ts";
import { type SourceRecord, sourceRecordOn } from "./annotations.ts";
import type { Clone } from "./clone.ts";
import {
  CLUSTER_LABEL,
  type MachineSet,
  type MachineTemplate,
  NAMESPACE,
  type Selector,
  SET_LABEL,
} from "../objects.ts";
import { isClone } from "../ownership.ts";

/** Keys by which GitOps tools and Hive claim an object. */
const MANAGER_KEYS =
  /argoproj\.io\/|fluxcd\.io\/|helm\.sh\/|hive\.openshift\.io\/|redhat-cop\.io\/|open-cluster-management\.io\/|^app\.kubernetes\.io\/(instance|managed-by)$/;
/** Keys that kubectl and the autoscalers write, or that mark an object for deletion. */
const BOOKKEEPING_KEYS = /^kubectl\.kubernetes\.io\/|autoscal|delete-machine$/;

/** What shows that another tool keeps the set as it wants it. */
export function otherManagerOf({
  metadata: { labels, annotations, ownerReferences },
}: MachineSet): string | undefined {
  const key = Object.keys({ ...labels, ...annotations }).find((one) => MANAGER_KEYS.test(one));
  const owner = ownerReferences?.[0];
  return key ? `key ${key}` : owner && `owner ${owner.kind} ${owner.name}`;
}

/** The lists in a component's `sources` section. */
export interface SourceLists {
  names: readonly string[];
  exclude: readonly string[];
}

export function isLeftOut(source: string, { names, exclude }: SourceLists): boolean {
  return exclude.includes(source) || (names.length > 0 && !names.includes(source));
}

/** A clone's own name in `names` would leave its source out, and so delete the clone. */
export function misnamedCloneErrors(
  owned: readonly MachineSet[],
  { names, exclude }: SourceLists,
  configPath: string,
): string[] {
  return owned
    .filter(({ metadata }) => [...names, ...exclude].includes(metadata.name))
    .map(
      (set) =>
        `${configPath}.sources: ${set.metadata.name} is a clone. Name its source, ${sourceRecordOn(set).source}.`,
    );
}

/** A name is known if the cluster has that set, or if a clone was made from it before it was deleted. */
export function unknownSourceErrors(
  { names }: SourceLists,
  sets: readonly MachineSet[],
  clones: readonly Clone[],
  configPath: string,
): string[] {
  const known = [...clones.map(({ record }) => record.source), ...sets.map(({ metadata }) => metadata.name)];
  const candidates = sets.filter((set) => !isClone(set)).map(({ metadata }) => metadata.name);
  return names
    .filter((name) => !known.includes(name))
    .map(
      (name) =>
        `${configPath}.sources.names: there is no MachineSet ${name} in ${NAMESPACE}. It has: ${someOf(candidates, 12) || "none"}.`,
    );
}

export function selectorFor(clone: string, template: MachineTemplate): Selector {
  const cluster = template.metadata.labels?.[CLUSTER_LABEL];
  return { matchLabels: { ...(cluster && { [CLUSTER_LABEL]: cluster }), [SET_LABEL]: clone } };
}

export function recordSource(
  source: string,
  { metadata, spec }: MachineTemplate,
  selector: Selector,
): SourceRecord {
  // The image is left out, as the cluster rewrites a source's AMI when it is upgraded.
  const { ami, keyName, ...value } = spec.providerSpec.value;
  const labels = { ...withoutControllerKeys(metadata.labels), ...selector.matchLabels };
  const annotations = withoutControllerKeys(metadata.annotations);
  return {
    source,
    selector,
    template: {
      metadata: { labels, ...(Object.keys(annotations).length > 0 && { annotations }) },
      spec: { ...spec, providerSpec: { value } },
    },
  };
}

function withoutControllerKeys(map: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(
    Object.entries(map).filter(([key]) => !MANAGER_KEYS.test(key) && !BOOKKEEPING_KEYS.test(key)),
  );
}
