// Whether a MachineSet can be cloned, and what a clone takes from it.
import { isRootDevice } from "./clone.ts";
import {
  CLUSTER_LABEL,
  type MachineSet,
  ROLE_LABEL,
  type Selector,
  SET_LABEL,
  type Template,
} from "./machine-api.ts";
import { type Blueprint, OWNER_LABEL, PLAYBOOK_SUFFIX } from "./marks.ts";
import type { Spec } from "./config/resolve.ts";

// Keys by which GitOps tools, Hive and the autoscalers claim an object, or mark it for deletion.
const CLAIMS =
  /argoproj\.io\/|fluxcd\.io\/|helm\.sh\/|hive\.openshift\.io\/|redhat-cop\.io\/|open-cluster-management\.io\/|^app\.kubernetes\.io\/(instance|managed-by)$|^kubectl\.kubernetes\.io\/|autoscal|delete-machine$/;

/** Graviton families have a `g` right after their generation, as in m6g and im4gn. */
export function architectureOfType(instanceType: string): Spec["ami"]["architecture"] {
  return /^(a1\.|[a-z]+\d+g)/.test(instanceType) ? "arm64" : "x86_64";
}

/** Why no config should make a clone of this set, with the way round it where there is one. */
export function objectionTo(set: MachineSet, spec: Spec): string | undefined {
  const { template } = set.spec;
  if (set.metadata.deletionTimestamp) return "it is being deleted";
  if (!template) return "it is not a valid AWS MachineSet";
  if ([set.spec, set.status].some(({ authoritativeAPI: api }) => api && api !== "MachineAPI")) {
    return "Cluster API is in charge of it";
  }
  if (roleOf(set) === "master") return "it is of the control plane";
  // The Windows Machine Config Operator claims every Machine with this label.
  if (template.metadata.labels?.["machine.openshift.io/os-id"] === "Windows") return "it is for Windows";
  if (JSON.stringify(template).includes("INFRANAME")) return "it still holds the placeholder INFRANAME";
  const architecture = architectureOf(set, template);
  if (architecture !== spec.ami.architecture) {
    return `it is ${architecture}, and rhelWorkers.ami.architecture is ${spec.ami.architecture}`;
  }
  const roots = (template.spec.providerSpec.value.blockDevices ?? []).filter(isRootDevice);
  if (roots.length > 1) return "it has several block devices without a name";
  if (roots.length === 0 && !spec.rootDisk.sizeGiB) {
    return "none of its block devices would be RHEL's root disk, and the AMI's own is too small; set rhelWorkers.rootDisk.sizeGiB";
  }
  return undefined;
}

/** Why a set is cloned only if `sources` asks for it. */
export function reservationAbout(set: MachineSet): string | undefined {
  const role = roleOf(set);
  if (role !== "worker") return role ? `its role is ${role}` : "it has no role";
  if (set.spec.template?.spec.providerSpec.value.spotMarketOptions) {
    return "it is spot, and the replacement of a RHEL host does not join by itself";
  }
  return set.spec.replicas === 0 ? "it is empty" : undefined;
}

export function isClone({ metadata }: MachineSet): boolean {
  return metadata.labels?.[OWNER_LABEL] !== undefined || metadata.name.endsWith(PLAYBOOK_SUFFIX);
}

/** The playbook leaves no mark but the name, which it also puts in the selector. */
export function isPlaybookClone({ metadata, spec }: MachineSet): boolean {
  return (
    metadata.labels?.[OWNER_LABEL] === undefined &&
    metadata.name.endsWith(PLAYBOOK_SUFFIX) &&
    spec.selector.matchLabels?.[SET_LABEL] === metadata.name
  );
}

export function selectorFor(clone: string, template: Template): Selector {
  const cluster = template.metadata.labels?.[CLUSTER_LABEL];
  return { matchLabels: { ...(cluster && { [CLUSTER_LABEL]: cluster }), [SET_LABEL]: clone } };
}

export function capture(source: string, { metadata, spec }: Template, selector: Selector): Blueprint {
  // The image is left out, as the cluster itself rewrites it.
  const { ami, keyName, ...value } = spec.providerSpec.value;
  const labels = { ...unclaimed(metadata.labels), ...selector.matchLabels };
  const annotations = unclaimed(metadata.annotations);
  return {
    source,
    selector,
    template: {
      metadata: { labels, ...(Object.keys(annotations).length > 0 && { annotations }) },
      spec: { ...spec, providerSpec: { value } },
    },
  };
}

function unclaimed(map: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !CLAIMS.test(key)));
}

function roleOf(set: MachineSet): string | undefined {
  return set.spec.template?.metadata.labels?.[ROLE_LABEL];
}

function architectureOf({ metadata }: MachineSet, template: Template): string {
  const capacity = metadata.annotations?.["capacity.cluster-autoscaler.kubernetes.io/labels"] ?? "";
  const stated = /kubernetes\.io\/arch=(\w+)/.exec(capacity)?.[1];
  return (
    stated?.replace("amd64", "x86_64") ??
    architectureOfType(template.spec.providerSpec.value.instanceType ?? "")
  );
}
