// Changes that KubeVirt accepts, and that break a VM together with its other values. The VM is judged as it will be,
// with its instancetype and preference, so it does not matter which source proposes a change, or to which field.
import type { JsonObject } from "../../platform/json.ts";
import { ALLOWS_BRIDGE, migrationBlockers, passedThrough } from "../kubevirt/migration.ts";
import { PLACEMENT_FIELDS, whatNoNodeMeets } from "../kubevirt/placement.ts";
import type { Change } from "../vm/change.ts";
import { overlaps } from "../vm/model/changed-paths.ts";
import { DOMAIN, INTERFACES, pathLabel, SPEC } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { guestMemory } from "../vm/model/sizes.ts";
import { getAt, keysOf, type Path } from "../vm/model/tree.ts";
import type { HoldKind } from "../vm/reasons/hazards.ts";
import { hazardsOf, type Reason } from "../vm/reasons/reasons.ts";
import type { Guest } from "./guest.ts";

/** What is wrong with a VM, and the fields that bring it about. */
interface Trouble {
  reason: Reason;
  fields: readonly Path[];
  /** How bad it is, where that has a measure. */
  size?: number;
}

interface Check {
  /** The fields that could bring it about. Nothing is read from the cluster for a change to any other. */
  reads: readonly Path[];
  find(model: JsonObject, guest: Guest): Trouble | undefined;
  /** For a VM that has the trouble already: the fields that make it worse. */
  worsening(trouble: Trouble, earlier: Trouble): readonly Path[];
}

const EVICTION_STRATEGY = [...SPEC, "evictionStrategy"];
const REQUEST = [...DOMAIN, "resources", "requests", "memory"];
const LIMIT = [...DOMAIN, "resources", "limits", "memory"];

const CHECKS: Check[] = [
  {
    reads: [DOMAIN],
    find: overcommittedPassthrough,
    // The pod's overhead may cover a small shortfall, so the guest may start today.
    worsening: ({ fields, size = 0 }, earlier) => (size > (earlier.size ?? 0) ? fields : []),
  },
  { reads: [SPEC, ALLOWS_BRIDGE], find: blockedDrain, worsening: () => [] },
  {
    reads: PLACEMENT_FIELDS,
    find: noNode,
    // The Node that it waits for may come back, and need not meet anything further.
    worsening: ({ fields }, earlier) => fields.filter((path) => !overlaps(earlier.fields, path)),
  },
];

/**
 * Holds a change that has a part in a trouble which the VM does not have yet, or that makes one worse. `merged` is
 * the VM with every desired change in it.
 */
export function whyHarmful(
  change: Change,
  merged: JsonObject,
  guest: Guest,
  allow: readonly HoldKind[],
): Reason | undefined {
  if (change.path[0] !== "spec") return undefined;
  const paths = guest.pathsOf(change, merged);
  const touches = (fields: readonly Path[]) => paths.some((path) => overlaps(fields, path));
  for (const { find, worsening } of CHECKS.filter(({ reads }) => touches(reads))) {
    const trouble = find(guest.expand(merged), guest);
    if (!trouble || !touches(trouble.fields)) continue;
    const earlier = find(guest.before, guest);
    if (earlier && !touches(worsening(trouble, earlier))) continue;
    const isAllowed = hazardsOf(trouble.reason).some((kind) => allow.includes(kind));
    if (!isAllowed && !guest.returns(change, merged)) return trouble.reason;
  }
  return undefined;
}

/** A device that is passed through pins all of the guest's memory, of which the pod has only what it requests. */
function overcommittedPassthrough(model: JsonObject, guest: Guest): Trouble | undefined {
  const devices = pinningMemory(model);
  if (!devices[0]) return undefined;
  const request = parseQuantity(getAt(model, REQUEST) ?? getAt(model, LIMIT));
  if (request === undefined ? !guest.settings.overcommitsMemory : guestMemory(model) <= request)
    return undefined;
  const known = pinningMemory(guest.before);
  return {
    reason: { kind: "overcommittedPassthrough", device: pathLabel(devices[0]) },
    fields: [
      [...DOMAIN, "memory", "guest"],
      REQUEST,
      LIMIT,
      ...devices.filter((path) => !overlaps(known, path)),
    ],
    size: guestMemory(model) - (request ?? 0),
  };
}

function pinningMemory(model: JsonObject): Path[] {
  const sriov = keysOf(getAt(model, INTERFACES))
    .map((key) => [...INTERFACES, key])
    .filter((nic) => getAt(model, [...nic, "(binding)", "sriov"]));
  return [...passedThrough(model), ...sriov];
}

function blockedDrain(model: JsonObject, guest: Guest): Trouble | undefined {
  // The guest knows better than its spec: a claim may not be shared, and some GPUs do migrate.
  const known = migrationBlockers(guest.before);
  const blockers = migrationBlockers(model).filter((path) => !guest.canMigrate || !overlaps(known, path));
  if (blockers.length === 0 && (guest.canMigrate !== false || known.length > 0)) return undefined;
  if ((getAt(model, EVICTION_STRATEGY) ?? guest.settings.evictionStrategy) !== "LiveMigrate")
    return undefined;
  const added = blockers.filter((path) => !overlaps(known, path));
  return {
    reason: { kind: "blocksDrain", allow: ["blockDrain"] },
    fields: [EVICTION_STRATEGY, ...added, ...(overlaps(added, INTERFACES) ? [ALLOWS_BRIDGE] : [])],
  };
}

function noNode(model: JsonObject, { nodes }: Guest): Trouble | undefined {
  const fields = nodes.length > 0 ? whatNoNodeMeets(model, nodes) : undefined;
  return fields && { reason: { kind: "noNode", allow: ["noNode"], fields: fields.map(pathLabel) }, fields };
}
