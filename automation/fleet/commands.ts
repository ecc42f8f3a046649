// `status` and `explain`. They run template propagation's steps in this process, without the engine.
import { z } from "zod";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { namespaceName } from "../../components/platform/config/values.ts";
import { describeError, ShiftyardError } from "../../components/platform/errors.ts";
import type { ObjectName } from "../../components/platform/kube/objects.ts";
import { oneLine } from "../../components/platform/text.ts";
import {
  type FleetStatus,
  inspection,
  REASON_NAMES,
  VM_STATES,
} from "../../components/template-propagation/contract.ts";
import type { ExplainOptions, StatusOptions } from "../options.ts";
import type { ExplainReport, NamespaceTotals, StackStatus, StatusReport, VmStatus } from "../report.ts";
import { clusterWithoutStack, loginOf, unlessStopped } from "./reading.ts";
import { changesAmong, forReasons, inStates } from "./state-filter.ts";
import { stackFileText } from "./suggestion.ts";

/** One row for every VM in each stack's scope or, with no stack, for every VM that the login can read. */
export async function status({ stacks = [], ...options }: StatusOptions = {}): Promise<StatusReport> {
  const namespaces = parseConfig(z.array(namespaceName), options.namespaces ?? [], "namespaces");
  const states = parseConfig(z.array(z.enum(VM_STATES)), options.states ?? [], "states");
  const reasons = parseConfig(z.array(z.enum(REASON_NAMES)), options.reasons ?? [], "reasons");
  const byChange = parseConfig(z.enum(["vm", "change"]), options.by ?? "vm", "by") === "change";
  // These options are about VMs, so they leave workers and nodes out.
  const isNarrowed = byChange || namespaces.length + states.length + reasons.length > 0;
  const narrowed = (stack: string, { server, vms: all, changes, notes }: FleetStatus): StackStatus => {
    const { vms, note } = inStates(forReasons(all, reasons), states);
    return {
      stack,
      server,
      vms,
      namespaces: totalsByNamespace(vms),
      ...(changes && { changes: changesAmong(changes, vms) }),
      notes: [note ?? [], notes].flat(),
      errors: [],
    };
  };

  if (stacks.length === 0) {
    const cluster = clusterWithoutStack(options);
    const look = async (): Promise<StackStatus> => {
      const [{ firstLook }, { workersOnCluster }] = await Promise.all([
        inspection(),
        import("../pools/status.ts"),
      ]);
      const [vms, sets] = await Promise.allSettled([
        firstLook(cluster, namespaces, { byChange }),
        isNarrowed ? undefined : workersOnCluster(cluster),
      ]);
      const workers = sets.status === "fulfilled" && sets.value?.workers.length ? sets.value : undefined;
      if (vms.status === "rejected") {
        // A cluster with workers need not have KubeVirt.
        if (!workers || !(vms.reason instanceof ShiftyardError)) throw vms.reason;
        return { ...withoutVms(""), ...workers, notes: [vms.reason.message] };
      }
      const { config, others, ...found } = vms.value;
      if (sets.status === "rejected") found.notes = [...found.notes, describeError(sets.reason)];
      const suggestion = { ...(config && { stackFile: stackFileText(config, cluster) }), others };
      return { ...narrowed("", found), suggestion, ...workers };
    };
    return { format: 1, command: "status", stacks: [await unlessStopped(look, options.signal)] };
  }
  const [{ eachStack }, { readStatus }] = await Promise.all([import("./stacks.ts"), inspection()]);
  const found = await eachStack<StackStatus>(
    { ...options, stacks },
    async (stack, components, { workers, readNodes }) => {
      const [first = withoutVms(stack), ...others] = await Promise.all(
        components.map(async (stored) => ({
          ...narrowed(stack, await readStatus(stored, namespaces, { byChange })),
          ...(components.length > 1 && { component: stored.name }),
        })),
      );
      if (isNarrowed) return [first, ...others];
      const found = await readNodes?.().catch((error: unknown) => {
        // A hypervisor that does not answer need not hide the rest of the stack.
        if (!(error instanceof ShiftyardError) || (components.length === 0 && !workers)) throw error;
        return { notes: [error.message] };
      });
      return [
        { ...workers, ...first, ...found, notes: [...first.notes, ...(found?.notes ?? [])] },
        ...others,
      ];
    },
    (stack, error) => ({ ...withoutVms(stack), errors: [error] }),
  );
  return { format: 1, command: "status", stacks: found };
}

/** One VM's source and base, what its owner changed, and what is due, held or in conflict. */
export async function explain({ stack = "", vm, ...options }: ExplainOptions): Promise<ExplainReport> {
  const name = parseVmName(vm);
  const work = async () => {
    const { explainVm, explainWithoutStack } = await inspection();
    if (!stack) return explainWithoutStack(clusterWithoutStack(options), name);
    const { componentsOf } = await import("./stacks.ts");
    const components = await componentsOf(stack, options.cwd, loginOf(options));
    const all = await Promise.all(components.map((stored) => explainVm(stored, name)));
    return all.reduce((best, next) => (best.state === "unlinked" ? next : best));
  };
  return { format: 1, command: "explain", stack, ...(await unlessStopped(work, options.signal)) };
}

function withoutVms(stack: string): StackStatus {
  return { stack, vms: [], namespaces: [], notes: [], errors: [] };
}

function parseVmName(text: string): ObjectName {
  const [namespace = "", name = "", ...rest] = text.split("/");
  const isValid = namespaceName.safeParse(namespace).success && /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/.test(name);
  if (isValid && rest.length === 0) return { namespace, name };
  throw new ShiftyardError(`"${oneLine(text)}" is not a VM's full name. Write NAMESPACE/VM.`);
}

function totalsByNamespace(vms: VmStatus[]): NamespaceTotals[] {
  return [...Map.groupBy(vms, ({ vm }) => vm.slice(0, vm.indexOf("/")))].map(([namespace, rows]) => {
    const states = VM_STATES.map((state) => [state, rows.filter((row) => row.state === state).length]);
    return {
      namespace,
      vms: rows.length,
      ...(Object.fromEntries(states) as Record<VmStatus["state"], number>),
      awaitingRestart: rows.filter((row) => row.awaitingRestart).length,
      restartRequired: rows.filter((row) => row.restartRequired).length,
    };
  });
}
