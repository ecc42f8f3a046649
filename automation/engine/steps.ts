// Turns the engine's events into the steps of a report, one for each resource that changes.
import type { StepEventMetadata } from "@pulumi/pulumi/automation/index.js";
import { digest } from "../../components/platform/json.ts";
import type { RemovedNode } from "../../components/platform/run-report.ts";
import type { Step } from "../report.ts";

export interface EngineStep extends Step {
  /** Differs when the step would write something else. */
  fingerprint: string;
}

/** In the order of a report. The engine reports one replacement as up to three steps. */
const ACTIONS: Record<string, Step["action"]> = {
  delete: "delete",
  replace: "replace",
  "create-replacement": "replace",
  "import-replacement": "replace",
  "delete-replaced": "replace",
  create: "create",
  update: "update",
  import: "import",
};
const ORDER = [...new Set(Object.values(ACTIONS)), "forget"];

const MACHINES = /(^pulumi-nodejs:dynamic\/shiftyard:Domain|:MachineSet|:VirtualMachine)$/;
/** Resources that reports leave out, since the other steps or the per-VM plan show what their changes mean. */
const BOOKKEEPING = /^pulumi:|^pulumi-nodejs:dynamic\/shiftyard:(\w*Memory|TemplateRollout)$/;
const GUARD = /^pulumi-nodejs:dynamic\/shiftyard:(RhelWorkers|WorkerPools)Guard$/;
const DOMAIN = "pulumi-nodejs:dynamic/shiftyard:Domain";
const MACHINE_SET = "kubernetes:machine.openshift.io/v1beta1:MachineSet";

export function nameInUrn(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

export function stepsOf(
  events: readonly StepEventMetadata[],
  removedNodes: readonly RemovedNode[] = [],
): EngineStep[] {
  const steps = new Map<string, EngineStep>();
  // Of a replacement's events, those with the new inputs are sorted last, so that they overwrite the others.
  for (const event of events.toSorted((a, b) => Number(Boolean(a.new)) - Number(Boolean(b.new)))) {
    const step = stepOf(event);
    if (step) steps.set(step.urn, step);
  }
  const rank = ({ destructive, action }: Step) => ORDER.indexOf(action) - (destructive ? ORDER.length : 0);
  return [
    ...steps.values(),
    ...events.flatMap(orphanDeletions),
    ...events.flatMap((event) => domainDeletions(event, [...steps.values()])),
    ...removedNodes.map(nodeDeletion),
  ].sort((a, b) => rank(a) - rank(b) || (a.urn < b.urn ? -1 : 1));
}

export function stepOf(event: StepEventMetadata): EngineStep | undefined {
  const { urn, type, old } = event;
  const planned = ACTIONS[event.op];
  if (!planned || BOOKKEEPING.test(type) || !(event.new ?? old)?.custom) return undefined;
  const action = planned === "delete" && old?.retainOnDelete ? "forget" : planned;
  const detailed = Object.keys(event.detailedDiff ?? {});
  const paths = [...new Set(detailed.length > 0 ? detailed : [...(event.keys ?? []), ...(event.diffs ?? [])])]
    .filter((path) => !path.startsWith("__"))
    .sort();
  // Other people's resources may get a random name in each preview, so their values cannot be compared.
  const inputs = urn.includes("shiftyard:index:") ? event.new?.inputs : undefined;
  const destructive = (action === "delete" || action === "replace") && MACHINES.test(type);
  return {
    action,
    type,
    name: nameInUrn(urn),
    urn,
    paths,
    destructive,
    fingerprint: digest([paths, inputs]),
  };
}

/** The Node guard deletes retired MachineSets that the state has lost, for which there is no step. */
function orphanDeletions({ type, op, urn, old, new: next }: StepEventMetadata): EngineStep[] {
  const retired: unknown = GUARD.test(type) && ["create", "update"].includes(op) && next?.inputs.retired;
  if (!Array.isArray(retired)) return [];
  const known = Object.keys((old?.inputs.sets ?? {}) as object);
  return retired
    .map(String)
    .filter((name) => !known.includes(name))
    .map((name) => {
      const deletion = { action: "delete", type: MACHINE_SET, name, urn: `${urn}/${name}` } as const;
      return { ...deletion, paths: [], destructive: true, fingerprint: "" };
    });
}

/** LibvirtCluster also removes VMs that the state has lost, for which there is no step that deletes or replaces. */
function domainDeletions(
  { type, op, urn, new: next }: StepEventMetadata,
  steps: readonly Step[],
): EngineStep[] {
  const remove: unknown =
    type === `${DOMAIN}Removal` && ["create", "update"].includes(op) && next?.inputs.remove;
  if (!Array.isArray(remove)) return [];
  return (remove as { resource: string }[])
    .filter(({ resource }) => !steps.some(({ name, destructive }) => destructive && name === resource))
    .map(({ resource: name }) => {
      const deletion = { action: "delete", type: DOMAIN, name, urn: `${urn}/${name}` } as const;
      return { ...deletion, paths: [], destructive: true, fingerprint: "" };
    });
}

/** A Node is no resource of the stack, so its `urn` is only an id. It sorts after those of MachineSets. */
function nodeDeletion({ name, set }: RemovedNode): EngineStep {
  const deletion = {
    action: "delete",
    type: "kubernetes:core/v1:Node",
    urn: `urn:shiftyard:${set}/${name}`,
  } as const;
  return { ...deletion, name: `${name} (from ${set})`, paths: [], destructive: true, fingerprint: "" };
}

/** `delete MachineSet rhel-a`. */
export function describeStep({ action, type, name }: Step): string {
  return `${action} ${type.split(":").at(-1)} ${name}`;
}
