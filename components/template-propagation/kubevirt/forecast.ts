// What KubeVirt's VM controller does to a running guest when its VM's spec changes. The rules are those of
// pkg/virt-controller/watch/vm/vm.go, pkg/network/vmliveupdate and pkg/liveupdate/memory in KubeVirt 1.9.
import type { JsonObject } from "../../platform/json.ts";
import { sameAt } from "../vm/model/equality.ts";
import { deviceAt, DISKS, DOMAIN, INTERFACES, NETWORKS, shapeOf, SOURCE, SPEC } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { getAt, keysOf, type Path, setAt } from "../vm/model/tree.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import {
  GUEST_MEMORY,
  type Instance,
  isHotpluggable,
  MAX_GUEST,
  MAX_SOCKETS,
  SOCKETS,
  unmetPaths,
} from "./instance.ts";

/** What the KubeVirt object says. */
export interface KubeVirtSettings {
  /** Undefined if it cannot be read. */
  strategy: "LiveUpdate" | "Stage" | undefined;
  /** Whether a hotpluggable volume in a VM's spec is plugged in, and not only one that `virtctl` adds. */
  hotplugsVolumes: boolean;
}

/** How one field reaches the guest. */
export interface Delivery {
  path: Path;
  how:
    | "live"
    /** The guest has this value already, so nothing happens. */
    | "returns"
    /** KubeVirt sets `RestartRequired`. */
    | "staged"
    /** At the next start, which KubeVirt does not ask for. */
    | "nextStart"
    /** KubeVirt begins a live update that only a restart can finish, and may evict the guest to get one. */
    | "stuck";
  /** Why it is not simply as such a field usually is. */
  reason?: string;
}

export interface Forecast {
  /** The fields that change, and those that earlier changes left to this one. */
  deliveries: Delivery[];
  /** Whether the VM has `RestartRequired` afterwards. */
  restartRequired: boolean;
  /** Whether it would have, should the unknown strategy be `Stage`. */
  mayRequireRestart: boolean;
  /** False only if the guest is known to be left as it is. */
  mayAct: boolean;
}

export interface SpecChange {
  /** The VM's models, with instancetype and preference expanded. */
  before: JsonObject;
  after: JsonObject;
  instance: Instance;
  /** Whether the VM awaits a restart already. */
  awaitsRestart: boolean;
  settings: KubeVirtSettings;
}

const CANNOT_MIGRATE = "the VM cannot migrate";
const UNKNOWN_STRATEGY = "a restart may follow, since KubeVirt's vmRolloutStrategy cannot be read";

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
  const unexplained = awaitsRestart && unmetBefore.length === 0 && !instance.memoryHotplugFailed;
  const blocked = others.some(({ how }) => how === "staged") || unexplained;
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
  return {
    mayAct:
      [...others, ...updates].some(({ how }) => how === "live" || how === "stuck") ||
      (blocked && !surelyBlocked && updates.length > 0) ||
      (migratesVolumes(after) && open.some((path) => shapeOf(path) === "volumes[].source")),
    deliveries: [...returning.map((path): Delivery => ({ path, how: "returns" })), ...others, ...updates],
    restartRequired,
    mayRequireRestart: restartRequired || (!settings.strategy && updates.length > 0),
  };
}

/** The fields that `LiveUpdate` carries to a guest, and `Stage` does not. */
function isLiveUpdateField(path: Path, { before, after }: SpecChange): boolean {
  const shape = shapeOf(path);
  if (shape === "domain.cpu.sockets") return [before, after].every((vm) => getAt(vm, [...DOMAIN, "cpu"]));
  if (shape === "domain.memory.guest") return getAt(after, path) !== undefined;
  return /^(nodeSelector|affinity|tolerations)\b/.test(shape);
}

function liveUpdate(path: Path, change: SpecChange): Delivery {
  const shape = shapeOf(path);
  const isSockets = shape === "domain.cpu.sockets";
  const whyNot = isSockets
    ? whyNoCpuHotplug(change)
    : shape === "domain.memory.guest" && whyNoMemoryHotplug(change);
  if (whyNot) return { path, how: "staged", reason: whyNot };
  if (isSockets && !change.instance.migratable) return { path, how: "stuck", reason: CANNOT_MIGRATE };
  return { path, how: "live", ...(!change.settings.strategy && { reason: UNKNOWN_STRATEGY }) };
}

function sizeAt(model: JsonObject, path: Path): number {
  return parseQuantity(getAt(model, path)) ?? 0;
}

function architectureOf({ instance }: SpecChange): string {
  return String(getAt(instance.model, [...SPEC, "architecture"]) ?? "amd64");
}

function whyNoCpuHotplug(change: SpecChange): string | undefined {
  const { model } = change.instance;
  const [desired, limit] = [sizeAt(change.after, SOCKETS), sizeAt(model, MAX_SOCKETS)];
  if (desired < sizeAt(model, SOCKETS)) return "sockets cannot be unplugged";
  if (architectureOf(change) === "arm64") return "arm64 has no CPU hotplug";
  if (limit === 0) return "the guest booted with no room for more sockets";
  return desired > limit ? "it is more than the instance's maxSockets" : undefined;
}

function whyNoMemoryHotplug(change: SpecChange): string | undefined {
  const { after, instance } = change;
  const [desired, limit] = [sizeAt(after, GUEST_MEMORY), sizeAt(instance.model, MAX_GUEST)];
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
  if (device)
    return { path, ...(device.family.name === "nic" ? deliverNic : deliverDisk)(path, device.key, change) };
  const byStrategy = isLiveUpdateField(path, change);
  return { path, how: "staged", ...(byStrategy && { reason: "KubeVirt's vmRolloutStrategy is Stage" }) };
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
  return plugs && settings.hotplugsVolumes && !migratesVolumes(after)
    ? { how: "live" }
    : { how: "nextStart" };
}

function deliverNic(path: Path, key: string, change: SpecChange): Omit<Delivery, "path"> {
  const { after, instance } = change;
  const shape = shapeOf(path);
  const [nic, network] = [
    [...INTERFACES, key],
    [...NETWORKS, key, SOURCE],
  ];
  const byMigration: Omit<Delivery, "path"> = instance.migratable
    ? { how: "live" }
    : { how: "stuck", reason: CANNOT_MIGRATE };
  const isAbsent = getAt(after, [...nic, "state"]) === "absent";
  if (!getAt(instance.model, nic)) {
    if (getAt(after, [...network, "pod"])) return { how: "staged" };
    const [binding = ""] = keysOf(getAt(after, [...nic, "(binding)"]));
    return ["bridge", "sriov"].includes(binding) && !isAbsent ? byMigration : { how: "nextStart" };
  }
  if (shape === "domain.devices.interfaces[].state") return isAbsent ? byMigration : { how: "live" };
  const unnamed = (model: JsonObject) => setAt(getAt(model, network), ["multus", "networkName"], undefined);
  if (shape !== "networks[].source" || !sameAt(network, unnamed(instance.model), unnamed(after)))
    return { how: "staged" };
  return instance.migratable ? { how: "live" } : { how: "staged", reason: CANNOT_MIGRATE };
}
