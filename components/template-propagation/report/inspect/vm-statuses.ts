// Each VM's state, read from the plan, so that it cannot disagree with a preview.
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine, someOf } from "../../../platform/text.ts";
import { condition } from "../../kubevirt/instance.ts";
import type { CurrentState } from "../../plan/current-state.ts";
import { restartMark } from "../../plan/one-vm/restarts.ts";
import { windowText } from "../../plan/one-vm/waiting.ts";
import type { PlannedChange, PropagationReport, VmGroup, WaitingWork } from "../../plan/types.ts";
import { Linker, linkOf } from "../../sources/templates/links.ts";
import type { OpenStack } from "./stack-reader.ts";
import { VM_STATES, type VmState, type VmStatus } from "./types.ts";

type Standing = Pick<VmStatus, "source" | "state" | "reason" | "also">;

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
    this.#unplanned.set(name, { vm: name, source, state: "unlinked", reason, awaitingRestart, also: [] });
  }

  #linkOf({ metadata }: KubeObject): Pick<Standing, "source" | "reason"> {
    const link = this.#linker.resolve(metadata);
    if (!link) return { source: "", reason: "it names no Template" };
    if ("template" in link) {
      // A rule does not move a VM that is not written, so that VM still comes from the Template that it names.
      const own = this.#linker.overridden(metadata)?.replace(/^\//, "");
      const which =
        own && own !== link.template ? `${oneLine(link.template)}, which links names` : "its Template";
      return { source: oneLine(own ?? link.template), reason: `this stack does not follow ${which}` };
    }
    const named = linkOf(metadata);
    return { source: named ? oneLine(keyOf(named)) : "", reason: link.problem };
  }

  /** In the order of their names. */
  rows({ templates, leftAlone }: PropagationReport, current: CurrentState): VmStatus[] {
    const mentions = Map.groupBy(
      [
        ...templates.flatMap(({ template: source, groups, waiting }) => [
          ...groups.flatMap((group) => {
            const standing = standingOf(group, waiting);
            return group.vms.map((vm) => ({ vm, source, ...standing }));
          }),
          ...waitingRestarts(waiting).map((standing) => ({ ...standing, source })),
        ]),
        ...leftAlone.flatMap(({ reason, vms }) =>
          vms.map((vm) => ({
            vm,
            source: this.#unplanned.get(vm)?.source ?? "",
            state: "leftAlone" as const,
            reason,
            also: [],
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
        const { also, ...standing } = combined(standings);
        const awaitingRestart =
          awaiting.has(row.vm) || (standing.state === "leftAlone" && row.awaitingRestart);
        return { vm: row.vm, ...standing, awaitingRestart, also };
      })
      .sort((a, b) => (a.vm < b.vm ? -1 : 1));
  }
}

// A VM may follow more than one source.
function combined(standings: Standing[]): Standing {
  const distinct = (texts: string[]) => [...new Set(texts)].filter(Boolean);
  const [state = "current", ...also] = VM_STATES.filter(
    (each) =>
      each !== "current" && standings.some(({ state, also }) => state === each || also.includes(each)),
  );
  return {
    source: distinct(standings.map(({ source }) => source)).join(", "),
    state,
    also,
    reason: distinct(standings.map(({ reason }) => reason)).join("; "),
  };
}

/** The restart of a VM whose change waits too needs no mention. */
function waitingRestarts(waiting: WaitingWork | undefined): (Omit<Standing, "source"> & { vm: string })[] {
  if (!waiting) return [];
  const [updates, reason] = [new Set(waiting.updates), `its restart waits for ${windowText(waiting)}`];
  return waiting.restarts
    .filter((vm) => !updates.has(vm))
    .map((vm) => ({ vm, state: "current", reason, also: [] }));
}

function standingOf(
  { action, changes, blockedBy }: VmGroup,
  waiting: WaitingWork | undefined,
): Omit<Standing, "source"> {
  const having = (outcome: PlannedChange["outcome"]) =>
    changes.filter((change) => change.outcome === outcome);
  const paths = (label: string, list: PlannedChange[]) =>
    list.length > 0 && `${label}: ${someOf(list.map(pathWithAllow), 5)}`;
  const reasons: [VmState, string | false][] = [
    ["behind", action === "update" && paths("due", having("apply"))],
    ["behind", waiting !== undefined && paths(`waits for ${windowText(waiting)}`, having("waiting"))],
    ["conflict", paths("in conflict", having("conflict"))],
    ["held", blockedBy.length > 0 && `held: ${blockedBy.join("; ")}`],
    ["held", paths("held", having("held"))],
    ["current", paths("pinned", having("pinned"))],
    ["current", paths("ignored", having("ignored"))],
    ["current", action === "adopt" && "not adopted yet"],
  ];
  const found = reasons.filter(([, reason]) => reason);
  const [state = "current", ...also] = found.map(([each]) => each);
  return { state, also, reason: found.map(([, reason]) => reason).join("; ") };
}

function pathWithAllow({ path, allow }: PlannedChange): string {
  return allow ? `${path} (allow: [${allow.join(", ")}])` : path;
}
