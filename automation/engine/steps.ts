// Turns the engine's events into the steps of a report, one for each resource that changes.
import type { StepEventMetadata } from "@pulumi/pulumi/automation/index.js";
import { digest } from "../../components/platform/json.ts";
import { type Deletion, nameOfDeletion, type Permit } from "../../components/platform/run-report.ts";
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

const COMPONENT = /^shiftyard:index:/;
/** Resources that reports leave out, since the other steps or the per-VM plan show what their changes mean. */
const BOOKKEEPING = /^pulumi:|^pulumi-nodejs:dynamic\/shiftyard:(\w*Memory|TemplateRollout)$/;
/** Nothing publishes the deletions of a program's own resources, so those are known by their type. */
const MACHINES = /:(MachineSet|VirtualMachine)$/;
const TYPES: Record<Deletion["kind"], string> = {
  Domain: "pulumi-nodejs:dynamic/shiftyard:Domain",
  MachineSet: "kubernetes:machine.openshift.io/v1beta1:MachineSet",
  Node: "kubernetes:core/v1:Node",
  Template: "kubernetes:template.openshift.io/v1:Template",
  VirtualMachineTemplate: "kubernetes:template.kubevirt.io/v1beta1:VirtualMachineTemplate",
};

export function nameInUrn(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

/**
 * A step is destructive if a component has published it as a deletion, if it removes a whole component, or if it
 * deletes or replaces a machine that the program declares outside the components.
 */
export function stepsOf(events: readonly StepEventMetadata[], published: Permit = []): EngineStep[] {
  const removals = events.filter(({ op, type }) => op === "delete" && COMPONENT.test(type));
  const removed = new Set(removals.map(({ urn }) => urn));
  const unseen = new Set(published.flatMap(({ component, urn }) => (component === "Unseen" ? urn : [])));
  const steps = new Map<string, EngineStep>();
  // Of a replacement's events, those with the new inputs are sorted last, so that they overwrite the others.
  for (const event of events.toSorted((a, b) => Number(Boolean(a.new)) - Number(Boolean(b.new)))) {
    const step = stepOf(event);
    const parent = parentOf(event);
    // A component that cannot be seen into may fail to declare children which `up` keeps.
    if (!step || (event.op === "delete" && unseen.has(parent))) continue;
    // Components retain what their own cleanup deletes.
    steps.set(step.urn, removed.has(parent) ? { ...step, action: "delete" } : step);
  }
  // A component that has left the program cannot say what goes with it.
  for (const { type, urn } of removals) steps.set(urn, destructiveStep("delete", type, nameInUrn(urn), urn));
  for (const report of published) {
    for (const deletion of report.component === "Deletions" ? report.deletions : []) {
      const step = deletionStep(deletion, report.urn, events);
      steps.set(step.urn, { ...step, ...steps.get(step.urn), action: step.action, destructive: true });
    }
  }
  const rank = ({ destructive, action }: Step) => ORDER.indexOf(action) - (destructive ? ORDER.length : 0);
  return [...steps.values()].sort((a, b) => rank(a) - rank(b) || (a.urn < b.urn ? -1 : 1));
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
  const isOurs = urn.includes("shiftyard:index:");
  // Other people's resources may get a random name in each preview, so their values cannot be compared.
  const inputs = isOurs ? event.new?.inputs : undefined;
  return {
    action,
    type,
    name: nameInUrn(urn),
    urn,
    paths,
    destructive: !isOurs && MACHINES.test(type) && (action === "delete" || action === "replace"),
    fingerprint: digest([paths, inputs]),
  };
}

/** The step has the name and URN of the machine's resource, if the engine knows one. */
function deletionStep(
  deletion: Deletion,
  component: string,
  events: readonly StepEventMetadata[],
): EngineStep {
  const { action, kind, name, resource, from } = deletion;
  const child = events.find((event) => parentOf(event) === component && nameInUrn(event.urn) === resource);
  if (child) return destructiveStep(action, child.type, nameInUrn(child.urn), child.urn);
  // This is only an id. It sorts after the URNs of resources.
  const urn = `urn:shiftyard:${from ?? nameInUrn(component)}/${name}`;
  return destructiveStep(action, TYPES[kind], nameOfDeletion(deletion), urn);
}

function destructiveStep(action: Step["action"], type: string, name: string, urn: string): EngineStep {
  return { action, type, name, urn, paths: [], destructive: true, fingerprint: "" };
}

function parentOf(event: StepEventMetadata): string {
  return (event.new ?? event.old)?.parent ?? "";
}

/** `delete MachineSet rhel-a`. */
export function describeStep({ action, type, name }: Step): string {
  return `${action} ${type.split(":").at(-1)} ${name}`;
}
