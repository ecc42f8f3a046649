// All that is known of one VM. It is planned alone, so the size of the fleet does not matter.
import { ShiftyardError } from "../../../platform/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import { matchesSelector } from "../../../platform/kube/label-selector.ts";
import { keyOf, type KubeObject, type ObjectName } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { BASE_ANNOTATION, PROPAGATE_MARK } from "../../vm/annotations.ts";
import type { VmScope } from "../../config/scope.ts";
import { VMS } from "../../vm/kinds.ts";
import { isRunning } from "../../vm/status.ts";
import { versionOf } from "../../sources/templates/merge/adoption.ts";
import { BaseReader } from "../../sources/templates/merge/base.ts";
import { child } from "../../vm/model/tree.ts";
import type { CurrentState } from "../../plan/current-state.ts";
import type { PropagationReport } from "../../plan/types.ts";
import { readChangeRecord } from "../../rollout/change-record.ts";
import { LINK_LABELS, Linker, nameOf, namespaceOf } from "../../sources/templates/links.ts";
import { WHERE_TO_GET_RELEASES } from "../text/left-alone.ts";
import { ownerChanges } from "./owner-changes.ts";
import { remediesFor } from "../../vm/reasons/remedies.ts";
import { type OpenStack, openStack, planVms, type StoredStack } from "./stack-reader.ts";
import type { VmExplanation, VmStatus } from "./types.ts";
import { VmStatuses } from "./vm-statuses.ts";

export async function explainVm(stored: StoredStack, name: ObjectName): Promise<VmExplanation> {
  const stack = await openStack(stored);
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
  const { templates } = plan.report;
  const groups = templates.flatMap((template) => template.groups);
  return {
    ...status,
    ...(outside && { reason: outside.reason }),
    running: isRunning(vm),
    toRestart: templates.some(({ restarts }) => restarts.length > 0),
    waiting: templates.find(({ waiting }) => waiting)?.waiting,
    ...(await baseOf(vm, current)),
    changes: groups.flatMap(({ changes, blockedBy }) =>
      changes.map((change) => ({ ...change, remedies: remediesFor(change, blockedBy.length > 0) })),
    ),
    blockedBy: groups.flatMap(({ blockedBy }) => blockedBy),
    warnings: [...groups.flatMap(({ warnings }) => warnings), ...(plan.report.errors ?? [])],
    policies: stack.spec.policies.flatMap(({ allow, ignore, onConflict, restart }, index) =>
      groups.some(({ policies }) => policies?.includes(index))
        ? [{ index, allow, ignore, onConflict, restart }]
        : [],
    ),
    record: readChangeRecord(vm.metadata),
    advice: outside ? [outside.advice] : adviceFor(stack, vm, status, plan.report),
  };
}

function whyOutOfScope(
  { namespaces, selector }: VmScope,
  { metadata: { namespace = "", labels } }: KubeObject,
): { reason: string; advice: string } | undefined {
  if (namespaces?.includes(namespace) === false) {
    return {
      reason: `this stack reads VMs only in ${namespaces.join(", ")}`,
      advice: `add ${namespace} to templatePropagation.vms.namespaces if that is set, and otherwise to reach or namespaces`,
    };
  }
  if (matchesSelector(selector, labels)) return undefined;
  return {
    reason: `it does not match vms.selector, which is "${selector}"`,
    advice: "label the VM so that it matches, or widen templatePropagation.vms.selector",
  };
}

async function baseOf(
  vm: KubeObject,
  { templates }: CurrentState,
): Promise<Pick<VmExplanation, "base" | "ownerChanges">> {
  const stored = vm.metadata.annotations?.[BASE_ANNOTATION];
  const plans = await Promise.all(
    templates.filter(({ entry }) => entry).map(async (each) => ({ each, plan: await each.plan(vm) })),
  );
  const [chosen] = plans.flatMap(({ each, plan }) =>
    "base" in plan && plan.base ? [{ template: each.source.key, ...plan.base }] : [],
  );
  try {
    const reader = new BaseReader(templates.flatMap(({ source }) => source.templateVms));
    const base =
      chosen ?? (stored === undefined ? undefined : reader.read(stored, vm as unknown as JsonObject));
    if (!base) return { ownerChanges: [] };
    const release = versionOf(base.vm);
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

/** The reasons for which VMs are left alone mostly name their own fix. These are the others. */
function adviceFor(
  { spec, catalog }: OpenStack,
  { metadata, spec: vmSpec }: KubeObject,
  { state, reason }: VmStatus,
  { leftAlone }: PropagationReport,
): string[] {
  if (state !== "unlinked" && state !== "leftAlone") return [];
  if (leftAlone.some(({ missingRelease }) => missingRelease)) return [WHERE_TO_GET_RELEASES];
  if (reason.includes(PROPAGATE_MARK)) return [`remove the VM's label or annotation ${PROPAGATE_MARK}`];
  const link = new Linker(catalog.existing, spec.linkRules).resolve(metadata);
  const rule = (override: string) =>
    `add to templatePropagation.links: { selector: LABEL=VALUE, template: NAMESPACE/TEMPLATE${override} }`;
  if (!link) {
    const namesOne = child(vmSpec, "instancetype") ?? child(vmSpec, "preference");
    return [
      ...(namesOne
        ? ["to follow its instancetype and preference, have templatePropagation.instancetypes select them"]
        : []),
      `oc label vm ${metadata.name} -n ${metadata.namespace} ${LINK_LABELS.name}=TEMPLATE ${LINK_LABELS.namespace}=NAMESPACE`,
      `to link many VMs by a label that they have, ${rule("")}`,
    ];
  }
  if ("template" in link && catalog.entries.has(link.template)) return [];
  const follow =
    "template" in link && state === "unlinked"
      ? oneLine(
          `have templatePropagation.namespaces include ${namespaceOf(link.template)}, and any names or selector there include ${nameOf(link.template)}`,
        )
      : [];
  return [follow, `to have it follow another Template, ${rule(", override: true")}`].flat();
}
