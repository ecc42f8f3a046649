// What becomes of a Template from `files` when the stack lets go of it. The plan asks, to say what a run deletes,
// and the cleanup asks again, since a VM may have been made from it meanwhile.
import { sameJson } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { keyOf, type Metadata } from "../../../platform/kube/objects.ts";
import { inServedVersion } from "../../../platform/kube/served-version.ts";
import { hasStatus, KubeError } from "../../../platform/kube/transport.ts";
import type { Deletion } from "../../../platform/run-report.ts";
import type { TemplateKind } from "../../config/args.ts";
import type { LinkRules } from "../../config/link-rules.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { followedKinds, isReachOf, vmScope } from "../../config/scope.ts";
import { kindOf } from "../../config/template-documents.ts";
import { Linker } from "../../sources/templates/links.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION } from "../../vm/annotations.ts";
import { namespaceOf, TEMPLATE_KINDS } from "../../vm/kinds.ts";
import { appliedBy } from "./applied-templates.ts";
import type { CurrentState } from "../current-state.ts";
import { listVms } from "../fleet/list-vms.ts";

/**
 * Why one of the stack's own Templates stays on the cluster, if so. `isConverted` says that the stack now applies
 * the other kind under this name, which the VMs then follow.
 */
export async function whyKept(
  api: KubeApi,
  template: Metadata,
  rules: LinkRules,
  isConverted: boolean,
): Promise<string | undefined> {
  if (template.annotations?.[ADOPTED_ANNOTATION]) return "it was there before this stack";
  if (isConverted) return undefined;
  return hasVms(api, keyOf(template), rules).then(
    (found) => (found ? "VMs come from it" : undefined),
    () => "its VMs could not be listed",
  );
}

/** The Templates that have left `files`, and that this run deletes. */
export async function planTemplateDeletions(spec: ResolvedSpec, current: CurrentState): Promise<Deletion[]> {
  const { api, remembered } = current;
  const deletions: Deletion[] = [];
  for (const namespace of namespacesToSearch(current)) {
    for (const kind of Object.keys(TEMPLATE_KINDS) as TemplateKind[]) {
      for (const metadata of await listKind(api, spec, kind, namespace)) {
        const name = keyOf(metadata);
        const file = spec.fileTemplates.get(name);
        if (metadata.annotations?.[APPLIED_BY_ANNOTATION] !== remembered.owner) continue;
        if (file && kindOf(file) === kind) continue;
        if (!(await whyKept(api, metadata, spec.linkRules, file !== undefined)))
          deletions.push({ action: "delete", kind, name });
      }
    }
  }
  return deletions;
}

/** The memory names every Template that the stack has applied. In most runs the catalog accounts for them all. */
function namespacesToSearch({ catalog, remembered }: CurrentState): Set<string> {
  const unaccounted = Object.keys(remembered.versions).filter((key) => {
    const entry = catalog.entries.get(key);
    return !entry || entry.sameNameKind || (!entry.file && appliedBy(entry) === remembered.owner);
  });
  return new Set(unaccounted.map(namespaceOf));
}

async function listKind(
  api: KubeApi,
  spec: ResolvedSpec,
  kind: TemplateKind,
  namespace: string,
): Promise<Metadata[]> {
  const listed = await inServedVersion(TEMPLATE_KINDS[kind], (version) =>
    api.list(version, { namespace, metadataOnly: true }).catch((error: unknown) => {
      // The outage of an API that the stack does not follow must not fail its run.
      const isOptional = error instanceof KubeError && !followedKinds(spec).includes(kind);
      if (isOptional || hasStatus(error, 403)) return undefined;
      throw error;
    }),
  );
  return listed?.map(({ metadata }) => metadata) ?? [];
}

async function hasVms(api: KubeApi, template: string, rules: LinkRules): Promise<boolean> {
  const home = namespaceOf(template);
  const reach = (rules.reach ?? []).filter((each) => isReachOf(each, template));
  // A VM that the stack reads keeps its Template, even if that no longer reaches it.
  const linker = new Linker([template], {
    ...rules,
    reach: [...reach, { template, namespaces: rules.vmNamespaces }],
  });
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
