// The short names by which the plan counts what is not applied, and `shiftyard status --reason` lists it.
import type { PlannedChange } from "../vm/change.ts";
import { HAZARDS } from "../vm/reasons/hazards.ts";
import { REASONS } from "../vm/reasons/reasons.ts";

export const REASON_NAMES = [...Object.keys(HAZARDS), ...Object.keys(REASONS)];

/** What `allow` must name for a change, or else its reason's kind. Empty for a change that is applied. */
export function reasonNamesOf({ allow, kind }: PlannedChange): string[] {
  return allow?.length ? allow : kind ? [kind] : [];
}
