// Each VM's state, read from the plan, so that it cannot disagree with a preview.
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import { condition } from "../kubevirt/instance.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { restartMark } from "../plan/restarts.ts";
import type { PlannedChange, PropagationReport, VmGroup } from "../report.ts";
import { Linker, linkOf } from "../sources/links.ts";
import type { OpenStack } from "./stack-reader.ts";
import { VM_STATES, type VmState, type VmStatus } from "./types.ts";

type Standing = Pick<VmStatus, "source" | "state" | "reason">;

/** Notes VMs as they stream past, and gives their rows once the plan is made. */
export class VmStatuses {
  /** Each VM's row as it is if the plan does not mention the VM. */
  readonly #unplanned = new Map<string, VmStatus>();
  readonly #linker: Linker;

  constructor({ catalog, spec }: OpenStack) {
    this.#linker = new Linker(catalog.existing, spec.linkRules);
  }

  add(vm: KubeObject): void {
    const name = keyOf(vm.metadata);
    const awaitingRestart = restartMark(vm) !== undefined && condition(vm, "RestartRequired") === true;
    const { source, reason } = this.#linkOf(vm);
    this.#unplanned.set(name, { vm: name, source, state: "unlinked", reason, awaitingRestart });
  }

  #linkOf({ metadata }: KubeObject): Omit<Standing, "state"> {
    const link = this.#linker.resolve(metadata);
    if (!link) return { source: "", reason: "it names no Template" };
    if ("template" in link)
      return { source: oneLine(link.template), reason: "this stack does not follow its Template" };
    const named = linkOf(metadata);
    return { source: named ? oneLine(keyOf(named)) : "", reason: link.problem };
  }

  /** In the order of their names. */
  rows({ templates, leftAlone }: PropagationReport, current: CurrentState): VmStatus[] {
    const mentions = Map.groupBy(
      [
        ...templates.flatMap(({ template: source, groups }) =>
          groups.flatMap((group) => {
            const standing = standingOf(group);
            return group.vms.map((vm) => ({ vm, source, ...standing }));
          }),
        ),
        ...leftAlone.flatMap(({ reason, vms }) =>
          vms.map((vm) => ({
            vm,
            source: this.#unplanned.get(vm)?.source ?? "",
            state: "leftAlone" as const,
            reason,
          })),
        ),
      ],
      ({ vm }) => vm,
    );
    const awaiting = new Set(
      current.templates.flatMap(({ groups }) => groups.withRestart(({ awaited }) => awaited)),
    );
    return [...this.#unplanned.values()]
      .map((row) => {
        const standings = mentions.get(row.vm);
        if (!standings) return row;
        const standing = combined(standings);
        const awaitingRestart =
          awaiting.has(row.vm) || (standing.state === "leftAlone" && row.awaitingRestart);
        return { vm: row.vm, ...standing, awaitingRestart };
      })
      .sort((a, b) => (a.vm < b.vm ? -1 : 1));
  }
}

// A VM may follow more than one source.
function combined(standings: Standing[]): Standing {
  const distinct = (texts: string[]) => [...new Set(texts)].filter(Boolean);
  return {
    source: distinct(standings.map(({ source }) => source)).join(", "),
    state: VM_STATES.find((state) => standings.some((each) => each.state === state)) ?? "current",
    reason: distinct(standings.map(({ reason }) => reason)).join("; "),
  };
}

function standingOf({ action, changes, blockedBy }: VmGroup): Omit<Standing, "source"> {
  const having = (outcome: PlannedChange["outcome"]) =>
    changes.filter((change) => change.outcome === outcome);
  const paths = (label: string, list: PlannedChange[]) =>
    list.length > 0 && `${label}: ${someOf(list.map(pathWithAllow), 5)}`;
  const reasons: [VmState, string | false][] = [
    ["behind", action === "update" && paths("due", having("apply"))],
    ["behind", paths("waits for rollout.window", having("waiting"))],
    ["conflict", paths("in conflict", having("conflict"))],
    ["held", blockedBy.length > 0 && `held: ${blockedBy.join("; ")}`],
    ["held", paths("held", having("held"))],
    ["current", paths("pinned", having("pinned"))],
    ["current", paths("ignored", having("ignored"))],
    ["current", action === "adopt" && "not adopted yet"],
  ];
  const found = reasons.filter(([, reason]) => reason);
  return { state: found[0]?.[0] ?? "current", reason: found.map(([, reason]) => reason).join("; ") };
}

function pathWithAllow({ path, allow }: PlannedChange): string {
  return allow ? `${path} (allow: [${allow.join(", ")}])` : path;
}
