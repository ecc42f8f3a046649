// Each VM's state, read from the plan, so that it cannot disagree with a preview.
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine, someOf } from "../../../platform/text.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { CurrentState } from "../../plan/current-state.ts";
import { restartMark } from "../../plan/one-vm/restarts.ts";
import type { PropagationReport, RolloutPlan, VmGroup, WaitingWork } from "../../plan/types.ts";
import { Linker, linkOf } from "../../sources/templates/links.ts";
import type { PlannedChange } from "../../vm/change.ts";
import { type Reason, told } from "../../vm/reasons/reasons.ts";
import { condition } from "../../vm/status.ts";
import { differingText } from "../text/rows.ts";
import { failureText } from "../text/rollout-notes.ts";
import { windowText } from "../text/waiting.ts";
import { reasonNamesOf } from "../withheld.ts";
import type { OpenStack } from "./stack-reader.ts";
import { VM_STATES, type VmState, type VmStatus } from "./types.ts";

type Standing = Pick<VmStatus, "source" | "state" | "kind" | "reason" | "also">;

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
    const isRequired = condition(vm, "RestartRequired") === true;
    const awaitingRestart = isRequired && restartMark(vm) !== undefined;
    const { source, reason } = this.whyUnlinked(vm);
    this.#unplanned.set(name, {
      vm: name,
      source,
      state: "unlinked",
      ...told(reason),
      awaitingRestart,
      ...(isRequired && { restartRequired: awaitingRestart ? "shiftyard" : "other" }),
      withheld: [],
      also: [],
    });
  }

  /** What the VM names, and why it is not followed, should the plan not mention it. */
  whyUnlinked(vm: KubeObject): { source: string; reason: Reason } {
    const link = this.#linker.resolve(vm.metadata);
    if (!link)
      return {
        source: "",
        reason: { kind: keysNamedBy(vm).length > 0 ? "instancetypeNotFollowed" : "noTemplate" },
      };
    if ("problem" in link) {
      const named = linkOf(vm.metadata);
      return { source: named ? oneLine(keyOf(named)) : "", reason: link.problem };
    }
    // A rule does not move a VM that is not written, so that VM still comes from the Template that it names.
    const own = this.#linker.overridden(vm.metadata)?.replace(/^\//, "") ?? link.template;
    const byLinks = own !== link.template;
    return {
      source: oneLine(own),
      reason: { kind: "templateNotFollowed", template: oneLine(link.template), byLinks },
    };
  }

  /** In the order of their names. */
  rows(
    { templates, leftAlone, failures = [] }: PropagationReport<RolloutPlan>,
    current: CurrentState,
  ): VmStatus[] {
    const failed = new Set(failures.map(({ vm }) => vm));
    const mentions = Map.groupBy(
      [
        ...failures.map((failure) => ({
          vm: failure.vm,
          source: failure.template,
          state: "failed" as const,
          kind: failure.kind,
          reason: failureText(failure),
          also: [],
        })),
        ...templates.flatMap(({ template: source, groups, waiting }) => [
          ...groups.flatMap((group) => {
            const standing = standingOf(group, group.waitsFor ?? waiting);
            // A VM that has failed says so itself, and need not add that its own failure holds it.
            const ofFailed =
              group.blockedKind === "changeFailed"
                ? standingOf({ ...group, blockedBy: group.blockedBy.slice(1) }, group.waitsFor ?? waiting)
                : standing;
            return group.vms.map((vm) => ({
              vm,
              source,
              ...standing,
              ...(failed.has(vm) && { reason: ofFailed.reason }),
            }));
          }),
          ...waitingRestarts(waiting, groups).map((standing) => ({ ...standing, source })),
        ]),
        ...leftAlone.flatMap(({ kind, reason, vms }) =>
          vms.map((vm) => ({
            vm,
            source: this.#unplanned.get(vm)?.source ?? "",
            state: "leftAlone" as const,
            kind,
            reason,
            also: [],
          })),
        ),
      ],
      ({ vm }) => vm,
    );
    const withheld = new Map(
      templates
        .flatMap(({ groups }) => groups)
        .flatMap(({ vms, changes, blockedKind }) => {
          const names = [
            ...new Set([...(blockedKind ? [blockedKind] : []), ...changes.flatMap(reasonNamesOf)]),
          ];
          return vms.map((vm) => [vm, names] as const);
        }),
    );
    const awaiting = new Set(
      current.scan.rollouts.flatMap(({ groups }) => groups.withGuest(({ restart }) => restart.awaited)),
    );
    return [...this.#unplanned.values()]
      .map((row) => {
        const standings = mentions.get(row.vm);
        if (!standings) return row;
        const { also, ...standing } = combined(standings);
        const awaitingRestart =
          awaiting.has(row.vm) || (standing.state === "leftAlone" && row.awaitingRestart);
        const cause = awaitingRestart ? ("shiftyard" as const) : ("other" as const);
        return {
          vm: row.vm,
          ...standing,
          awaitingRestart,
          ...(row.restartRequired && { restartRequired: cause }),
          withheld: withheld.get(row.vm) ?? [],
          also,
        };
      })
      .sort((a, b) => (a.vm < b.vm ? -1 : 1));
  }
}

// The plan may mention a VM more than once.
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
    ...(standings[0]?.kind && { kind: standings[0].kind }),
    reason: distinct(standings.map(({ reason }) => reason)).join("; "),
  };
}

/** The restart of a VM whose change waits too needs no mention. */
function waitingRestarts(
  waiting: WaitingWork | undefined,
  groups: VmGroup[],
): (Omit<Standing, "source"> & { vm: string })[] {
  if (!waiting) return [];
  const updates = new Set(waiting.updates);
  const windows = new Map(
    groups.flatMap(({ vms, waitsFor }) => (waitsFor ? vms.map((vm) => [vm, waitsFor] as const) : [])),
  );
  return waiting.restarts
    .filter((vm) => !updates.has(vm))
    .map((vm) => ({
      vm,
      state: "current",
      reason: `its restart waits for ${windowText(windows.get(vm) ?? waiting)}`,
      also: [],
    }));
}

function standingOf(
  { action, changes, blockedBy, differingFields }: VmGroup,
  waiting: VmGroup["waitsFor"],
): Omit<Standing, "source"> {
  const having = (outcome: PlannedChange["outcome"]) =>
    changes.filter((change) => change.outcome === outcome);
  const paths = (label: string, list: PlannedChange[]) =>
    list.length > 0 && `${label}: ${someOf(list.map(pathWithAllow), 5)}`;
  const reasons: [VmState, string | false][] = [
    ["behind", action === "update" && paths("due", having("apply"))],
    ["behind", waiting !== undefined && paths(`waits for ${windowText(waiting)}`, having("waiting"))],
    ["behind", paths("reported", having("reported"))],
    ["conflict", paths("in conflict", having("conflict"))],
    ["held", blockedBy.length > 0 && `held: ${blockedBy.join("; ")}`],
    ["held", paths("held", having("held"))],
    ["current", paths("pinned", having("pinned"))],
    ["current", paths("ignored", having("ignored"))],
    ["current", action === "adopt" && "no base recorded yet"],
    ["current", differingText({ differingFields }).join()],
  ];
  const found = reasons.filter(([, reason]) => reason);
  const [state = "current", ...also] = found.map(([each]) => each);
  return { state, also, reason: found.map(([, reason]) => reason).join("; ") };
}

function pathWithAllow({ path, allow }: PlannedChange): string {
  return allow ? `${path} (allow: [${allow.join(", ")}])` : path;
}
