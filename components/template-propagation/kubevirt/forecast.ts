// What KubeVirt's VM controller does to a running guest when its VM's spec changes. The rules are those of
// pkg/virt-controller/watch/vm/vm.go, pkg/network/vmliveupdate and pkg/liveupdate/memory. What differs between
// clusters is in settings.ts.
import type { JsonObject } from "../../platform/json.ts";
import { sameAt, sameEffect } from "../vm/model/equality.ts";
import { deviceAt, DISKS, DOMAIN, INTERFACES, NETWORKS, shapeOf, SOURCE, SPEC } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { getAt, keysOf, type Path, setAt } from "../vm/model/tree.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import {
  GUEST_MEMORY,
  type Instance,
  isHotpluggable,
  MAX_GUEST,
  MAX_SOCKETS,
  SOCKETS,
  unmetPaths,
} from "./instance.ts";
import type { KubeVirtSettings } from "./settings.ts";
import { isInImplicitDevice } from "./unannounced.ts";

/** How one field reaches the guest. */
export interface Delivery {
  path: Path;
  how:
    | "live"
    /** The guest has this value already, so nothing happens. */
    | "returns"
    /** KubeVirt sets `RestartRequired`. */
    | "staged"
    /** As `staged`, but KubeVirt sets no condition. */
    | "unannounced"
    /** At the next start, which KubeVirt does not ask for. */
    | "nextStart"
    /** KubeVirt begins a live update that only a restart can finish, and may evict the guest to get one. */
    | "stuck";
  /** Why it is not simply as such a field usually is. */
  reason?: string;
  /** What holds one that is `stuck`, unless the guest may be restarted. */
  hold?: Reason;
  /** KubeVirt changes the instance too, although it is `staged`. */
  acts?: boolean;
}

export interface Forecast {
  /** The fields that change, and those that earlier changes left to this one. */
  deliveries: Delivery[];
  /** Whether the VM has `RestartRequired` afterwards. */
  restartRequired: boolean;
  /** Whether it would have, should what is not known about this KubeVirt turn out badly. */
  mayRequireRestart: boolean;
  /** False only if the guest is known to be left as it is. */
  mayAct: boolean;
  /** Updates that are planned as `staged`, and that would be `stuck` should nothing block them after all. */
  mayStick: Delivery[];
}

export interface SpecChange {
  /** The VM's models, with instancetype and preference expanded. */
  before: JsonObject;
  after: JsonObject;
  /** The VM's own model afterwards, as it is stored. */
  own: JsonObject;
  instance: Instance;
  /** Whether the VM awaits a restart already. */
  awaitsRestart: boolean;
  settings: KubeVirtSettings;
}

const CANNOT_MIGRATE = "the VM cannot migrate";
const STAGE = "KubeVirt's vmRolloutStrategy is Stage";
const IN_DOUBT = "a restart may follow, since this KubeVirt's rules are not known";

export function forecast(change: SpecChange): Forecast {
  const { before, after, instance, awaitsRestart, settings } = change;
  const changed = changedPaths(before, after);
  const [unmetBefore = [], unmetAfter = []] = awaitsRestart
    ? [before, after].map((vm) => unmetPaths(instance.model, vm))
    : [];
  const returning = changed.filter((path) => overlaps(unmetBefore, path) && !overlaps(unmetAfter, path));
  // Where an earlier change waits, what counts is the difference from the instance, not from that change.
  const fresh = changed.filter((path) => !overlaps(unmetBefore, path));
  const open = [...fresh, ...unmetAfter.filter((path) => !overlaps(fresh, path))];
  const followsStrategy = (path: Path) => settings.strategy !== "Stage" && isLiveUpdateField(path, change);
  const others = open.filter((path) => !followsStrategy(path)).map((path) => deliver(path, change));
  // If the instance shows no reason for the restart that its VM awaits, no change can be seen to remove it.
  const unexplained = unmetBefore.length === 0 && !instance.memoryHotplugFailed;
  const stillAwaits = awaitsRestart && (unexplained || !settings.clearsRestartRequired);
  const blocked = others.some(({ how }) => how === "staged") || stillAwaits;
  const blocker = awaitsRestart ? "the VM awaits a restart already" : "another change needs one";
  const updates = open
    .filter(followsStrategy)
    .map((path): Delivery => (blocked ? { path, how: "staged", reason: blocker } : liveUpdate(path, change)));
  const restartRequired =
    blocked ||
    updates.some(({ how }) => how === "staged") ||
    (settings.strategy !== "Stage" && instance.memoryHotplugFailed);
  // A value that only the instance has may be a default, or a device plugged in since. Neither blocks anything.
  const surelyBlocked = others.some(({ path, how }) => {
    const isAsked = getAt(after, path) !== undefined;
    return (
      how === "staged" && (awaitsRestart ? isAsked && overlaps(unmetAfter, path) : isAsked || !deviceAt(path))
    );
  });
  const inDoubt = ({ how }: Delivery) => settings.doubt !== undefined && how === "live";
  const deliveries = [...others, ...updates].map((each) =>
    inDoubt(each) ? { ...each, reason: IN_DOUBT } : each,
  );
  const mayBeFreed = blocked && !surelyBlocked ? updates : [];
  return {
    mayStick: mayBeFreed.map(({ path }) => liveUpdate(path, change)).filter(({ how }) => how === "stuck"),
    mayAct:
      (settings.doubt !== undefined && changed.length > 0) ||
      deliveries.some(({ how, acts }) => acts || how === "live" || how === "stuck") ||
      mayBeFreed.length > 0 ||
      (migratesVolumes(after) && open.some((path) => shapeOf(path) === "volumes[].source")),
    deliveries: [...returning.map((path): Delivery => ({ path, how: "returns" })), ...deliveries],
    restartRequired,
    mayRequireRestart: restartRequired || deliveries.some(inDoubt),
  };
}

/** The fields that `LiveUpdate` carries to a guest, and `Stage` does not. */
function isLiveUpdateField(path: Path, { before, after, settings }: SpecChange): boolean {
  const shape = shapeOf(path);
  if (shape === "domain.cpu.sockets") return [before, after].every((vm) => getAt(vm, [...DOMAIN, "cpu"]));
  if (shape === "domain.memory.guest") return getAt(after, path) !== undefined;
  return shape.startsWith("tolerations")
    ? settings.updatesTolerations
    : /^(nodeSelector|affinity)\b/.test(shape);
}

function liveUpdate(path: Path, change: SpecChange): Delivery {
  const shape = shapeOf(path);
  const isSockets = shape === "domain.cpu.sockets";
  const whyNot = isSockets
    ? whyNoCpuHotplug(change)
    : shape === "domain.memory.guest" && whyNoMemoryHotplug(change);
  if (whyNot) return { path, how: "staged", reason: whyNot };
  return { path, ...(isSockets || shape === "domain.memory.guest" ? byMigration(change) : { how: "live" }) };
}

/** A hotplug ends with a migration, which KubeVirt's workload updater starts. */
function byMigration({ instance, settings: { hotplugEndsIn } }: SpecChange): Omit<Delivery, "path"> {
  if (!instance.migratable) return { how: "stuck", reason: CANNOT_MIGRATE, hold: { kind: "cannotMigrate" } };
  if (hotplugEndsIn === "migration") return { how: "live" };
  return hotplugEndsIn
    ? {
        how: "stuck",
        reason: "KubeVirt's workloadUpdateMethods lacks LiveMigrate",
        hold: { kind: "noMigrations", evicts: hotplugEndsIn === "eviction" },
      }
    : { how: "stuck", reason: "KubeVirt's settings cannot be read", hold: { kind: "settingsUnknown" } };
}

function sizeAt(model: JsonObject, path: Path): number {
  return parseQuantity(getAt(model, path)) ?? 0;
}

function architectureOf({ instance }: SpecChange): string {
  return String(getAt(instance.model, [...SPEC, "architecture"]) ?? "amd64");
}

function whyNoCpuHotplug(change: SpecChange): string | undefined {
  const { model } = change.instance;
  const desired = sizeAt(change.after, SOCKETS);
  const limit = sizeAt(model, MAX_SOCKETS);
  if (desired < sizeAt(model, SOCKETS)) return "sockets cannot be unplugged";
  if (architectureOf(change) === "arm64") return "arm64 has no CPU hotplug";
  const hasMultiqueue = getAt(change.after, [...DOMAIN, "devices", "networkInterfaceMultiqueue"]);
  if (hasMultiqueue && !change.settings.plugsSocketsWithMultiqueue)
    return "this KubeVirt has no CPU hotplug with multiqueue";
  if (limit === 0) return "the guest booted with no room for more sockets";
  return desired > limit ? "it is more than the instance's maxSockets" : undefined;
}

function whyNoMemoryHotplug(change: SpecChange): string | undefined {
  const { after, instance } = change;
  const desired = sizeAt(after, GUEST_MEMORY);
  const limit = sizeAt(instance.model, MAX_GUEST);
  const domain = (...path: string[]) => getAt(after, [...DOMAIN, ...path]);
  const atBoot = parseQuantity(instance.memoryAtBoot) ?? 0;
  const [block, blockName] =
    domain("memory", "hugepages", "pageSize") === "1Gi" ? [2 ** 30, "1Gi"] : [2 ** 21, "2Mi"];
  const unsupported =
    domain("cpu", "realtime") ?? domain("cpu", "numa", "guestMappingPassthrough") ?? domain("launchSecurity");
  if (instance.memoryHotplugFailed) return "an earlier memory hotplug failed";
  if (desired < atBoot) return "it is less than the guest booted with";
  if (!instance.migratable) return CANNOT_MIGRATE;
  if (limit === 0 || unsupported || architectureOf(change) !== "amd64" || atBoot < 2 ** 30)
    return "this guest has no memory hotplug";
  if (desired > limit) return "it is more than the instance's maxGuest";
  return desired % block || limit % block ? `a hotplug needs a multiple of ${blockName}` : undefined;
}

/** Any other field. Disks and NICs are hot-plugged under either strategy, and whatever else is staged. */
function deliver(path: Path, change: SpecChange): Delivery {
  const device = deviceAt(path);
  if (isInImplicitDevice(path, change.own)) {
    const has = sameEffect(path, getAt(change.instance.model, path), getAt(change.after, path));
    return { path, how: has ? "returns" : "unannounced" };
  }
  if (device)
    return { path, ...(device.family.name === "nic" ? deliverNic : deliverDisk)(path, device.key, change) };
  const byStrategy = isLiveUpdateField(path, change);
  return { path, how: "staged", ...(byStrategy && { reason: STAGE }) };
}

function migratesVolumes(vm: JsonObject): boolean {
  return getAt(vm, ["spec", "updateVolumesStrategy"]) === "Migration";
}

function deliverDisk(
  path: Path,
  key: string,
  { before, after, settings }: SpecChange,
): Omit<Delivery, "path"> {
  const disk = [...DISKS, key];
  const shape = shapeOf(path);
  const hotplugged = isHotpluggable(after, key) || (isHotpluggable(before, key) && !getAt(after, path));
  const losesDrive = getAt(before, [...disk, "(device)", "cdrom"]) && !getAt(after, disk);
  // A drive goes only at a restart, but its medium is ejected at once.
  if (!hotplugged || (losesDrive && !shape.startsWith("volumes"))) return { how: "staged" };
  // KubeVirt plugs and unplugs whole volumes. It neither changes a disk that stays, nor asks for a restart.
  const plugs =
    /^(volumes|domain\.devices\.disks)\[\]$/.test(shape) ||
    (shape === "volumes[].source" && isHotpluggable(before, key));
  const acts = plugs && settings.plugsVolumes && !migratesVolumes(after);
  if (settings.strategy === "Stage" && !settings.exemptsVolumesFromStage)
    return { how: "staged", reason: STAGE, acts };
  return { how: acts ? "live" : "nextStart" };
}

function deliverNic(path: Path, key: string, change: SpecChange): Omit<Delivery, "path"> {
  const { after, own, instance, settings } = change;
  const shape = shapeOf(path);
  const nic = [...INTERFACES, key];
  const network = [...NETWORKS, key, SOURCE];
  const isAbsent = getAt(after, [...nic, "state"]) === "absent";
  if (!getAt(instance.model, nic)) {
    if (getAt(after, [...network, "pod"])) return { how: "staged" };
    const [binding = ""] = keysOf(getAt(after, [...nic, "(binding)"]));
    if (!["bridge", "sriov"].includes(binding) || isAbsent)
      return { how: settings.plugsNics ? "nextStart" : "staged" };
    const plugged = plugNic(change);
    // KubeVirt plugs in the NIC as the VM lists it, and then finds that it lacks the preferred model.
    const lacksModel = getAt(own, [...nic, "model"]) !== getAt(after, [...nic, "model"]);
    return plugged.how === "live" && lacksModel
      ? { how: "staged", reason: "a hotplug leaves out the preference's model", acts: true }
      : plugged;
  }
  if (shape === "domain.devices.interfaces[].state") return isAbsent ? plugNic(change) : { how: "live" };
  const unnamed = (model: JsonObject) => setAt(getAt(model, network), ["multus", "networkName"], undefined);
  if (shape !== "networks[].source" || !sameAt(network, unnamed(instance.model), unnamed(after)))
    return { how: "staged" };
  return settings.switchesNetworks
    ? byMigration(change)
    : { how: "staged", reason: "this KubeVirt cannot switch a running guest's network" };
}

function plugNic(change: SpecChange): Omit<Delivery, "path"> {
  const { plugsNics, migratesForNics } = change.settings;
  // With the gate HotplugNICs, such a release also patches the instance.
  if (!plugsNics)
    return { how: "staged", reason: "this KubeVirt asks for a restart after a hotplug", acts: true };
  const migration = byMigration(change);
  return migration.how === "stuck" || migratesForNics
    ? migration
    : {
        how: "stuck",
        reason: "KubeVirt migrates for a NIC only from 1.6 on",
        hold: { kind: "noNicMigration" },
      };
}
