import { redeclareClones } from "../../machine-api/resources/redeclare.ts";
import { redeclared } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { MEMORY } from "./memory.ts";
import { ROLLOUT } from "./rollout.ts";
import { TYPES } from "./types.ts";

export function redeclareResources(scope: Scope): Promise<void> {
  redeclared(scope, "rollout", ROLLOUT);
  return redeclareClones(scope, MEMORY, TYPES);
}
