// Counts the runs that have found a request to approve, a certificate to renew or a silent API. The count is a trigger of
// the wait for the nodes, which does that work, since only a command can show its progress for half an hour.
import { randomUUID } from "node:crypto";
import { defineProvider, storeOnly } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";

export interface RenewalOutputs {
  revision: number;
}

export default defineProvider<{ isDue: boolean }, RenewalOutputs, RenewalOutputs>({
  ...storeOnly<RenewalOutputs>(() => randomUUID()),
  check: ({ isDue }, old) => ({ revision: nextRevision(old?.revision, isDue) }),
});
