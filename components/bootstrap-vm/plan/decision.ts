// Whether to build, keep or remove the VM. Pure: current-state.ts does the reading.
import { DISK_GONE } from "../../libvirt/domains/read-vm.ts";
import { Finding } from "../../platform/findings.ts";
import type { Installation } from "./installation.ts";
import type { BuildSettings } from "../../libvirt/domains/vm-definition.ts";

/** One attempt at installing one cluster. */
export type InstallAttempt = Pick<BuildSettings, "ignition" | "generation">;

/** What the stack remembers of the installation. A stored format. */
export interface Progress {
  /** The attempt that was seen to complete. */
  completed?: InstallAttempt | undefined;
  /** The instance id of a VM that may be another stack's: it is older than this state, and differs from the config. */
  stranger?: string | undefined;
  /** The SHA-256 of the Ignition file whose VM was last retired. */
  retiredIgnition?: string | undefined;
}

export interface ObservedProgress extends Progress {
  /** Without a VM only the cluster can be asked, and it does not know which generation built it. */
  hasVm: boolean;
}

export interface DecisionInput {
  retired: boolean;
  force: boolean;
  /** Its `ignition` is unset while the file is absent. */
  wanted: InstallAttempt;
  vm: { name: string; instance: string; attempt: InstallAttempt } | undefined;
  /** Why that VM cannot be kept as it is. */
  rebuildReasons: readonly string[];
  installation: Installation;
  progress: Progress;
}

export interface Decision {
  action: "build" | "keep" | "none";
  /** Whether the installation is complete. Always false for a VM that is about to be built. */
  complete: boolean;
  findings: Finding[];
}

export function foldProgress(kept: Progress | undefined, seen: ObservedProgress): Progress {
  const isNewCompletion =
    seen.completed && (seen.hasVm || !kept?.completed || seen.completed.ignition !== kept.completed.ignition);
  return {
    completed: isNewCompletion ? seen.completed : kept?.completed,
    stranger: !kept || kept.stranger === seen.stranger ? seen.stranger : undefined,
    retiredIgnition: seen.retiredIgnition ?? kept?.retiredIgnition,
  };
}

export function decide(input: DecisionInput): Decision {
  const { retired, wanted, vm, rebuildReasons, installation, progress } = input;
  const { ignition, generation } = vm?.attempt ?? wanted;
  const { completed } = progress;
  const remembered =
    completed?.generation === generation && (completed.ignition === ignition || (!vm && !ignition));
  // A VM that was rebuilt since may serve new masters, so what the cluster says now comes first.
  const complete = remembered && !(vm && installation.phase === "joined");
  const decision = (action: Decision["action"], ...findings: Finding[]) => ({
    action,
    complete: complete && action !== "build",
    findings,
  });

  if (!vm) {
    if (retired) return decision("none", ...checkUnusedIgnition(input));
    if (complete) {
      return decision(
        "none",
        Finding.note(
          "The installation is complete and its bootstrap VM is gone, so none is built. Set retired: true, or change generation to build one anyway.",
        ),
      );
    }
    return decision(
      "build",
      ...(installation.phase === "joined" ? checkSafeToRemove(input, "build a second bootstrap VM") : []),
    );
  }
  if (vm.instance === progress.stranger && (retired || !input.force)) {
    return decision(
      "keep",
      Finding.error(
        `bootstrapVm: ${vm.name} was built by a stack of the same name, but not from this state. To take it over, run \`pulumi up\` with the config and Ignition file that built it. To build another in its place, set force: true.`,
      ),
    );
  }
  if (retired) {
    const risks = complete ? [] : checkSafeToRemove(input, `retire ${vm.name}`);
    return decision("none", ...checkUnusedIgnition(input), ...risks);
  }
  if (complete && rebuildReasons.includes(DISK_GONE)) {
    return decision(
      "none",
      Finding.note(
        `The installation is complete and ${vm.name} has lost its disk, so it is removed. Set retired: true.`,
      ),
    );
  }
  if (rebuildReasons.length > 0) {
    const why = rebuildReasons.join(", ");
    const notice = Finding.warning(`${vm.name} is rebuilt with a new disk: ${why}.`);
    const findings = complete ? [] : checkSafeToRemove(input, `rebuild ${vm.name} (${why})`);
    return decision(
      "build",
      ...(findings.some(({ level }) => level === "error") ? [] : [notice]),
      ...findings,
    );
  }
  return complete
    ? decision(
        "keep",
        Finding.note(
          `The installation is complete. Take ${vm.name} out of the load balancer, and set retired: true.`,
        ),
      )
    : decision("keep");
}

/** Someone who starts the next installation has often left `retired` set from the last. */
function checkUnusedIgnition({ wanted: { ignition }, vm, progress }: DecisionInput): Finding[] {
  const used = [vm?.attempt.ignition, progress.retiredIgnition, progress.completed?.ignition].filter(Boolean);
  if (!ignition || used.length === 0 || used.includes(ignition)) return [];
  return [
    Finding.warning(
      "bootstrapVm.ignitionFile is new, but retired is true, so no VM is built from it. To install another cluster, set retired: false.",
    ),
  ];
}

/** Once masters have joined, the VM holds an etcd member, without which the cluster may lose its quorum. */
export function checkSafeToRemove(
  { installation, force }: Pick<DecisionInput, "installation" | "force">,
  operation: string,
): Finding[] {
  if (installation.phase !== "joined" && installation.phase !== "unknown") return [];
  const joined = installation.phase === "joined";
  const risk = joined
    ? `masters have joined, and ${installation.why}`
    : `cannot tell whether masters depend on it, as ${installation.why}`;
  if (force)
    return [
      Finding.warning(`force: true, so Shiftyard will ${operation}, although ${joined ? "" : "it "}${risk}.`),
    ];
  const advice = joined
    ? "Wait for `openshift-install wait-for bootstrap-complete`, or"
    : "If you know that none do,";
  return [
    Finding.error(`bootstrapVm: will not ${operation}: ${risk}. ${advice} set bootstrapVm.force: true.`),
  ];
}
