import { join } from "node:path";
import { writeAtomically } from "./files.ts";

/** If this names a folder, components write what they found there as JSON, one file each. */
export const REPORT_DIR_VARIABLE = "SHIFTYARD_REPORT_DIR";

export function publishReport(name: string, report: object): void {
  const folder = process.env[REPORT_DIR_VARIABLE];
  if (folder)
    writeAtomically(join(folder, `${encodeURIComponent(name)}.json`), `${JSON.stringify(report, null, 2)}\n`);
}

/** A Node that a run deletes with its Machine. Where the Machine API picks among equals, the name is "1 of a, b". */
export interface RemovedNode {
  name: string;
  /** Its MachineSet. */
  set: string;
}

/** The engine shows a shrinking MachineSet as one more update, so its Nodes are reported apart. */
export interface RemovedNodesReport {
  component: "RemovedNodes";
  nodes: RemovedNode[];
}

export function publishRemovedNodes(name: string, nodes: RemovedNode[]): void {
  const report: RemovedNodesReport = { component: "RemovedNodes", nodes };
  if (nodes.length > 0) publishReport(`${name}/removed-nodes`, report);
}
