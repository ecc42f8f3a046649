import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";

export const JOIN_ROUND: DynamicType<{ kept: number }> = {
  name: "RhelWorkersJoinRound",
  module: "rhel-workers/join-round",
  outputs: ["kept"],
};

/** Counts the runs that found hosts to join. Each rise runs `joinCommand`, so it stops once all hosts are Nodes. */
export default defineMemory<boolean, number>(nextRevision);
