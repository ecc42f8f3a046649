// All that is known of one VM. It is planned alone, so the size of the fleet does not matter.
import { failOn, ShiftyardError } from "../../../platform/errors.ts";
import { messagesAt } from "../../../platform/findings.ts";
import { matchesSelector } from "../../../platform/kube/label-selector.ts";
import { keyOf, type KubeObject, type ObjectName } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { VmScope } from "../../config/scope.ts";
import type { CurrentState } from "../../plan/current-state.ts";
import { checkInternalError } from "../../plan/preflight.ts";
import { readChangeRecord } from "../../rollout/change-record.ts";
import { releaseOf } from "../../sources/templates/merge/adoption.ts";
import { BaseReader } from "../../sources/templates/merge/base.ts";
import { ownerChanges } from "../../sources/templates/owner-changes.ts";
import { TemplateSource } from "../../sources/templates/source.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { VMS } from "../../vm/kinds.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { type Reason, remediesFor, told } from "../../vm/reasons/reasons.ts";
import { isRunning } from "../../vm/status.ts";
import { warningsOf } from "../text/rows.ts";
import { openStack, type OpenStack, planVms, type StoredStack } from "./stack-reader.ts";
import type { VmExplanation } from "./types.ts";
import { VmStatuses } from "./vm-statuses.ts";

export async function explainVm(stored: StoredStack, name: ObjectName): Promise<VmExplanation> {
  return explanationOf(await openStack(stored), name);
}

export async function explanationOf(stack: OpenStack, name: ObjectName): Promise<VmExplanation> {
  const { api } = stack.connection;
  const vm = await api.get(VMS, name);
  const outside = vm && whyOutOfScope(stack.spec.vmScope, vm);
  // Also without a VM, so that the wrong cluster is reported as that.
  const { current, plan } = await planVms(stack, vm && !outside ? [[vm]] : []);
  const statuses = new VmStatuses(stack);
  if (vm) statuses.add(vm);
  const [status] = statuses.rows(plan.report, current);
  if (!vm || !status) {
    throw new ShiftyardError(
      `${api.server} has no VM ${keyOf(name)}. \`shiftyard status\` lists the VMs that there are.`,
    );
  }
  failOn(messagesAt("error", checkInternalError(plan, false)));
  const { templates } = plan.report;
  const { reason: unlinked } = statuses.whyUnlinked(vm);
  const template = "template" in unlinked ? unlinked.template : "";
  const groups = templates.flatMap((template) => template.groups);
  return {
    ...status,
    ...(outside && told(outside)),
    running: isRunning(vm),
    toRestart: templates.some(({ restarts }) => restarts.length > 0),
    waiting: templates.find(({ waiting }) => waiting)?.waiting,
    ...baseOf(vm, current),
    changes: groups.flatMap(({ changes, blockedKind }) =>
      changes.map((change) => ({ ...change, remedies: remediesFor(change.kind ?? blockedKind, change) })),
    ),
    blockedBy: groups.flatMap(({ blockedBy }) => blockedBy),
    blockedKind: groups[0]?.blockedKind,
    warnings: [...groups.flatMap(warningsOf), ...(plan.report.errors ?? [])],
    policies: stack.spec.policies.flatMap(({ allow, ignore, onConflict, restart }, index) =>
      groups.some(({ policies }) => policies?.includes(index))
        ? [{ index, allow, ignore, onConflict, restart }]
        : [],
    ),
    record: readChangeRecord(vm.metadata),
    advice: remediesFor(outside?.kind ?? (status.state === "failed" ? "changeFailed" : status.kind), {
      vm: status.vm,
      template,
    }),
  };
}

function whyOutOfScope({ namespaces, selector }: VmScope, { metadata }: KubeObject): Reason | undefined {
  if (namespaces?.includes(metadata.namespace ?? "") === false) return { kind: "otherNamespace", namespaces };
  return matchesSelector(selector, metadata.labels) ? undefined : { kind: "notSelected", selector };
}

function baseOf(vm: KubeObject, { scan }: CurrentState): Pick<VmExplanation, "base" | "ownerChanges"> {
  const stored = vm.metadata.annotations?.[BASE_ANNOTATION];
  const parts = mergeableParts(vm);
  const rollout = scan.rollouts.find(({ groups }) => groups.all.length > 0);
  const source = rollout?.sources.get("templates");
  try {
    const found = source instanceof TemplateSource ? source.baseOf(vm, parts) : undefined;
    const base =
      rollout && found && "base" in found
        ? { template: rollout.key, ...found.base }
        : stored && new BaseReader([]).read(stored, parts);
    if (!base) return { ownerChanges: [] };
    const release = releaseOf(base.vm);
    return {
      base: {
        template: oneLine(base.template),
        release: release && oneLine(release, 40),
        recorded: stored !== undefined,
      },
      ownerChanges: ownerChanges(vm, base),
    };
  } catch (error) {
    // A base that cannot be used is the reason why the VM is left alone, which is reported as such.
    if (error instanceof ShiftyardError) return { ownerChanges: [] };
    throw error;
  }
}
