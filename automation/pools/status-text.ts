// The tables in which `status` shows worker pools and RHEL workers.
import type { StackStatus } from "../report.ts";

type Table = [head: string[], rows: string[][]];

export function workerTables({ workers = [] }: StackStatus): Table[] {
  const counts = workers.map(({ owner, pool, wanted, ready, outdated, failed }) => [
    pool ? `pool/${pool}` : "rhel",
    ...[wanted, ready, outdated, failed].map(String),
    owner,
  ]);
  const problems = workers.flatMap((group) =>
    group.problems.map(({ machine, kind, reason }) => [machine, kind, reason]),
  );
  const tables: Table[] = [
    [["Workers", "Wanted", "Ready", "Outdated", "Failed", "Owner"], counts],
    [["Machine", "Problem", "Reason"], problems],
  ];
  return tables.filter(([, rows]) => rows.length > 0);
}
