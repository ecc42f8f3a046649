// Whether to build, keep or remove the VM. Pure: plan.ts gathers the facts.
import { Finding } from "../platform/findings.ts";
import type { Installation } from "./installation.ts";
import type { Build } from "./machine.ts";

/** One attempt at installing one cluster. */
export type Attempt = Pick<Build, "ignition" | "generation">;

/** What the stack remembers of the installation. A stored format. */
export interface Progress {
  /** The attempt that was seen to complete. */
  completed?: Attempt | undefined;
  /** A VM that was there before this state was, and that the config does not describe. */
  stranger?: string | undefined;
}

export interface Sighting extends Progress {
  /** False if only the cluster could be asked, which does not know the generation that built it. */
  hasVm: boolean;
}

export interface Situation {
  retired: boolean;
  force: boolean;
  /** Its `ignition` is unset while the file is absent. */
  wanted: Attempt;
  vm: { name: string; instance: string; attempt: Attempt } | undefined;
  /** Why that VM cannot be kept as it is. */
  objections: readonly string[];
  installation: Installation;
  progress: Progress;
}

export interface Decision {
  action: "build" | "keep" | "none";
  /** Whether the cluster has finished with the VM that is kept, or is gone. */
  complete: boolean;
  findings: Finding[];
}

/** The objection to a VM whose config has not changed. */
export const DISK_GONE = "its disk is gone";

export function foldProgress(kept: Progress | undefined, seen: Sighting): Progress {
  const isNews =
    seen.completed && (seen.hasVm || !kept?.completed || seen.completed.ignition !== kept.completed.ignition);
  return {
    completed: isNews ? seen.completed : kept?.completed,
    stranger: !kept || kept.stranger === seen.stranger ? seen.stranger : undefined,
  };
}

export function decide(situation: Situation): Decision {
  const { retired, wanted, vm, objections, installation, progress } = situation;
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
    if (retired) return decision("none");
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
      ...(installation.phase === "joined" ? guard(situation, "build a second bootstrap VM") : []),
    );
  }
  if (vm.instance === progress.stranger && (retired || !situation.force)) {
    return decision(
      "keep",
      Finding.error(
        `bootstrapVm: ${vm.name} was built by a stack of the same name, but not from this state. To take it over, run \`pulumi up\` with the config and Ignition file that built it. To build another in its place, set force: true.`,
      ),
    );
  }
  if (retired) return decision("none", ...(complete ? [] : guard(situation, `retire ${vm.name}`)));
  if (complete && objections.includes(DISK_GONE)) {
    return decision(
      "none",
      Finding.note(
        `The installation is complete and ${vm.name} has lost its disk, so it is removed. Set retired: true.`,
      ),
    );
  }
  if (objections.length > 0) {
    const why = objections.join(", ");
    const notice = Finding.warning(`${vm.name} is rebuilt with a new disk: ${why}.`);
    const findings = complete ? [] : guard(situation, `rebuild ${vm.name} (${why})`);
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

/** Once masters have joined, the VM holds an etcd member, without which the cluster may lose its quorum. */
function guard({ installation, force }: Situation, deed: string): Finding[] {
  if (installation.phase !== "joined" && installation.phase !== "unknown") return [];
  const joined = installation.phase === "joined";
  const risk = joined
    ? `masters have joined, and ${installation.why}`
    : `cannot tell whether masters depend on it, as ${installation.why}`;
  if (force)
    return [
      Finding.warning(`force: true, so Shiftyard will ${deed}, although ${joined ? "" : "it "}${risk}.`),
    ];
  const advice = joined
    ? "Wait for `openshift-install wait-for bootstrap-complete`, or"
    : "If you know that none do,";
  return [Finding.error(`bootstrapVm: will not ${deed}: ${risk}. ${advice} set bootstrapVm.force: true.`)];
}
