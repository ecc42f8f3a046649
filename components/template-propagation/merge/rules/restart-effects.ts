// When a change reaches a running guest, as KubeVirt's LiveUpdate strategy has it.
import type { JsonObject } from "../../../platform/json.ts";
import type { Difference } from "../differences.ts";
import { isFirstBootSource } from "./holds.ts";
import { DISKS, DOMAIN, shapeOf, SOURCE, SPEC, VOLUMES } from "../model/model.ts";
import { parseQuantity } from "../model/quantity.ts";
import { getAt, keysOf } from "../model/tree.ts";

export type Effect = "live" | "needs restart" | "first boot only";

export function effectOf(difference: Difference, live: JsonObject, migratable: boolean): Effect {
  const { path, live: has, wanted } = difference;
  const shape = shapeOf(path);
  if (/^(metadata|spec\.template\.metadata|spec\.updateVolumesStrategy)\b/.test(shape)) return "live";
  if (/^(nodeSelector|affinity|tolerations)\b/.test(shape)) return "live";
  if (shape === "volumes[].source" && [has, wanted].every(isFirstBootSource))
    return rootPersists(live) ? "first boot only" : "needs restart";
  if (difference.movedFrom) return "needs restart";
  const grows = (...limit: string[]) => {
    const [before = NaN, after = NaN] = [has, wanted].map(parseQuantity);
    // KubeVirt leaves room to grow fourfold, unless the VM sets a limit.
    return (
      migratable &&
      after > before &&
      after <= (parseQuantity(getAt(live, [...DOMAIN, ...limit])) ?? before * 4)
    );
  };
  const onArm = getAt(live, [...SPEC, "architecture"]) === "arm64";
  if (shape === "domain.cpu.sockets" && !onArm && grows("cpu", "maxSockets")) return "live";
  if (shape === "domain.memory.guest" && grows("memory", "maxGuest")) return "live";
  return "needs restart";
}

/** On a root disk that does not persist, every boot is a first boot. */
function rootPersists(live: JsonObject): boolean {
  const source = (key: string) => getAt(live, [...VOLUMES, key, SOURCE]);
  const order = (key: string) => Number(getAt(live, [...DISKS, key, "bootOrder"]) ?? Number.MAX_SAFE_INTEGER);
  const [root = ""] = [...keysOf(getAt(live, DISKS)), ...keysOf(getAt(live, VOLUMES))]
    .filter((key) => !getAt(live, [...DISKS, key, "(device)", "cdrom"]) && !isFirstBootSource(source(key)))
    .sort((a, b) => order(a) - order(b));
  return !keysOf(source(root)).some((kind) => kind === "containerDisk" || kind === "ephemeral");
}

/** Whether writing a change acts on a running guest at once, for instance by starting a migration. */
export function updatesLive({ path }: Difference, effect: Effect): boolean {
  // NICs are hot-plugged where the cluster allows it.
  const isNic = shapeOf(path) === "networks[]";
  return isNic || (effect === "live" && !path.includes("metadata"));
}
