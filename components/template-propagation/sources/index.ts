import { instancetypes } from "./instancetypes/followed.ts";
import { rules } from "./rules/followed.ts";
import type { SourceKind } from "./source.ts";
import { templates } from "./templates/followed.ts";

/**
 * A VM is in the rollout of the first kind that follows it, and takes the changes of the later kinds there too.
 * So it gets all its changes in one write, with at most one restart. Where two want one field, the later wins.
 */
export const SOURCE_KINDS = { templates, instancetypes, rules } satisfies Record<string, SourceKind>;

export type SourceKindName = keyof typeof SOURCE_KINDS;
