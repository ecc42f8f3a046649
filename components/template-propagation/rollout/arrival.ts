// Whether a change has reached a guest. Conditions come late or not at all, so the instance's figures decide.
import type { Json } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { Impact } from "../decide/impact.ts";
import { parseInstance, unmetPaths } from "../kubevirt/instance.ts";
import { overlaps } from "../vm/model/changed-paths.ts";
import { deviceAt, entryName, pathLabel, shapeOf } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { child, getAt, objectsIn, type Path, setAt } from "../vm/model/tree.ts";
import { condition, conditionOf } from "../vm/status.ts";

export type LiveValues = Impact["live"];

/** Whether KubeVirt has copied the values into the instance's spec, which is the first step of a live update. */
export function isInSpec(instance: KubeObject, live: LiveValues): boolean {
  const { model } = parseInstance(instance);
  const desired = live.reduce((result, { path, value }) => setAt(result, path, value), model);
  // An unplugged NIC leaves the spec altogether.
  const unplugged = live.filter(({ value }) => value === "absent").map(({ path }) => path.slice(0, -1));
  return unmetPaths(model, desired).every((path) => overlaps(unplugged, path) && !getAt(model, path));
}

/** What the guest has yet to get of its instance's spec at these paths, if anything. */
export function whatIsUnderWay(instance: KubeObject, paths: readonly Path[]): string | undefined {
  const migration = child(instance.status, "migrationState");
  if (migration && !child(migration, "completed") && !child(migration, "failed")) return "it is migrating";
  const lagging = paths.find((path) => !guestHas(instance, path));
  if (lagging) return `the guest does not show the new ${pathLabel(lagging)}`;
  const pending = ["HotVCPUChange", "HotMemoryChange"].find((type) => condition(instance, type));
  if (pending) return `it still has the condition ${pending}`;
  return conditionOf(instance, "MigrationRequired") && "it still needs a migration";
}

/** Another Multus network comes with a migration, and shows in no figure. */
export function needsMigration(live: LiveValues): boolean {
  return live.some(({ path }) => shapeOf(path) === "networks[].source");
}

export function lastMigration(instance: KubeObject | undefined): Json | undefined {
  return getAt(instance?.status, ["migrationState", "migrationUid"]);
}

function guestHas(instance: KubeObject, path: Path): boolean {
  const { model, sockets, memory } = parseInstance(instance);
  const desired = getAt(model, path);
  const name = entryName(deviceAt(path)?.key ?? "");
  const statusIn = (list: string) =>
    objectsIn(child(instance.status, list)).find((entry) => entry.name === name);
  switch (shapeOf(path)) {
    case "domain.cpu.sockets":
      return sockets === undefined || desired === undefined || sockets === desired;
    case "domain.memory.guest": {
      const requested = getAt(instance.status, ["memory", "guestRequested"]) ?? memory;
      const [has, asked, size] = [memory, requested, desired].map(parseQuantity);
      // A guest need not give back all the memory that is unplugged.
      return has === undefined || size === undefined || (asked === size && has >= size);
    }
    case "volumes[]":
    case "volumes[].source":
      return desired ? statusIn("volumeStatus")?.phase === "Ready" : !statusIn("volumeStatus");
    case "domain.devices.interfaces[]":
      return /domain/.test(String(statusIn("interfaces")?.infoSource));
    case "domain.devices.interfaces[].state":
      if (desired === "absent") return !statusIn("interfaces");
      return (child(statusIn("interfaces"), "linkState") ?? desired ?? "up") === (desired ?? "up");
    default:
      return true;
  }
}
