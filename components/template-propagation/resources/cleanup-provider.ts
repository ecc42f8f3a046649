// Deletes or releases a Template from `files` when the stack lets go of it.
import type { KubeApi } from "../../platform/kube/api.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import type { ObjectName } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import type { TemplateKind } from "../config/args.ts";
import { childKey, type TemplateCleanup } from "../plan/applied-templates.ts";
import { whyKept } from "../plan/released-templates.ts";
import { otherKind } from "../sources/templates/list-templates.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION } from "../vm/annotations.ts";
import { nameOf, namespaceOf, TEMPLATE_KINDS } from "../vm/kinds.ts";

async function findTemplate(api: KubeApi, kind: TemplateKind, name: ObjectName) {
  for (const version of TEMPLATE_KINDS[kind]) {
    const found = await api.get(version, name);
    if (found) return { version, ...found.metadata };
  }
  return undefined;
}

/** Whether the stack now applies the other kind under this name, which the VMs then follow. */
async function isConverted(
  api: KubeApi,
  { kind, owner }: TemplateCleanup,
  name: ObjectName,
): Promise<boolean> {
  const other = await findTemplate(api, otherKind(kind ?? "Template"), name).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  return other?.annotations?.[APPLIED_BY_ANNOTATION] === owner;
}

async function cleanUp(cleanup: TemplateCleanup, log: (line: string) => void): Promise<void> {
  const api = await connectVerified(cleanup.cluster, cleanup.identity);
  const name = { namespace: namespaceOf(cleanup.template), name: nameOf(cleanup.template) };
  const kind = cleanup.kind ?? "Template";
  const found = await findTemplate(api, kind, name);
  if (found?.annotations?.[APPLIED_BY_ANNOTATION] !== cleanup.owner) return;
  const { version, uid } = found;
  const keptBecause =
    (await whyKept(api, found, cleanup.rules, await isConverted(api, cleanup, name))) ??
    (await api.delete(version, name, { preconditions: { uid } }).catch((error: unknown) => {
      if (hasStatus(error, 400, 403)) return `the server keeps it (${error.detail})`;
      throw error;
    }));
  if (!keptBecause) return;
  await api.patch(version, name, {
    metadata: { annotations: { [APPLIED_BY_ANNOTATION]: null, [ADOPTED_ANNOTATION]: null } },
  });
  log(`${kind} ${cleanup.template} stays on the cluster: ${keptBecause}.`);
}

export function createCleanupProvider(log = progress): ReturnType<typeof defineProvider> {
  return defineProvider({
    ...storeOnly<TemplateCleanup>(() => "claim"),
    succeeds: (inputs, old) => childKey(inputs) === childKey(old) && inputs.owner === old.owner,
    // Under `up --replace` the Template is still in `files`, and the new resource has taken it on.
    delete: (_id, old, successor) => (successor ? undefined : cleanUp(old, log)),
  });
}

export default createCleanupProvider();
