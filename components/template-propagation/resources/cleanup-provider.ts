// Deletes or releases a Template from `files` when the stack lets go of it.
import { randomUUID } from "node:crypto";
import type { KubeApi } from "../../platform/kube/api.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import type { ObjectName } from "../../platform/kube/objects.ts";
import { inServedVersion } from "../../platform/kube/served-version.ts";
import { hasStatus, ifStatus } from "../../platform/kube/transport.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import type { TemplateKind } from "../config/args.ts";
import { childKey, type TemplateCleanup } from "../plan/files/applied-templates.ts";
import { whyKept } from "../plan/files/released-templates.ts";
import { otherKind } from "../sources/templates/list-templates.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION, CLAIM_ANNOTATION } from "../vm/annotations.ts";
import { parseKey, TEMPLATE_KINDS } from "../vm/kinds.ts";

function findTemplate(api: KubeApi, kind: TemplateKind, name: ObjectName) {
  return inServedVersion(TEMPLATE_KINDS[kind], async (version) => {
    const found = await api.get(version, name);
    return found && { version, ...found.metadata };
  });
}

/** Whether the stack now applies the other kind under this name, which the VMs then follow. */
async function isConverted(
  api: KubeApi,
  { kind, owner }: TemplateCleanup,
  name: ObjectName,
): Promise<boolean> {
  const other = await findTemplate(api, otherKind(kind ?? "Template"), name).catch(
    ifStatus([403], undefined),
  );
  return other?.annotations?.[APPLIED_BY_ANNOTATION] === owner;
}

async function locate(cleanup: TemplateCleanup) {
  const api = await connectVerified(cleanup.cluster, cleanup.identity);
  const name = parseKey(cleanup.template);
  const kind = cleanup.kind ?? "Template";
  return { api, name, kind, found: await findTemplate(api, kind, name) };
}

/**
 * Marks a Template that an earlier claim holds as this one's. The earlier claim may be deleted by a process that
 * has not seen its successor: in a later run, or because Pulumi's dynamic provider is replaced too.
 */
async function takeOver(id: string, cleanup: TemplateCleanup): Promise<void> {
  const { api, name, found } = await locate(cleanup);
  if (found?.annotations?.[APPLIED_BY_ANNOTATION] ?? found?.annotations?.[CLAIM_ANNOTATION])
    await api.patch(found.version, name, { metadata: { annotations: { [CLAIM_ANNOTATION]: id } } });
}

async function cleanUp(id: string, cleanup: TemplateCleanup, log: (line: string) => void): Promise<void> {
  const { api, name, kind, found } = await locate(cleanup);
  if (found?.annotations?.[APPLIED_BY_ANNOTATION] !== cleanup.owner) return;
  if ((found.annotations[CLAIM_ANNOTATION] ?? id) !== id) return;
  const { version, uid } = found;
  const keptBecause =
    (await whyKept(api, found, cleanup.rules, await isConverted(api, cleanup, name))) ??
    (await api.delete(version, name, { preconditions: { uid } }).catch((error: unknown) => {
      if (hasStatus(error, 400, 403)) return `the server keeps it (${error.detail})`;
      throw error;
    }));
  if (!keptBecause) return;
  await api.patch(version, name, {
    metadata: {
      annotations: { [APPLIED_BY_ANNOTATION]: null, [ADOPTED_ANNOTATION]: null, [CLAIM_ANNOTATION]: null },
    },
  });
  log(`${kind} ${cleanup.template} stays on the cluster: ${keptBecause}.`);
}

export function createCleanupProvider(log = progress): ReturnType<typeof defineProvider> {
  return defineProvider({
    ...storeOnly<TemplateCleanup>(() => "claim"),
    async create(inputs) {
      const id = randomUUID();
      await takeOver(id, inputs);
      return { id, outputs: inputs };
    },
    succeeds: (inputs, old) => childKey(inputs) === childKey(old) && inputs.owner === old.owner,
    // Under `up --replace` the Template is still in `files`, and the new resource has taken it on.
    delete: (id, old, successor) => (successor ? undefined : cleanUp(id, old, log)),
  });
}

export default createCleanupProvider();
