// What passes between the components and a `shiftyard` command that runs them: their reports, and its permit.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ShiftyardError } from "./errors.ts";
import { writeAtomically } from "./files.ts";
import { digest } from "./json.ts";
import { mockedRun } from "./mocked.ts";

/** If this names a folder, components write what they found there as JSON, one file each. */
export const REPORT_DIR_VARIABLE = "SHIFTYARD_REPORT_DIR";
/** If this names a file, it holds a `Permit` as JSON. */
export const PERMIT_VARIABLE = "SHIFTYARD_PERMIT";

export function publishReport(name: string, report: object): void {
  mockedRun()?.reports.push(report);
  const folder = process.env[REPORT_DIR_VARIABLE];
  if (folder)
    writeAtomically(join(folder, `${encodeURIComponent(name)}.json`), `${JSON.stringify(report, null, 2)}\n`);
}

/** A machine or Template that a run destroys, whether or not the engine has a step for it. */
export interface Deletion {
  /** `replace` builds another in its place. */
  action: "delete" | "replace";
  kind: "Domain" | "MachineSet" | "Node" | "Template" | "VirtualMachineTemplate";
  /** Its name on the cluster or hypervisor. */
  name: string;
  /** The name of the child resource that stands for it, if there is one. The state may have lost that child. */
  resource?: string;
  /** What it is a part of, such as a Node's MachineSet. */
  from?: string;
}

/** `shiftyard apply` decides from these alone whether a run destroys machines. */
export interface DeletionsReport {
  component: "Deletions";
  /** The component's URN. */
  urn: string;
  deletions: Deletion[];
}

/** A preview could not see into this component, because it does not know some of its args. */
export interface UnseenReport {
  component: "Unseen";
  urn: string;
}

/** What a preview has published. The update that follows it may destroy nothing else. */
export type Permit = (DeletionsReport | UnseenReport)[];

/** Publishes what a component is about to destroy. It throws if the run has a permit which lacks any of that. */
export function publishDeletions(urn: string, deletions: Deletion[]): void {
  if (deletions.length === 0) return;
  const report: DeletionsReport = { component: "Deletions", urn, deletions };
  publishReport(`deletions-${digest(report)}`, report);

  const permit = readPermit(urn);
  if (!permit) return;
  const permitted = permit
    .flatMap((each) => (each.component === "Deletions" ? each.deletions : []))
    .map(describeDeletion);
  const unplanned = deletions.map(describeDeletion).filter((text) => !permitted.includes(text));
  refuseIfUnseen(urn, unplanned);
  refuse("Its plan did not show that", unplanned);
}

/** Machines that have failed, or whose Node is not Ready or gone. They count as drift. */
export interface UnhealthyReport {
  component: "Unhealthy";
  machines: string[];
}

export function publishUnhealthy(machines: string[]): void {
  const report: UnhealthyReport = { component: "Unhealthy", machines };
  if (machines.length > 0) publishReport(`unhealthy-${digest(report)}`, report);
}

/** Machines that get a change only at their next start. They count as drift. */
export interface AwaitingRestartReport {
  component: "AwaitingRestart";
  machines: string[];
}

export function publishAwaitingRestart(machines: string[]): void {
  const report: AwaitingRestartReport = { component: "AwaitingRestart", machines };
  if (machines.length > 0) publishReport(`awaiting-restart-${digest(report)}`, report);
}

export function publishUnseen(urn: string): void {
  const report: UnseenReport = { component: "Unseen", urn };
  publishReport(`unseen-${digest(urn)}`, report);
}

/** Refuses `changes`, such as lower counts and restarts, if the run's plan could not see into the component. */
export function refuseIfUnseen(urn: string, changes: string[]): void {
  if (readPermit(urn)?.some(({ component }) => component === "Unseen"))
    refuse("Its plan could not show that, because some of its args were not known yet", changes);
}

export function nameOfDeletion({ name, from }: Deletion): string {
  return from ? `${name} (from ${from})` : name;
}

function describeDeletion(deletion: Deletion): string {
  return `${deletion.action} ${deletion.kind} ${nameOfDeletion(deletion)}`;
}

function readPermit(urn: string): Permit | undefined {
  const file = process.env[PERMIT_VARIABLE];
  if (!file) return undefined;
  return (JSON.parse(readFileSync(file, "utf8")) as Permit).filter((report) => report.urn === urn);
}

function refuse(reason: string, changes: string[]): void {
  if (changes.length === 0) return;
  const lines = changes.map((change) => `  ${change}`);
  throw new ShiftyardError(
    ["This component was stopped before it could:", ...lines, `${reason}. Plan again.`].join("\n"),
  );
}

/** Begins a provider's line that matters only while it works. The command shows it, and keeps it out of its report. */
export const PROGRESS_MARK = "... ";
