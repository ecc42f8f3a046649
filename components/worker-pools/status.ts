// How the Machines of Shiftyard's sets stand, from the cluster alone. They are judged by the last `up`'s templates.
import { sum } from "../platform/collections.ts";
import { healthProblemOf, type MachineProblem } from "../machine-api/health.ts";
import {
  awsOf,
  type Machine,
  MACHINE_SETS,
  type MachineSet,
  machinesOf,
  NAMESPACE,
} from "../machine-api/objects.ts";
import { isOwnedBy, OWNER_ANNOTATION, OWNER_LABEL } from "../machine-api/ownership.ts";
import { ifAllowed, readMachineApi, type SetsAndMachines } from "../machine-api/read.ts";
import { isReady } from "../machine-api/rollout/step.ts";
import { surgeOn } from "../machine-api/rollout/surge.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import type { WorkersStatus } from "./outputs.ts";
import { POOL_LABEL } from "./plan/template.ts";
import { describeReason, judge } from "./update/outdated.ts";

/** Of one owner's sets, or else of every stack's that the login can see. */
export async function readWorkers(api: KubeApi, owner?: string): Promise<WorkersStatus[]> {
  const labelled = { namespace: NAMESPACE, labelSelector: OWNER_LABEL, metadataOnly: true };
  if (owner === undefined && !(await ifAllowed(api.list(MACHINE_SETS, labelled)))?.length) return [];
  return workersIn(await readMachineApi(api, "This stack"), owner);
}

export function workersIn({ sets, machines }: SetsAndMachines, owner?: string): WorkersStatus[] {
  const own = sets.filter((set) =>
    owner === undefined ? set.metadata.labels?.[OWNER_LABEL] : isOwnedBy(set, owner),
  );
  const groups = Map.groupBy(
    own,
    ({ metadata: { labels } }) => `${labels?.[OWNER_LABEL]}/${labels?.[POOL_LABEL]}`,
  );
  return [...groups.values()].map((group) => {
    const members = group.flatMap((set) => machinesOf(set, machines).map((machine) => ({ set, machine })));
    const problems = members.flatMap(({ set, machine }) =>
      [healthProblemOf(machine) ?? [], outdatedProblems(set, machine)].flat(),
    );
    const countOf = (kind: MachineProblem["kind"]) => problems.filter((one) => one.kind === kind).length;
    return {
      owner: group[0]?.metadata.annotations?.[OWNER_ANNOTATION] ?? "",
      pool: group[0]?.metadata.labels?.[POOL_LABEL],
      wanted: sum(group.map((set) => set.spec.replicas - (surgeOn(set)?.count ?? 0))),
      ready: members.filter(({ machine }) => isReady(machine)).length,
      outdated: countOf("outdated"),
      failed: countOf("failed"),
      problems,
    };
  });
}

function outdatedProblems(set: MachineSet, machine: Machine): MachineProblem[] {
  const reason = whyOutdated(set, machine);
  return reason ? [{ machine: machine.metadata.name, kind: "outdated", reason }] : [];
}

/** A set that is in no pool has RHEL hosts, which go by their AMI. */
function whyOutdated(set: MachineSet, machine: Machine): string | undefined {
  const { template } = set.spec;
  if (template && set.metadata.labels?.[POOL_LABEL]) {
    const { reasons } = judge(machine, { template, asked: template, before: template }, true);
    return reasons.map(describeReason).join("; ");
  }
  const has = machine.spec?.providerSpec.value.ami.id;
  const wants = awsOf(set)?.ami?.id;
  return has === wants ? undefined : `${has} -> ${wants}`;
}
