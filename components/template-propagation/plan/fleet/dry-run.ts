// Asks the server, with its webhooks, whether it would take the planned writes.
import pLimit from "p-limit";
import { getOrMake } from "../../../platform/collections.ts";
import type { Json, JsonObject } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { KubeError } from "../../../platform/kube/transport.ts";
import type { StandIns } from "../../decide/revisions.ts";
import { withoutPins } from "../../sources/instancetypes/pins.ts";
import { createRevision } from "../../sources/instancetypes/revisions.ts";
import { parseKey, VMS } from "../../vm/kinds.ts";
import { mergePatch } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { redact } from "../../vm/show-value.ts";
import { isRunning } from "../../vm/status.ts";
import type { VmPlan } from "../one-vm/vm-plan.ts";
import type { VmGroup } from "../types.ts";
import type { ScannedRollout } from "./scan.ts";
import { groupKey } from "./vm-groups.ts";

const DRY_RUN = { dryRun: true, strict: true, metadataOnly: true };

export interface DryRuns {
  /** By Template, the keys of the groups in which the server refused a VM. */
  refusedGroups: Map<string, Set<string>>;
  notes: Set<string>;
}

/** Whether the server refuses the write itself, as opposed to a missing right or a temporary error. */
export function isRefusal({ status, detail }: KubeError): boolean {
  return [400, 403, 413, 422].includes(status) && !/User ".*" cannot/.test(detail);
}

/** The server's refusal, without the VM's secrets or name. */
export function refusalIn(error: KubeError, vm: KubeObject, plan: VmPlan): Reason {
  const detail = redact(error.detail, plan.secrets()).replaceAll(`"${vm.metadata.name}" `, "");
  return { kind: "serverRefuses", detail };
}

/**
 * KubeVirt's webhook writes a VM's revisions into a copy of it, and judges that copy. A dry run cannot name a
 * revision that does not exist yet, so it sends such a copy itself. Throws the server's refusal of the move.
 */
async function tryMove(api: KubeApi, vm: KubeObject, patch: JsonObject, specs: StandIns): Promise<void> {
  const refusalOf = async (spec: Json) => {
    const { spec: changed = {} } = mergePatch({ spec: vm.spec ?? {} }, { spec });
    try {
      await api.patch(VMS, vm.metadata, { ...patch, spec: changed }, DRY_RUN);
      return undefined;
    } catch (error) {
      if (error instanceof KubeError && isRefusal(error)) return error;
      throw error;
    }
  };
  const refusal = await refusalOf(specs.moved);
  // Another webhook may object to the copy as such, for example because it names no instancetype.
  if (refusal && refusal.detail !== (await refusalOf(specs.unmoved))?.detail) throw refusal;
}

/** Tries one VM of each group. If that is refused, it tries them all, and holds those that are refused. */
export async function dryRun(
  api: KubeApi,
  rollouts: ScannedRollout[],
  concurrency: number,
): Promise<DryRuns> {
  const result: DryRuns = { refusedGroups: new Map(), notes: new Set() };
  const limit = pLimit(concurrency);

  async function refusalOf(scanned: ScannedRollout, vm: KubeObject | undefined): Promise<VmPlan | undefined> {
    const planned = vm && (await scanned.plan(vm));
    if (!vm || !planned || "leftAlone" in planned) return undefined;
    // A write that waits for the window is tried too, so that its refusal is known in good time.
    const plan = planned.whenOpen ?? planned;
    if (!plan.patch) return undefined;
    let right = "patch VMs";
    try {
      await api.patch(VMS, vm.metadata, withoutPins(plan.patch), DRY_RUN);
      if (plan.standIns) await tryMove(api, vm, plan.patch, plan.standIns());
      right = "create ControllerRevisions";
      for (const revision of plan.revisions ?? []) await createRevision(api, revision, { dryRun: true });
    } catch (error) {
      if (!(error instanceof KubeError) || [0, 401].includes(error.status)) throw error;
      if (isRefusal(error)) return { ...plan, action: "none", blockedBy: [refusalIn(error, vm, plan)] };
      if (error.status === 403)
        result.notes.add(`The server dry run was skipped where this login may not ${right}.`);
      else if (error.status !== 404)
        result.notes.add(`The server dry run got no answer for ${keyOf(vm.metadata)} (${error.status}).`);
    }
    return undefined;
  }

  async function tryGroup(scanned: ScannedRollout, group: VmGroup, sample: KubeObject): Promise<void> {
    if (!(await limit(() => refusalOf(scanned, sample)))) return;
    getOrMake(result.refusedGroups, scanned.key, () => new Set<string>()).add(groupKey(group));
    const refused = new Set<string>();
    const tryOne = async (name: string) => {
      const vm = await api.get(VMS, parseKey(name));
      const plan = await refusalOf(scanned, vm);
      if (!vm || !plan) return;
      refused.add(name);
      if (isRunning(vm)) group.running--;
      scanned.groups.add(vm, plan).vms.sort();
    };
    await limit.map(group.vms, tryOne);
    group.vms = group.vms.filter((name) => !refused.has(name));
  }

  await Promise.all(
    rollouts.flatMap((each) => [...each.samples].map(([group, vm]) => tryGroup(each, group, vm))),
  );
  return result;
}
