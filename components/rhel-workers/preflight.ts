// What can be known to go wrong before any instance is paid for, or any Node is lost.
import { someOf } from "../platform/text.ts";
import { failureOf } from "./hosts.ts";
import { type Machine, machinesOf, NAMESPACE, nodesOf, selects } from "./machine-api.ts";
import { nodeLosses } from "./node-loss.ts";
import { type Clone, grows, type Plan } from "./plan.ts";
import { architectureOfType } from "./source.ts";
import type { Spec } from "./config/resolve.ts";
import type { Survey } from "./survey.ts";

const PAUSED = "cluster.x-k8s.io/paused";

export interface Findings {
  faults: string[];
  warnings: string[];
  notes: string[];
}

export function preflight(plan: Plan, survey: Survey, spec: Spec): Findings {
  const { clones } = plan;
  const { bastion, machines, version, healthChecks } = survey;
  const faults = [
    ...(bastion.state === "unusable" ? [bastion.fault] : []),
    ...(spec.deleteJoined ? [] : nodeLosses(plan, machines, spec)),
    ...architectureFaults(clones, spec),
  ];
  const warnings = clones.flatMap((clone) => cloneWarnings(clone, machines));
  const notes: string[] = [];
  if (clones.some(grows)) {
    const reasons = unsupported(spec.ami.rhel, version);
    if (spec.allowUnsupported) warnings.push(...reasons);
    else
      faults.push(
        ...reasons.map(
          (reason) => `${reason} To make the Machines anyway, set rhelWorkers.allowUnsupported to true.`,
        ),
      );
    if (survey.hasUserData === false) {
      faults.push(
        `rhelWorkers.userDataSecret: there is no Secret ${spec.userDataSecret} in ${NAMESPACE}. Create it, with the key userData.`,
      );
    }
    if (!version)
      notes.push("The cluster's version cannot be read. From OpenShift 4.19 on, RHEL hosts cannot join.");
    if (!healthChecks)
      notes.push("MachineHealthChecks cannot be read. One may delete hosts that are slow to join.");
  }
  warnings.push(
    ...healthCheckWarnings(
      clones.filter((clone) => awaitsJoin(clone, machines)),
      healthChecks,
    ),
  );
  return { faults, warnings, notes };
}

/** Whether the clone has hosts that are not Nodes, or is about to. */
export function awaitsJoin({ replicas, live }: Clone, machines: readonly Machine[]): boolean {
  if (!live) return replicas > 0;
  const nodes = nodesOf(live, machines).length;
  return replicas > 0 && nodes < Math.max(replicas, machinesOf(live, machines).length);
}

/** Why openshift-ansible would refuse such hosts. An AMI given by id has no known release. */
export function unsupported(rhel: string | undefined, cluster: string | undefined): string[] {
  const rank = (version: string | undefined) => {
    const [major = NaN, minor = NaN] = (version ?? "").split(".").map(Number);
    return major * 1000 + minor;
  };
  const [os, openshift] = [rank(rhel), rank(cluster)];
  const reasons: [boolean, string][] = [
    [openshift >= 4019, `The cluster runs OpenShift ${cluster}, and from 4.19 on RHEL hosts cannot join.`],
    [os >= 9000, `rhelWorkers.ami.rhel: no OpenShift release supports workers on RHEL ${rhel}. Use "8.10".`],
    [
      os < 8004 && openshift >= 4010,
      `rhelWorkers.ami.rhel: OpenShift ${cluster} refuses RHEL ${rhel}. Use "8.10".`,
    ],
    [
      os >= 8000 && openshift < 4009,
      `rhelWorkers.ami.rhel: OpenShift ${cluster} takes only RHEL 7, not ${rhel}.`,
    ],
  ];
  return reasons.flatMap(([applies, reason]) => (applies ? [reason] : []));
}

function architectureFaults(clones: readonly Clone[], { instanceType, ami }: Spec): string[] {
  const misfits = (type: string | undefined) =>
    type !== undefined && architectureOfType(type) !== ami.architecture;
  const start = `rhelWorkers.ami.architecture: ${ami.architecture} does not fit`;
  if (instanceType)
    return misfits(instanceType) ? [`${start} the instanceType ${instanceType}. Change one of them.`] : [];
  return clones
    .filter(({ live, blueprint }) => live && misfits(blueprint.template.spec.providerSpec.value.instanceType))
    .map(({ name }) => `${start} the instance type of ${name}. Set instanceType, or leave its source out.`);
}

function cloneWarnings({ name, live }: Clone, machines: readonly Machine[]): string[] {
  if (!live) return [];
  const warnings = machinesOf(live, machines).flatMap((machine) => failureOf(machine) ?? []);
  const claims = Object.keys(live.metadata.annotations ?? {}).filter((key) =>
    /machineautoscaler$|autoscaler-node-group/.test(key),
  );
  if (claims.length > 0) {
    warnings.push(
      `${name} is marked for the autoscaler, whose RHEL hosts would never join. Delete its MachineAutoscaler if it has one, and run \`oc annotate -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${claims.join("- ")}-\`.`,
    );
  }
  return warnings;
}

function healthCheckWarnings(clones: readonly Clone[], checks: Survey["healthChecks"] = []): string[] {
  return checks.flatMap(({ metadata, spec: { selector, nodeStartupTimeout } }) => {
    const covered = clones.filter(({ blueprint }) =>
      selects(selector, blueprint.template.metadata.labels ?? {}),
    );
    // A timeout of zero, in any unit, turns the rule off.
    const isOff = PAUSED in metadata.annotations || !/[1-9]/.test(nodeStartupTimeout);
    if (covered.length === 0 || isOff) return [];
    return `MachineHealthCheck ${metadata.name} deletes a Machine of ${someOf(covered.map(({ name }) => name))} that has no Node after ${nodeStartupTimeout}. Until the hosts have joined, annotate it with ${PAUSED}, or raise its nodeStartupTimeout.`;
  });
}
