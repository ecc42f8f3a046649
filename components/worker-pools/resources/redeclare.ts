import { redeclareClones } from "../../machine-api/resources/redeclare.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { MEMORY } from "./memory.ts";
import { TYPES } from "./types.ts";

export function redeclareResources(scope: Scope): Promise<void> {
  return redeclareClones(scope, MEMORY, TYPES);
}
