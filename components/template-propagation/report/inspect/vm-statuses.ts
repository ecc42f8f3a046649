// Each VM's state, read from the plan, so that it cannot disagree with a preview.
import { distinct } from "../../../platform/collections.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { CurrentState } from "../../plan/current-state.ts";
import { restartMark } from "../../plan/one-vm/restarts.ts";
import type { PropagationReport, RolloutPlan } from "../../plan/types.ts";
import { Linker, linkOf } from "../../sources/templates/links.ts";
import { type Reason, told } from "../../vm/reasons/reasons.ts";
import { condition } from "../../vm/status.ts";
import { standingsOf } from "../states.ts";
import { failureText } from "../text/rollout-notes.ts";
import { windowText } from "../text/waiting.ts";
import { reasonNamesOf } from "../withheld.ts";
import type { OpenStack } from "./stack-reader.ts";
import { VM_STATES, type VmStatus } from "./types.ts";

/** One thing that the plan says of a VM. */
type Mention = Pick<VmStatus, "vm" | "state" | "kind" | "reason"> &
  Partial<Pick<VmStatus, "source" | "withheld">>;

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
  rows(report: PropagationReport<RolloutPlan>, { scan }: CurrentState): VmStatus[] {
    const mentions = Map.groupBy(mentionsIn(report), ({ vm }) => vm);
    const awaiting = new Set(
      scan.rollouts.flatMap(({ groups }) => groups.withGuest(({ restart }) => restart.awaited)),
    );
    const rows = [...this.#unplanned.values()].map((row): VmStatus => {
      const all = mentions.get(row.vm);
      if (!all) return row;
      const said = (text: (mention: Mention) => string) => distinct(all.map(text)).filter(Boolean);
      const [state = "current", ...also] = VM_STATES.filter(
        (each) => each !== "current" && all.some(({ state }) => state === each),
      );
      const awaitingRestart = awaiting.has(row.vm) || (state === "leftAlone" && row.awaitingRestart);
      return {
        vm: row.vm,
        source: said(({ source = row.source }) => source).join(", "),
        state,
        ...(all[0]?.kind && { kind: all[0].kind }),
        reason: said(({ reason }) => reason).join("; "),
        awaitingRestart,
        ...(row.restartRequired && { restartRequired: awaitingRestart ? "shiftyard" : "other" }),
        withheld: all.find(({ withheld }) => withheld)?.withheld ?? [],
        also,
      };
    });
    return rows.sort((a, b) => (a.vm < b.vm ? -1 : 1));
  }
}

function* mentionsIn({
  templates,
  leftAlone,
  failures = [],
}: PropagationReport<RolloutPlan>): Generator<Mention> {
  const failed = new Set(failures.map(({ vm }) => vm));
  for (const failure of failures)
    yield {
      vm: failure.vm,
      source: failure.template,
      state: "failed",
      kind: failure.kind,
      reason: failureText(failure),
    };
  for (const { template: source, groups, waiting } of templates) {
    // The restart of a VM whose change waits too needs no mention.
    const restarts = new Set(waiting?.restarts).difference(new Set(waiting?.updates));
    for (const group of groups) {
      const { vms, changes, blockedKind, waitsFor: window = waiting } = group;
      const withheld = distinct([...(blockedKind ? [blockedKind] : []), ...changes.flatMap(reasonNamesOf)]);
      const standings = standingsOf(group, window);
      for (const vm of vms) {
        // A VM that has failed says so itself, and need not add that its own failure holds it.
        const isOwnFailure = failed.has(vm) && blockedKind === "changeFailed";
        yield { vm, source, state: isOwnFailure ? "held" : "current", reason: "", withheld };
        for (const standing of isOwnFailure ? standingsOf({ ...group, blockedBy: [] }, window) : standings)
          yield { vm, source, ...standing };
        if (window && restarts.has(vm))
          yield { vm, source, state: "current", reason: `its restart waits for ${windowText(window)}` };
      }
    }
  }
  for (const { kind, reason, vms } of leftAlone)
    for (const vm of vms) yield { vm, state: "leftAlone", kind, reason };
}
