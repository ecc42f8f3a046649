import { HEALTH_CHECKS, NAMESPACE } from "../../machine-api/objects.ts";
import { redeclareClones } from "../../machine-api/resources/redeclare.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { redeclared } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { MEMORY } from "./memory.ts";
import { ROLLOUT } from "./rollout.ts";
import { TYPES } from "./types.ts";
import { declareHealthCheck } from "./updates.ts";

export async function redeclareResources(scope: Scope): Promise<void> {
  const rollout = redeclared(scope, "rollout", ROLLOUT);
  const provider = await redeclareClones(scope, MEMORY, TYPES);
  for (const [pool, name] of Object.entries((await knownValue(rollout.output("healthChecks"))) ?? {})) {
    const manifest = {
      apiVersion: HEALTH_CHECKS.apiVersion,
      kind: "MachineHealthCheck",
      metadata: { name, namespace: NAMESPACE },
      spec: orUnknown(undefined),
    };
    await declareHealthCheck(scope, pool, manifest, { provider, ignoreChanges: ["metadata"] });
  }
}
