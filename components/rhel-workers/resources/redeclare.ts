// For a preview that cannot plan. Which children there are follows from the state, and from which args are given.
import { redeclareClones } from "../../machine-api/resources/redeclare.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { redeclared } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { waitCommand } from "../../platform/pulumi/wait-command.ts";
import type { RhelWorkersArgs } from "../config/args.ts";
import { redeclareKeyPair } from "./aws.ts";
import { JOIN_PROBE, SSH_PROBE } from "./hand-over.ts";
import { JOIN_ROUND } from "./join-round.ts";
import { MEMORY } from "./memory.ts";
import { TYPES } from "./types.ts";

export async function redeclareResources(scope: Scope, args: RhelWorkersArgs): Promise<void> {
  await redeclareClones(scope, MEMORY, TYPES);
  if (args.publicKeyFile) await redeclareKeyPair(scope);
  const unknown = { input: orUnknown(undefined), triggers: orUnknown<string[]>(undefined) };
  if (args.waitForSsh !== false) await waitCommand(scope, "ssh", { probe: SSH_PROBE, ...unknown });
  if (!args.joinCommand) return;
  redeclared(scope, "join-round", JOIN_ROUND);
  await waitCommand(scope, "join", { probe: JOIN_PROBE, ...unknown });
}
