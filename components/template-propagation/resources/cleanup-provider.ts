// What becomes of a Template from `files` when the stack lets go of it. OpenShift may refuse to delete one
// that has VMs, and they would lose their Template, so whether it goes is decided then, not in advance.
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { sameJson } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { ObjectName } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import { Linker, nameOf, namespaceOf } from "../sources/templates/links.ts";
import { vmScope } from "../config/scope.ts";
import type { TemplateCleanup } from "../plan/applied-templates.ts";
import { listVms } from "../plan/list-vms.ts";
import { TEMPLATE_KINDS } from "../vm/kinds.ts";
import type { TemplateKind } from "../config/args.ts";
import { otherKind } from "../sources/templates/list-templates.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION } from "../vm/annotations.ts";

async function hasVms(api: KubeApi, { template, rules }: TemplateCleanup): Promise<boolean> {
  const linker = new Linker([template], rules);
  const home = namespaceOf(template);
  const reach = (rules.reach ?? []).filter((each) => each.template === template);
  const scopes = [[], rules.vmNamespaces].map((namespaces) =>
    vmScope({ vms: { namespaces, selector: "" }, reach }, [home]),
  );
  for (const scope of scopes.slice(0, rules.vmNamespaces.length > 0 ? 2 : 1)) {
    for await (const page of listVms(api, scope, { metadataOnly: true })) {
      if (page.some(({ metadata }) => sameJson(linker.resolve(metadata), { template }))) return true;
    }
  }
  return false;
}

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
  const { version, annotations = {}, uid } = (await findTemplate(api, kind, name)) ?? {};
  if (!version || annotations[APPLIED_BY_ANNOTATION] !== cleanup.owner) return;
  const reason = annotations[ADOPTED_ANNOTATION]
    ? "it was there before this stack"
    : !(await isConverted(api, cleanup, name)) &&
      (await hasVms(api, cleanup).then(
        (found) => found && "VMs come from it",
        () => "its VMs could not be listed",
      ));
  const keptBecause =
    reason ||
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
    delete: (_id, old) => cleanUp(old, log),
  });
}

export default createCleanupProvider();
