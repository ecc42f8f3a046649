// What the changes of one write do to the VM's guest, one by one and together.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { Delivery } from "../kubevirt/forecast.ts";
import { matcherAt } from "../kubevirt/instancetypes/expand.ts";
import type { Change, PlannedChange } from "../vm/change.ts";
import { changedPaths, overlaps } from "../vm/model/changed-paths.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { DISKS, fromModel, pathLabel, shapeOf, SOURCE, toModel, VOLUMES } from "../vm/model/model.ts";
import { getAt, keysOf, type Path } from "../vm/model/tree.ts";
import type { Guest } from "./guest.ts";
import { isFirstBootSource } from "./holds.ts";

export type Effect = Pick<PlannedChange, "effect" | "effectReason">;

export interface Impact {
  /** Whether the write may act on a running guest, or keep KubeVirt from running one. If not, it is inert. */
  mayAct: boolean;
  /** The values that the instance is to show without a restart. */
  live: { path: Path; value: Json | undefined }[];
  /**
   * The restart that the changes call for. `possible` depends on what cannot be read, and `firstBoot` would
   * change nothing in the guest. `urgent` is to end a live update that cannot finish.
   */
  restart: "none" | "firstBoot" | "possible" | "needed" | "urgent";
  /** Whether KubeVirt will not ask for that restart. */
  unannounced?: boolean;
  /** After a return to what the guest runs with: what the Template's other staged changes still call for. */
  remaining?: "none" | "firstBoot" | "needed";
  warnings: string[];
}

export const NO_IMPACT: Impact = { mayAct: false, live: [], restart: "none", warnings: [] };

const LIVE: Effect = { effect: "live" };
export const NEXT_START: Effect = {
  effect: "needs restart",
  effectReason: "it arrives at the next start, and is no reason to restart",
};
const DESCHEDULER = /^descheduler\.alpha\.kubernetes\.io\/(evict|prefer-no-eviction)$/;
const WORST_FIRST: Delivery["how"][] = ["stuck", "staged", "unannounced", "nextStart", "live", "returns"];

/** `merged` is the VM's model with the `applied` changes in it. */
export function assess(
  guest: Guest,
  applied: readonly Change[],
  merged: JsonObject,
): { impact: Impact; effectOf: (change: Change) => Effect | undefined; effectAt: (path: Path) => Effect } {
  const effects = new Map<Change, Effect>();
  const effectOf = (change: Change) => effects.get(change);
  const inSpec = applied.filter(({ path }) => !isOutsideGuest(path));
  for (const change of applied.filter(({ path }) => isOutsideGuest(path)))
    effects.set(change, waitsForStart(change.path) ? NEXT_START : LIVE);
  // These can get a guest evicted, or its staged disks migrated.
  const mayMove = applied.some(({ path }) =>
    path[1] === "template"
      ? DESCHEDULER.test(path.at(-1) ?? "")
      : path[1] === "updateVolumesStrategy" && overlaps(guest.unmet, VOLUMES),
  );
  if (inSpec.length === 0)
    return { impact: { ...NO_IMPACT, mayAct: mayMove }, effectOf, effectAt: () => LIVE };

  const after = guest.expand(merged);
  const { deliveries, mayAct, mayStick, mayRequireRestart, restartRequired } = guest.forecast(merged);
  const isFirstBoot = (path: Path) => isFirstBootData(path, guest.before, after);
  const own: Delivery[] = [];
  const warnings: string[] = [];
  for (const change of inSpec) {
    const matcher = matcherAt(change.path);
    const paths = guest.pathsOf(change, merged);
    const found = deliveries.filter(({ path }) => overlaps(paths, path));
    own.push(...found);
    effects.set(change, worstEffect(found, isFirstBoot));
    if (!matcher || guest.canCompare(matcher, merged)) continue;
    effects.set(change, { effect: "needs restart", effectReason: "or it is live, which cannot be told" });
    warnings.push(`the two ${matcher}s were not compared, since one of them cannot be read`);
  }

  const having = (list: Delivery[], ...hows: Delivery["how"][]) =>
    list.filter(({ how }) => hows.includes(how));
  const staged = having(own, "staged", "unannounced").map(({ path }) => path);
  const unsure = warnings.length > 0 || (mayRequireRestart && !restartRequired);
  const need = restartFor(staged, isFirstBoot);
  const impact: Impact = {
    mayAct: mayMove || mayAct || inSpec.some(({ path }) => path[1] !== "template"),
    live: having(deliveries, "live").map(({ path }) => ({ path, value: getAt(after, path) })),
    restart: having(own, "stuck").length > 0 ? "urgent" : unsure && need !== "needed" ? "possible" : need,
    unannounced: having(own, "stuck", "unannounced").length > 0,
    warnings: [...new Set(warnings)],
  };
  const freed = having(deliveries, "stuck").filter((delivery) => !own.includes(delivery));
  for (const { path, reason } of [...freed, ...mayStick])
    impact.warnings.push(
      `KubeVirt may now take up the staged ${pathLabel(path)}, and might evict the VM for it, since ${reason}`,
    );
  if (having(own, "returns").length > 0) {
    // What an owner has staged is not Shiftyard's to force.
    const { template } = guest;
    const unexpanded = guest.followsRevisions ? toModel(fromModel(merged)) : undefined;
    const fromTemplate = having(deliveries, "staged", "stuck")
      .map(({ path }) => path)
      .filter(
        (path) =>
          sameEffect(path, getAt(template, path), getAt(after, path)) ||
          (unexpanded && getAt(unexpanded, path) === undefined),
      );
    impact.remaining = restartFor(fromTemplate, isFirstBoot);
  }
  const effectAt = (path: Path) =>
    worstEffect(
      deliveries.filter((each) => overlaps([path], each.path)),
      isFirstBoot,
    );
  return { impact, effectOf, effectAt };
}

/** Whether a restart would boot the guest with a value that the Template has withdrawn, but that stays for now. */
export function keepsWithdrawn(guest: Guest, held: readonly Change[], desired: () => JsonObject): boolean {
  if (held.length === 0 || guest.unmet.length === 0) return false;
  const model = desired();
  const changed = changedPaths(guest.before, guest.expand(model));
  const paths = held.flatMap((change) => guest.pathsOf(change, model));
  return paths.some((path) => overlaps(guest.unmet, path) && overlaps(changed, path));
}

function isOutsideGuest(path: Path): boolean {
  return /^(metadata|spec\.template\.metadata|spec\.updateVolumesStrategy)\b/.test(shapeOf(path));
}

// An instance gets its labels and annotations when it starts. KubeVirt keeps only the descheduler's current.
function waitsForStart(path: Path): boolean {
  return path[1] === "template" && !DESCHEDULER.test(path.at(-1) ?? "");
}

function restartFor(staged: Path[], isFirstBoot: (path: Path) => boolean): "none" | "firstBoot" | "needed" {
  return staged.length === 0 ? "none" : staged.every(isFirstBoot) ? "firstBoot" : "needed";
}

function worstEffect(deliveries: Delivery[], isFirstBoot: (path: Path) => boolean): Effect {
  const [worst] = deliveries.toSorted((a, b) => WORST_FIRST.indexOf(a.how) - WORST_FIRST.indexOf(b.how));
  if (!worst || worst.how === "returns")
    return { effect: "live", effectReason: "the guest has this already" };
  if (worst.how === "nextStart") return NEXT_START;
  if (worst.how === "staged" && isFirstBoot(worst.path)) return { effect: "first boot only" };
  const effect = worst.how === "live" ? "live" : "needs restart";
  return { effect, ...(worst.reason && { effectReason: worst.reason }) };
}

/** Cloud-init and Sysprep run once on a disk that persists. On any other, each boot is a first boot. */
function isFirstBootData(path: Path, before: JsonObject, after: JsonObject): boolean {
  if (shapeOf(path) !== "volumes[].source") return false;
  if (![before, after].every((model) => isFirstBootSource(getAt(model, path)))) return false;
  const order = (key: string) =>
    Number(getAt(after, [...DISKS, key, "bootOrder"]) ?? Number.MAX_SAFE_INTEGER);
  const isDrive = (key: string) => getAt(after, [...DISKS, key, "(device)", "cdrom"]) !== undefined;
  const [root] = [...keysOf(getAt(after, DISKS)), ...keysOf(getAt(after, VOLUMES))]
    .filter((key) => !isDrive(key) && !isFirstBootSource(getAt(after, [...VOLUMES, key, SOURCE])))
    .toSorted((a, b) => order(a) - order(b));
  const [kind = ""] = keysOf(getAt(after, [...VOLUMES, root ?? "", SOURCE]));
  return !["containerDisk", "ephemeral"].includes(kind);
}
