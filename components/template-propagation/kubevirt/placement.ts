// Which Nodes could run a guest. The labels are those that KubeVirt's pkg/virt-controller/services asks of a Node.
import { getOrMake } from "../../platform/collections.ts";
import { digest, type Json, type JsonObject } from "../../platform/json.ts";
import { type LabelSelector, selects } from "../../platform/kube/label-selector.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { DOMAIN, SPEC } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { child, getAt, keysOf, objectsIn, type Path } from "../vm/model/tree.ts";

/** KubeVirt puts this on each Node that runs its handler. The value says only how that is doing just now. */
export const VM_NODE_LABEL = "kubevirt.io/schedulable";

/** The taints of a Node that is starting, down, being drained or being removed. */
const PASSING_TAINT =
  /^((node|node\.cloudprovider)\.kubernetes\.io\/|(kubevirt|medik8s)\.io\/(drain|remediation)$|karpenter\.sh\/(disrupted|unregistered)$|ToBeDeletedByClusterAutoscaler$)/;

export interface Node {
  name: string;
  labels: Record<string, string>;
  /** Those that keep pods away for good, unlike the ones of a drain or an outage. */
  taints: JsonObject[];
  allocatable: Json | undefined;
}

export function parseNode({ metadata, spec, status }: KubeObject): Node {
  return {
    name: metadata.name,
    labels: { ...metadata.labels, [VM_NODE_LABEL]: "true" },
    taints: objectsIn(child(spec, "taints")).filter(
      ({ key, effect }) => effect !== "PreferNoSchedule" && !PASSING_TAINT.test(String(key)),
    ),
    allocatable: child(status, "allocatable"),
  };
}

/** What a field asks of a Node. `value` is undefined where the VM leaves the field out. */
const NEEDS: [path: Path, isMet: (value: Json | undefined, node: Node) => boolean][] = [
  [[...SPEC, "tolerations"], (list, { taints }) => taints.every((taint) => isTolerated(taint, list))],
  [[...SPEC, "architecture"], (name, { labels }) => !name || (labels["kubernetes.io/arch"] ?? name) === name],
  [
    [...SPEC, "nodeSelector"],
    (map, { labels }) => keysOf(map).every((key) => child(labels, key) === child(map, key)),
  ],
  [[...SPEC, "affinity", "nodeAffinity"], hasAffinityTo],
  [
    [...DOMAIN, "cpu", "model"],
    (model, { labels }) =>
      !model ||
      ["host-model", "host-passthrough"].includes(String(model)) ||
      labels[`cpu-model.node.kubevirt.io/${String(model)}`] === "true",
  ],
  [
    [...DOMAIN, "cpu", "features"],
    (features, { labels }) =>
      entriesOf(features)
        .filter(({ policy }) => !policy || policy === "require")
        .every(({ name }) => labels[`cpu-feature.node.kubevirt.io/${String(name)}`] === "true"),
  ],
  [
    [...DOMAIN, "cpu", "dedicatedCpuPlacement"],
    (wanted, { labels }) => !wanted || (labels["kubevirt.io/cpumanager"] ?? labels.cpumanager) === "true",
  ],
  [
    [...DOMAIN, "memory", "hugepages"],
    (pages, node) => !pages || amountOn(node, `hugepages-${String(child(pages, "pageSize"))}`) > 0,
  ],
  [[...DOMAIN, "devices", "gpus"], hasDevices],
  [[...DOMAIN, "devices", "hostDevices"], hasDevices],
];

/** The fields that decide where a guest can run. */
export const PLACEMENT_FIELDS: readonly Path[] = NEEDS.map(([path]) => path);

/** By list of Nodes, and by what is asked of them. A fleet has few placements, so each is looked for once. */
const answers = new WeakMap<readonly Node[], Map<string, Path[] | undefined>>();

/**
 * If no Node could run this expanded VM, the fields that rule Nodes out. Otherwise undefined. How full the Nodes
 * are does not count.
 */
export function whatNoNodeMeets(model: JsonObject, nodes: readonly Node[]): Path[] | undefined {
  const known = getOrMake(answers, nodes, () => new Map<string, Path[] | undefined>());
  const asked = digest(PLACEMENT_FIELDS.map((path) => getAt(model, path) ?? null));
  if (!known.has(asked)) known.set(asked, searchNodes(model, nodes));
  return known.get(asked);
}

function searchNodes(model: JsonObject, nodes: readonly Node[]): Path[] | undefined {
  const needs = NEEDS.map(([path, isMet]) => ({ path, suits: isMet.bind(undefined, getAt(model, path)) }));
  if (nodes.some((node) => needs.every(({ suits }) => suits(node)))) return undefined;
  const alone = needs.filter(({ suits }) => !nodes.some(suits));
  return (alone.length > 0 ? alone : needs.filter(({ suits }) => !nodes.every(suits))).map(
    ({ path }) => path,
  );
}

function isTolerated(taint: JsonObject, tolerations: Json | undefined): boolean {
  return entriesOf(tolerations).some(
    ({ key, effect, operator, value }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator === "Exists" || (value ?? "") === (taint.value ?? "")),
  );
}

function hasAffinityTo(affinity: Json | undefined, { name, labels }: Node): boolean {
  const required = child(affinity, "requiredDuringSchedulingIgnoredDuringExecution");
  const meets = (expressions: Json | undefined, values: Record<string, string>) =>
    selects({ matchExpressions: objectsIn(expressions) } as unknown as LabelSelector, values);
  return (
    !required ||
    objectsIn(child(required, "nodeSelectorTerms")).some(
      (term) => meets(term.matchExpressions, labels) && meets(term.matchFields, { "metadata.name": name }),
    )
  );
}

/** A device without a `deviceName` comes from a ResourceClaim, which Nodes do not show. */
function hasDevices(devices: Json | undefined, node: Node): boolean {
  const wanted = Map.groupBy(entriesOf(devices), ({ deviceName }) => deviceName);
  return [...wanted].every(([name, all]) => !name || amountOn(node, String(name)) >= all.length);
}

function amountOn({ allocatable }: Node, resource: string): number {
  return parseQuantity(child(allocatable, resource)) ?? 0;
}

function entriesOf(list: Json | undefined): JsonObject[] {
  return objectsIn(Object.values(list ?? {}) as Json[]);
}
