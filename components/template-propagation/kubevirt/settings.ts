// The cluster's own KubeVirt: its release, feature gates and configuration, and all that depends on them.
// docs/reference/rollouts.md has the same table for users.
import type { Json } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { child, getAt } from "../vm/model/tree.ts";

/** The series whose source the table follows. */
const RELEASES = { oldest: "1.3", newest: "1.9" };

interface Installation {
  /** Whether it is this release or a later one. One that is not known counts as the newest. */
  since(release: string): boolean;
  hasRelease: boolean;
  enables(gate: string): boolean;
  disables(gate: string): boolean;
}

/** What KubeVirt does, wherever that differs between releases or with a feature gate. */
const BEHAVIOURS = {
  defaultsToLiveUpdate: (it) => it.since("1.6"),
  offersLiveUpdate: (it) => it.since("1.5") || it.enables("VMLiveUpdateFeatures"),
  offersReferencePolicy: (it) => it.since("1.6") || it.enables("InstancetypeReferencePolicy"),
  updatesTolerations: (it) => it.since("1.4"),
  plugsSocketsWithMultiqueue: (it) => it.since("1.5.2") || (it.since("1.4.1") && !it.since("1.5")),
  /** A NIC that comes or goes sets no `RestartRequired`. */
  plugsNics: (it) => it.since("1.4"),
  /** It starts the migration which that NIC needs. */
  migratesForNics: (it) => it.hasRelease && it.since("1.6"),
  switchesNetworks: (it) => it.since("1.9") || (it.since("1.8") && it.enables("LiveUpdateNADRef")),
  /** A hotpluggable volume in a VM's spec is plugged in, and not only one that `virtctl` adds. */
  plugsVolumes: (it) =>
    it.since("1.6") &&
    !it.enables("HotplugVolumes") &&
    (it.enables("DeclarativeHotplugVolumes") ||
      (it.hasRelease && it.since("1.9") && !it.disables("DeclarativeHotplugVolumes"))),
  /** Such a volume sets no `RestartRequired` under `Stage`. */
  exemptsVolumesFromStage: (it) => it.since("1.6.3"),
  /** `RestartRequired` goes when its cause is reverted, and not only at the restart. */
  clearsRestartRequired: (it) => it.since("1.7.1") || (it.since("1.6.4") && !it.since("1.7")),
} satisfies Record<string, (it: Installation) => boolean>;

export interface KubeVirtSettings extends Record<keyof typeof BEHAVIOURS, boolean> {
  /** Why the table may not hold for this cluster, if so. */
  doubt?: { kind: "unreadable" | "noRelease" } | { kind: "otherRelease"; release: string } | undefined;
  /** Undefined if it cannot be told. */
  strategy: "LiveUpdate" | "Stage" | undefined;
  /** What `workloadUpdateMethods` does to a guest that could migrate, and whose hotplug waits for that. */
  hotplugEndsIn: "migration" | "eviction" | "nothing" | undefined;
  /** Whether instancetypes and preferences are copied into new VMs, and no revision is stored any longer. */
  expandsMatchers: boolean | undefined;
  /** For VMs that name none. */
  evictionStrategy: Json | undefined;
  /** Whether a VM with no memory request or limit requests less than its guest has. */
  overcommitsMemory: boolean;
}

export function settingsOf({ spec, status }: Pick<KubeObject, "spec" | "status">): KubeVirtSettings {
  const configured = (...path: string[]) => getAt(spec, ["configuration", ...path]);
  const lists = (list: Json | undefined, name: string) => [list].flat().includes(name);
  const release = releaseIn(status);
  const installation: Installation = {
    since: (other) => !release || compare(release, other) >= 0,
    hasRelease: release !== undefined,
    enables: (gate) => lists(configured("developerConfiguration", "featureGates"), gate),
    disables: (gate) => lists(configured("developerConfiguration", "disabledFeatureGates"), gate),
  };
  const does = Object.fromEntries(
    Object.entries(BEHAVIOURS).map(([name, holds]) => [name, holds(installation)]),
  ) as Record<keyof typeof BEHAVIOURS, boolean>;
  const strategy =
    configured("vmRolloutStrategy") ?? (release && (does.defaultsToLiveUpdate ? "LiveUpdate" : "Stage"));
  const methods = getAt(spec, ["workloadUpdateStrategy", "workloadUpdateMethods"]);
  const policy = String(configured("instancetype", "referencePolicy"));
  return {
    ...does,
    doubt: doubtAbout(release),
    strategy: !strategy ? undefined : strategy === "LiveUpdate" && does.offersLiveUpdate ? strategy : "Stage",
    hotplugEndsIn: lists(methods, "LiveMigrate")
      ? "migration"
      : lists(methods, "Evict")
        ? "eviction"
        : "nothing",
    expandsMatchers: does.offersReferencePolicy && ["expand", "expandAll"].includes(policy),
    evictionStrategy: configured("evictionStrategy"),
    overcommitsMemory: Number(configured("developerConfiguration", "memoryOvercommit")) > 100,
  };
}

/** For a cluster whose KubeVirt object cannot be read. */
export const UNKNOWN_SETTINGS: KubeVirtSettings = {
  ...settingsOf({}),
  doubt: { kind: "unreadable" },
  hotplugEndsIn: undefined,
  expandsMatchers: undefined,
};

/** What the plan says of a doubt. */
export function doubtNotes({ doubt }: KubeVirtSettings): string[] {
  if (!doubt) return [];
  const caution =
    "So every change to a running VM's spec goes through the canary, and a restart may follow a live one.";
  if (doubt.kind === "otherRelease")
    return [
      `This cluster has KubeVirt ${doubt.release}, and Shiftyard knows the rules of ${RELEASES.oldest} to ${RELEASES.newest}. ${caution}`,
    ];
  return [
    doubt.kind === "noRelease"
      ? `The KubeVirt object does not say which release this cluster has. ${caution}`
      : `This login may not list kubevirts.kubevirt.io, or there is none. ${caution} Hotplugs and moves to a new revision are held.`,
  ];
}

/**
 * The observed version is the images' tag, so a vendor's build may have a digest there, or its product's version.
 * The operator's is compiled in, and is 0.0.0 if the build did not set it.
 */
function releaseIn(status: Json | undefined): string | undefined {
  const versions = ["observedKubeVirtVersion", "operatorVersion"]
    .flatMap((field) => /^v?(\d+\.\d+\.\d+)/.exec(String(child(status, field)))?.[1] ?? [])
    .filter((version) => version !== "0.0.0");
  return versions.find((version) => compare(version, "1") === 0) ?? versions[0];
}

function doubtAbout(release: string | undefined): KubeVirtSettings["doubt"] {
  if (!release) return { kind: "noRelease" };
  const isKnown = compare(release, RELEASES.oldest) >= 0 && compare(release, RELEASES.newest) <= 0;
  return isKnown ? undefined : { kind: "otherRelease", release };
}

/** Compares as many parts as `other` has, so 1.9.3 equals 1.9. */
function compare(release: string, other: string): number {
  const parts = release.split(".").map(Number);
  return other.split(".").reduce((order, part, index) => order || (parts[index] ?? 0) - Number(part), 0);
}
