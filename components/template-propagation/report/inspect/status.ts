import { failOn } from "../../../platform/errors.ts";
import { messagesAt } from "../../../platform/findings.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import type { VmScope } from "../../config/scope.ts";
import { listVms } from "../../plan/fleet/list-vms.ts";
import { checkInternalError, checkTemplates } from "../../plan/preflight.ts";
import { ChangeTracker } from "./progress.ts";
import { openStack, type OpenStack, planVms, type StoredStack } from "./stack-reader.ts";
import type { ChangeProgress, VmStatus } from "./types.ts";
import { VmStatuses } from "./vm-statuses.ts";

export interface FleetStatus {
  server: string;
  vms: VmStatus[];
  /** Only if they were asked for. */
  changes?: ChangeProgress[] | undefined;
  notes: string[];
}

/** Every VM in the stack's scope. With `namespaces`, no other namespace's VMs are read. */
export async function readStatus(
  stored: StoredStack,
  namespaces: readonly string[] = [],
  { byChange = false } = {},
): Promise<FleetStatus> {
  const stack = await openStack(stored);
  const scope = narrowed(stack.spec.vmScope, namespaces);
  return statusOf(stack, listVms(stack.connection.api, scope, { cached: true }), {
    isWholeFleet: namespaces.length === 0,
    byChange,
  });
}

export async function statusOf(
  stack: OpenStack,
  pages: AsyncIterable<KubeObject[]> | KubeObject[][],
  { isWholeFleet, byChange }: { isWholeFleet: boolean; byChange: boolean },
): Promise<FleetStatus> {
  const { spec } = stack;
  const statuses = new VmStatuses(stack);
  const tracker = byChange ? new ChangeTracker() : undefined;
  const { current, plan } = await planVms(stack, pages, (vm) => {
    statuses.add(vm);
    tracker?.add(vm);
  });
  failOn(messagesAt("error", checkInternalError(plan, false)));
  const { server, notes, errors = [] } = plan.report;
  const vms = statuses.rows(plan.report, current);
  return {
    server,
    vms,
    changes: tracker?.rows(plan.report, vms),
    notes: [
      ...messagesAt("error", checkTemplates(spec, current)),
      ...errors,
      // Some notes say that something matches no VM, which a part of the fleet cannot show.
      ...(isWholeFleet ? notes : []),
    ],
  };
}

function narrowed(scope: VmScope, namespaces: readonly string[]): VmScope {
  if (namespaces.length === 0) return scope;
  failOn(
    namespaces
      .filter((namespace) => scope.namespaces?.includes(namespace) === false)
      .map(
        (namespace) =>
          `--namespace: this stack reads no VMs in ${namespace}. Use one of: ${scope.namespaces?.join(", ")}.`,
      ),
  );
  return { ...scope, namespaces: [...new Set(namespaces)].sort() };
}
