// The VMs that are not written, by reason.
import { sum } from "../../../platform/collections.ts";
import { count, someOf } from "../../../platform/text.ts";
import type { PropagationReport } from "../../plan/types.ts";
import { REMEDIES } from "../../vm/reasons/remedies.ts";
import { capped, layOut, namesOf } from "./rows.ts";

export function leftAloneText(leftAlone: PropagationReport["leftAlone"], maxNames?: number): string {
  const total = sum(leftAlone.map(({ vms }) => vms.length));
  // A release is named once, however many Templates it had.
  const reasons = Map.groupBy(leftAlone, ({ reason, missingRelease }) =>
    missingRelease ? `base unknown: they come from ${missingRelease}` : reason,
  );
  const sections = [...reasons]
    .map(([reason, same]) => ({ reason, vms: same.flatMap(({ vms }) => vms) }))
    .sort((a, b) => b.vms.length - a.vms.length)
    .map(({ reason, vms }) => ({ heading: namesOf(vms, maxNames), rows: [], remarks: [reason] }));
  const releases = [...new Set(leftAlone.flatMap(({ missingRelease }) => missingRelease ?? []))].sort(
    (a, b) => a.localeCompare(b, "en", { numeric: true }),
  );
  return [
    `${count(total, "VM")} left alone`,
    ...layOut(capped(sections)),
    ...(releases.length > 0
      ? [`  history lacks ${someOf(releases, 60)}.`, `  ${REMEDIES.addRelease()}`]
      : []),
  ].join("\n");
}
