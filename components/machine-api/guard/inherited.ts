// Clones that were on the cluster under a stack's name before its state began. Either the stack has lost its state,
// or they belong to a stack that had the name before `pulumi stack rename`. Nothing on the cluster tells which.
import { Finding } from "../../platform/findings.ts";
import { someOf } from "../../platform/text.ts";
import { type Clone, type ClonePlan, grows } from "../clones/clone.ts";
import { awsOf } from "../objects.ts";

/** The clones that get resources. An inherited one gets none, so no Pulumi command can change or delete it. */
export function declaredClones<Planned extends Clone>(
  clones: readonly Planned[],
  { inherited = [] }: { inherited?: readonly string[] | undefined },
): Planned[] {
  return clones.filter(({ name }) => !inherited.includes(name));
}

/** Refuses a run whose plan shows a change to such a clone. The stack must first claim them with `reclaim`. */
export function checkInherited(
  { clones, retired, released = [], retiredAutoscalers = [] }: ClonePlan,
  inherited: readonly string[],
  { deleteJoined }: { deleteJoined: boolean },
  configPath: string,
): Finding[] {
  if (inherited.length === 0) return [];
  const changes = [
    ...retired.flatMap(({ metadata: { name } }) => (inherited.includes(name) ? `delete ${name}` : [])),
    ...released.flatMap(({ metadata: { name } }) => (inherited.includes(name) ? `release ${name}` : [])),
    ...retiredAutoscalers.flatMap((name) => (inherited.includes(name) ? `stop autoscaling ${name}` : [])),
    ...clones.filter(({ name }) => inherited.includes(name)).flatMap(changesTo),
    ...(deleteJoined ? ["let their Nodes be deleted (deleteJoined)"] : []),
  ];
  const found = `MachineSets with this stack's name existed before its state did: ${someOf(inherited)}.`;
  const fix = `If this stack made them and lost its state, set ${configPath}.reclaim to true for one \`pulumi up\`. If a stack that was renamed still manages them, drop this one with \`pulumi stack rm --force\`, and make one under a name that has not been used.`;
  return [
    changes.length > 0
      ? Finding.error(`${found} This run would ${changes.join(", ")}. ${fix}`)
      : Finding.warning(`${found} They are left as they are, whatever the config says. ${fix}`),
  ];
}

function changesTo(clone: Clone): string[] {
  const { name, live, replicas, amiId, instanceType } = clone;
  if (!live) return [`make ${name} again`];
  return [
    ...(grows(clone) ? [`grow ${name}`] : []),
    ...(replicas < live.spec.replicas ? [`shrink ${name}`] : []),
    ...(amiId !== awsOf(live)?.ami?.id ? [`change the AMI of ${name}`] : []),
    ...(instanceType && instanceType !== awsOf(live)?.instanceType
      ? [`change the instance type of ${name}`]
      : []),
  ];
}
