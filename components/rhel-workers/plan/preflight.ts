// What can be known to go wrong before any instance is paid for, or any Node is lost.
import { type Clone, grows } from "../../machine-api/clones/clone.ts";
import { architectureOfType, hasAccelerators } from "../../machine-api/clones/eligibility.ts";
import { withOverrides } from "../../machine-api/clones/overrides.ts";
import { shrinkErrors } from "../../machine-api/guard/node-loss.ts";
import {
  type Machine,
  machinesOf,
  NAMESPACE,
  nodesOf,
  PAUSED_ANNOTATION,
} from "../../machine-api/objects.ts";
import {
  checkClones,
  rootDiskErrors,
  sourceReservationOf,
  tagWarnings,
} from "../../machine-api/preflight.ts";
import { Finding } from "../../platform/findings.ts";
import { selects } from "../../platform/kube/label-selector.ts";
import { someOf } from "../../platform/text.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { checkHandOver } from "./check-hand-over.ts";
import type { CurrentState } from "./current-state.ts";
import { RHEL_ROOT_DEVICE } from "./image.ts";
import type { Plan } from "./plan.ts";

export async function checkPlan(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  return [
    ...plan.errors.map(Finding.error),
    ...checkCluster(spec, current, plan),
    ...(await checkHandOver(spec, current.files, isJoinPending(current, plan))),
  ];
}

export function checkCluster(spec: Spec, current: CurrentState, plan: Plan): Finding[] {
  const { clones } = plan;
  const { bastion, machines, healthChecks } = current;
  const overrides = { ...spec, rootDeviceName: RHEL_ROOT_DEVICE };
  const errors = [
    ...(bastion.state === "unusable" ? [bastion.error] : []),
    ...(spec.deleteJoined ? [] : shrinkErrors(clones, current, spec.replicas, `${CONFIG_PATH}.replicas`)),
    ...architectureErrors(clones, spec),
    ...new Set(
      clones.flatMap(({ record }) =>
        rootDiskErrors(withOverrides(record.template, overrides), overrides, CONFIG_PATH),
      ),
    ),
  ];
  const warnings = [
    ...clones.flatMap((clone) => [...sourceWarnings(clone, spec), ...autoscalerWarnings(clone)]),
    ...tagWarnings(spec.tags, CONFIG_PATH),
  ];
  const joining = clones.filter((clone) => awaitsJoin(clone, machines));
  return [
    ...errors.map(Finding.error),
    ...checkClones(plan, current, spec, CONFIG_PATH),
    ...warnings.map(Finding.warning),
    ...(clones.some(grows) ? checkNewMachines(spec, current) : []),
    ...healthCheckWarnings(joining, healthChecks).map(Finding.warning),
  ];
}

/** Red Hat's own images do not boot in FIPS mode, but one that the config names, or its user data, may. */
function fipsFinding({ ami, userDataSecret, allowUnsupported }: Spec): Finding {
  const need = "This cluster runs in FIPS mode, which a RHEL host must be in too before it can join.";
  return ami.id || userDataSecret || allowUnsupported
    ? Finding.warning(`${need} Check that the hosts boot in that mode.`)
    : Finding.error(
        `${need} Set rhelWorkers.ami.id to an image that boots in that mode. If your own playbook turns it on, set rhelWorkers.allowUnsupported to true.`,
      );
}

function checkNewMachines(
  spec: Spec,
  { version, healthChecks, hasUserData, isFips }: CurrentState,
): Finding[] {
  const findings = whyUnsupported(spec.ami.rhel, version).map((reason) =>
    spec.allowUnsupported
      ? Finding.warning(reason)
      : Finding.error(`${reason} To make the Machines anyway, set rhelWorkers.allowUnsupported to true.`),
  );
  if (isFips) findings.push(fipsFinding(spec));
  if (hasUserData === false) {
    findings.push(
      Finding.error(
        `rhelWorkers.userDataSecret: there is no Secret ${spec.userDataSecret} in ${NAMESPACE}. Create it, with the key userData.`,
      ),
    );
  }
  if (!version) {
    findings.push(
      Finding.note("The cluster's version cannot be read. From OpenShift 4.19 on, RHEL hosts cannot join."),
    );
  }
  if (!healthChecks) {
    findings.push(
      Finding.note("MachineHealthChecks cannot be read. One may delete hosts that are slow to join."),
    );
  }
  return findings;
}

/** Whether any host will lack a Node once the plan is applied. */
export function isJoinPending({ machines }: CurrentState, { clones }: Plan): boolean {
  return clones.some((clone) => awaitsJoin(clone, machines));
}

/** Whether the clone has hosts that are not Nodes, or is about to. */
function awaitsJoin({ replicas, live }: Clone, machines: readonly Machine[]): boolean {
  if (!live) return replicas > 0;
  const nodes = nodesOf(live, machines).length;
  return replicas > 0 && nodes < Math.max(replicas, machinesOf(live, machines).length);
}

/** Why openshift-ansible would refuse such hosts. An AMI given by id has no known release. */
export function whyUnsupported(rhel: string | undefined, cluster: string | undefined): string[] {
  const rank = (version: string | undefined) => {
    const [major = NaN, minor = NaN] = (version ?? "").split(".").map(Number);
    return major * 1000 + minor;
  };
  const os = rank(rhel);
  const openshift = rank(cluster);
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

function architectureErrors(clones: readonly Clone[], { instanceType, ami }: Spec): string[] {
  const misfits = (type: string | undefined) =>
    type !== undefined && architectureOfType(type) !== ami.architecture;
  const start = `rhelWorkers.ami.architecture: ${ami.architecture} does not fit`;
  if (instanceType)
    return misfits(instanceType) ? [`${start} the instanceType ${instanceType}. Change one of them.`] : [];
  return clones
    .filter(({ live, record }) => live && misfits(record.template.spec.providerSpec.value.instanceType))
    .map(({ name }) => `${start} the instance type of ${name}. Set instanceType, or leave its source out.`);
}

/** What a clone inherits that is costly, or cannot work on RHEL. */
function sourceWarnings(clone: Clone, { sources }: Spec): string[] {
  const { name, live, instanceType, record } = clone;
  const warnings: string[] = [];
  const isDefault = sources.names.length === 0 && !sources.selector;
  if (!live && isDefault && hasAccelerators(record.template.spec.providerSpec.value.instanceType)) {
    warnings.push(
      `${record.source} is a GPU set, and is cloned only because it has the role worker: ${name} would run ${instanceType}. If you do not want that, add it to rhelWorkers.sources.exclude.`,
    );
  }
  const reservation = sourceReservationOf(clone);
  if (reservation) {
    warnings.push(
      `${name} inherits the capacity reservation ${reservation}. One for Linux/UNIX does not take RHEL, and the Machines would fail. Unless it is for RHEL, add ${record.source} to rhelWorkers.sources.exclude.`,
    );
  }
  return warnings;
}

function autoscalerWarnings({ name, live }: Clone): string[] {
  const keys = Object.keys(live?.metadata.annotations ?? {}).filter((key) =>
    /machineautoscaler$|autoscaler-node-group/.test(key),
  );
  if (keys.length === 0) return [];
  return [
    `${name} is annotated for the autoscaler, whose RHEL hosts would never join. Delete its MachineAutoscaler if it has one, and run \`oc annotate -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${keys.join("- ")}-\`.`,
  ];
}

function healthCheckWarnings(clones: readonly Clone[], checks: CurrentState["healthChecks"] = []): string[] {
  return checks.flatMap(({ metadata, spec: { selector, nodeStartupTimeout } }) => {
    const covered = clones.filter(({ record }) => selects(selector, record.template.metadata.labels));
    // A timeout of zero, in any unit, turns the rule off.
    const isOff = PAUSED_ANNOTATION in metadata.annotations || !/[1-9]/.test(nodeStartupTimeout);
    if (covered.length === 0 || isOff) return [];
    return `MachineHealthCheck ${metadata.name} deletes a Machine of ${someOf(covered.map(({ name }) => name))} that has no Node after ${nodeStartupTimeout}. Until the hosts have joined, annotate it with ${PAUSED_ANNOTATION}, or raise its nodeStartupTimeout.`;
  });
}
