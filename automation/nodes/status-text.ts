// The tables in which `status` shows the nodes of a LibvirtCluster.
import { someOf } from "../../components/platform/text.ts";
import type { LibvirtClusterNodeStatus, StackStatus } from "../report.ts";

type Table = [head: string[], rows: string[][]];

export function nodeTables({ nodes = [] }: StackStatus): Table[] {
  const labels = nodes.map(({ hostname }) => hostname.replace(/\..*/, ""));
  // Two clusters of one stack may each have a master-0.
  const names = new Set(labels).size === nodes.length ? labels : nodes.map(({ hostname }) => hostname);
  const states = nodes.map((node, index) => [
    names[index] ?? "",
    node.role,
    node.vm,
    node.node,
    ...[node.clientCertificateEnds, node.servingCertificateEnds].map((end) =>
      end ? `${end.slice(0, 16)}Z` : "-",
    ),
  ]);
  const remarks = nodes.flatMap((node, index) => remarksOn(node).map((text) => [names[index] ?? "", text]));
  const tables: Table[] = [
    [["Host", "Role", "VM", "Node", "Client cert ends", "Serving cert ends"], states],
    [["Host", "Needs attention"], remarks],
  ];
  return tables.filter(([, rows]) => rows.length > 0);
}

function remarksOn({ problems, pendingRequests, awaitingRestart }: LibvirtClusterNodeStatus): string[] {
  return [
    ...problems,
    ...(pendingRequests.length > 0 ? [`pending certificate requests: ${someOf(pendingRequests)}`] : []),
    ...(awaitingRestart.length > 0 ? [`from its next start: ${awaitingRestart.join(", ")}`] : []),
  ];
}
