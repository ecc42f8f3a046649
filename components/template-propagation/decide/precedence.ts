// Where two sources want one field, the later wins. The earlier one's change is then left out, and is no conflict.
import type { ChangeContext, Proposal, ProposedChange } from "../sources/source.ts";
import { overlaps } from "../vm/model/changed-paths.ts";
import { sameAt } from "../vm/model/equality.ts";
import { samePath } from "../vm/model/tree.ts";
import { unitOf } from "./decision.ts";

/** The changes of all proposals, in the order in which they are made. */
export function gatherChanges(proposals: readonly Proposal[], context: ChangeContext): ProposedChange[] {
  return proposals.reduce<ProposedChange[]>((earlier, proposal) => {
    const own = proposal.changes(context);
    const overrulings = (earlier.length > 0 && proposal.overrules?.(context.live)) || [];
    const resumed = earlier.filter((change) => own.some((later) => makesWayFor(later, change)));
    for (const change of resumed) change.edited = false;
    const others = earlier.filter((change) => !resumed.includes(change));
    for (const [name, unit] of Map.groupBy(others, unitOf)) {
      const paths = unit.flatMap(({ path, movedFrom }) => (movedFrom ? [path, movedFrom] : [path]));
      const overruling = overrulings.findLast(({ path }) => overlaps(paths, path));
      if (!overruling) continue;
      // In a unit of their own, they do not take the winner's change down with them.
      for (const change of unit)
        Object.assign(change, { veto: overruling.reason, unit: `overruled ${name}` });
    }
    return [...others, ...own, ...resumed];
  }, []);
}

/** Whether a change gives back the very value that an earlier source had left, so that its change can follow. */
function makesWayFor({ givesBack, edited, path, desired }: ProposedChange, earlier: ProposedChange): boolean {
  return (
    givesBack === true &&
    !edited &&
    samePath(path, earlier.path) &&
    sameAt(path, desired, earlier.renderedBase)
  );
}
