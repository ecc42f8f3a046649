// Whether a MachineSet can be the source of a clone.
import { type AwsConfig, awsOf, type MachineSet, ROLE_LABEL } from "../objects.ts";

/** The annotation that tells the autoscaler which labels the Nodes of an empty set would have. */
export const CAPACITY_LABELS = "capacity.cluster-autoscaler.kubernetes.io/labels";

export type Architecture = "x86_64" | "arm64";

/** Graviton families have a `g` right after their generation, as in m6g and im4gn. p6e-gb200 has Grace CPUs. */
export function architectureOfType(instanceType: string): Architecture {
  return /^(a1\.|[a-z]+\d+g|\w+-gb\d)/.test(instanceType) ? "arm64" : "x86_64";
}

/** Such a set is only a mirror of one of Cluster API, and edits to it are overwritten or refused. */
export function isMigrated({ spec, status }: MachineSet): boolean {
  return [spec, status].some(({ authoritativeAPI: api }) => api && api !== "MachineAPI");
}

/** Why this set cannot be cloned, whatever the config says. */
export function whyNotClonable(set: MachineSet): string | undefined {
  const { template } = set.spec;
  if (set.metadata.deletionTimestamp) return "it is being deleted";
  if (!template) return "it is not a valid AWS MachineSet";
  if (isMigrated(set)) return "Cluster API is in charge of it";
  if (roleOf(set) === "master") return "it belongs to the control plane";
  // The Windows Machine Config Operator claims every Machine with this label.
  if (template.metadata.labels?.["machine.openshift.io/os-id"] === "Windows") return "it is for Windows";
  if (JSON.stringify(template).includes("INFRANAME")) return "it still holds the placeholder INFRANAME";
  return undefined;
}

/** Why a set is cloned only if `sources` asks for it. `spotReason` is the answer for a spot set. */
export function whyNotClonedByDefault(set: MachineSet, spotReason: string): string | undefined {
  const role = roleOf(set);
  if (role !== "worker") return role ? `its role is ${role}` : "it has no role";
  return isSpot(awsOf(set)) ? spotReason : undefined;
}

export function isSpot(aws: AwsConfig | undefined): boolean {
  return aws?.spotMarketOptions !== undefined || aws?.marketType === "Spot";
}

/** EC2's families with GPUs or other accelerators, such as p4d, g6, inf2 and trn1. */
export function hasAccelerators(instanceType = ""): boolean {
  return /^(p|g|gr|dl|inf|trn|vt|f)\d/.test(instanceType);
}

function roleOf(set: MachineSet): string | undefined {
  return set.spec.template?.metadata.labels?.[ROLE_LABEL];
}

/** What the set's autoscaler annotation states, or else what its instance type implies. */
export function architectureOf({ metadata, spec }: MachineSet): string {
  const capacity = metadata.annotations?.[CAPACITY_LABELS] ?? "";
  const stated = /kubernetes\.io\/arch=(\w+)/.exec(capacity)?.[1];
  return (
    stated?.replace("amd64", "x86_64") ??
    architectureOfType(spec.template?.spec.providerSpec.value.instanceType ?? "")
  );
}
