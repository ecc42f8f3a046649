// Lists the Templates of one kind, in whichever API version the cluster serves.
import { ShiftyardError } from "../../../platform/errors.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { keyOf, type Kind, type KubeObject } from "../../../platform/kube/objects.ts";
import { inServedVersion } from "../../../platform/kube/served-version.ts";
import { ifStatus, KubeError } from "../../../platform/kube/transport.ts";
import type { TemplateKind } from "../../config/args.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import {
  asksForTemplates,
  followedKinds,
  sameNameNamespaces,
  watchedNamespaces,
} from "../../config/scope.ts";
import { namespaceOf, TEMPLATE_KINDS } from "../../vm/kinds.ts";

export interface TemplateListing {
  kind: TemplateKind;
  /** The version that the cluster serves, if the kind is followed. */
  apiVersion?: string | undefined;
  /** By `namespace/name`, those in the stack's namespaces, if the kind is followed. */
  objects: Map<string, KubeObject>;
  /** `namespace/name` of all that could be seen. */
  names: Set<string>;
  /** Why a kind that is not followed could not be listed. */
  note?: string;
}

const MAX_OPTIONAL_SECONDS = 10;

const NOT_SERVED: Record<TemplateKind, string> = {
  Template:
    "serves no Templates (template.openshift.io), so it is not an OpenShift or OKD cluster. Check cluster.context, or leave Template out of templatePropagation.kinds.",
  VirtualMachineTemplate:
    "serves no VirtualMachineTemplates (template.kubevirt.io). They need KubeVirt 1.9, or 1.8 with the feature gate Template. Turn them on, or take VirtualMachineTemplate out of templatePropagation.kinds.",
};

export function otherKind(kind: TemplateKind): TemplateKind {
  return kind === "Template" ? "VirtualMachineTemplate" : "Template";
}

/** Of a kind that is not followed only the names are read, since a VM's link does not say which kind it means. */
export async function listTemplates(
  api: KubeApi,
  spec: ResolvedSpec,
  kind: TemplateKind,
): Promise<TemplateListing> {
  if (followedKinds(spec).includes(kind)) return listKind(api, spec, kind);
  // A stack does not need this API, so its outage must neither fail a run nor delay it for long.
  const seconds = Math.min(MAX_OPTIONAL_SECONDS, spec.cluster.requestTimeoutSeconds ?? Infinity);
  const signal = AbortSignal.timeout(Math.round(seconds * 1000));
  return listKind(api, spec, kind, signal).catch((error: unknown) => {
    if (!signal.aborted && !(error instanceof KubeError)) throw error;
    const cause = error instanceof KubeError ? error.detail : `no list came within ${seconds} s`;
    const note = `${kind}s could not be listed (${cause}). This stack does not follow them, so it goes on as if there were none.`;
    return { kind, objects: new Map(), names: new Set(), note };
  });
}

async function listKind(
  api: KubeApi,
  spec: ResolvedSpec,
  kind: TemplateKind,
  signal?: AbortSignal,
): Promise<TemplateListing> {
  const namespaces = [
    ...new Set([...watchedNamespaces(spec), ...[...spec.fileTemplates.keys()].map(namespaceOf)]),
  ];
  const nearby = sameNameNamespaces(spec.vmScope.namespaces ?? [], namespaces);
  const isFollowed = followedKinds(spec).includes(kind);
  const listing = await inServedVersion(
    namespaces.length > 0 ? TEMPLATE_KINDS[kind] : [],
    async (version) => {
      const [listed, { keys }] = await Promise.all([
        Promise.all((isFollowed ? namespaces : []).map((namespace) => api.list(version, { namespace }))),
        visibleTemplates(api, version, isFollowed ? nearby : [...namespaces, ...nearby], signal),
      ]);
      const objects = new Map(listed.flat().map((template) => [keyOf(template.metadata), template]));
      return { kind, apiVersion: version.apiVersion, objects, names: new Set([...objects.keys(), ...keys]) };
    },
  );
  if (!listing && isFollowed && namespaces.length > 0 && asksForTemplates(spec))
    throw new ShiftyardError(`${api.server} ${NOT_SERVED[kind]}`);
  return listing ?? { kind, objects: new Map(), names: new Set() };
}

/**
 * A link with no namespace may mean a Template that a stack does not watch. So their names are read everywhere or,
 * without that right, in those of the `fallback` namespaces that allow it.
 */
export async function visibleTemplates(
  api: KubeApi,
  version: Kind,
  fallback: string[],
  signal?: AbortSignal,
): Promise<{ keys: string[]; forbidden: string[] }> {
  const list = (namespace?: string) =>
    api.list(version, { namespace, metadataOnly: true, signal }).catch(ifStatus([403], undefined));
  const everywhere = await list();
  const lists = everywhere ? [everywhere] : await Promise.all(fallback.map(list));
  return {
    keys: lists.flatMap((templates = []) => templates.map(({ metadata }) => keyOf(metadata))),
    forbidden: everywhere ? [] : fallback.filter((_, index) => !lists[index]),
  };
}
