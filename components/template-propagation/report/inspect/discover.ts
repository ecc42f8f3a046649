// The config that would follow a cluster's VMs, worked out from what they name.
import { distinct } from "../../../platform/collections.ts";
import { namespaceName } from "../../../platform/config/values.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { inServedVersion } from "../../../platform/kube/served-version.ts";
import { ifStatus } from "../../../platform/kube/transport.ts";
import { someOf } from "../../../platform/text.ts";
import type { TemplateKind } from "../../config/args.ts";
import { GLOBAL_NAMESPACE } from "../../config/scope.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { listInstancetypes } from "../../sources/instancetypes/objects.ts";
import { linkOf } from "../../sources/templates/links.ts";
import { visibleTemplates } from "../../sources/templates/list-templates.ts";
import { nameOf, namespaceOf, TEMPLATE_KINDS } from "../../vm/kinds.ts";

export interface Discovery {
  /** A `templatePropagation` section. Absent if the VMs name nothing that can be read. */
  config?: Record<string, unknown>;
  notes: string[];
}

/** `vmNamespaces` are those that the VMs were read from, unless that was all. */
export async function discover(
  api: KubeApi,
  vms: readonly KubeObject[],
  vmNamespaces: string[] | null,
): Promise<Discovery> {
  const namesInstancetypes = vms.some((vm) => keysNamedBy(vm).length > 0);
  const [templates, readsInstancetypes] = await Promise.all([
    discoverTemplates(api, vms),
    namesInstancetypes && mayListInstancetypes(api, vmNamespaces),
  ]);
  const { kinds, namespaces, reach, unreadable } = templates;
  const notes = [
    unreadable.length > 0 &&
      `This login may not list the Templates in ${someOf(unreadable, 10)}, which VMs name.`,
    namesInstancetypes &&
      !readsInstancetypes &&
      "This login cannot list the instancetypes and preferences that VMs name.",
  ].filter((note) => note !== false);
  if (namespaces.length === 0 && !readsInstancetypes) return { notes };
  const config = {
    ...(kinds.join() !== "Template" && { kinds }),
    ...(namespaces.length > 0 && { namespaces }),
    ...(reach.length > 0 && { reach }),
    ...(vmNamespaces && { vms: { namespaces: vmNamespaces } }),
    ...(readsInstancetypes && { instancetypes: {} }),
  };
  return { config, notes };
}

async function discoverTemplates(api: KubeApi, vms: readonly KubeObject[]) {
  const links = vms.flatMap(({ metadata }) => {
    const link = linkOf(metadata);
    // A VM's owner may write anything into its link.
    const isValid = link && (!link.namespace || namespaceName.safeParse(link.namespace).success);
    return isValid ? [{ ...link, from: metadata.namespace ?? "" }] : [];
  });
  const candidates = sorted(
    links.flatMap(({ namespace, from }) => (namespace ? [namespace] : [GLOBAL_NAMESPACE, from])),
  );
  const listings = await Promise.all(
    (Object.keys(TEMPLATE_KINDS) as TemplateKind[]).map((kind) => listKind(api, kind, candidates)),
  );
  const byName = Map.groupBy(sorted(listings.flatMap(({ keys }) => keys)), nameOf);
  const uses = links.flatMap(({ name, namespace, from }) => {
    const found = byName.get(name) ?? [];
    const near = found.filter((key) =>
      (namespace ? [namespace] : [GLOBAL_NAMESPACE, from]).includes(namespaceOf(key)),
    );
    const meant = near.length > 0 || namespace || found.length > 1 ? near : found;
    return meant.map((template) => ({ template, from }));
  });
  const used = new Set(uses.map(({ template }) => template));
  const distant = uses.filter(
    ({ template, from }) => ![GLOBAL_NAMESPACE, from].includes(namespaceOf(template)),
  );
  const followed = listings.filter(({ keys }) => keys.some((key) => used.has(key)));
  const isForbidden = (namespace: string, some: typeof listings) =>
    some.some(({ forbidden }) => forbidden.includes(namespace));
  const namespaces = sorted([...used].map(namespaceOf)).filter((each) => !isForbidden(each, followed));
  const named = sorted(links.flatMap(({ namespace }) => namespace ?? []));
  return {
    kinds: namespaces.length > 0 ? followed.map(({ kind }) => kind) : [],
    namespaces,
    reach: sorted(distant.map(({ template }) => template)).map((template) => ({
      template,
      namespaces: sorted(distant.flatMap((use) => (use.template === template ? [use.from] : []))),
    })),
    unreadable: named.filter((each) => !namespaces.includes(each) && isForbidden(each, listings)),
  };
}

async function listKind(api: KubeApi, kind: TemplateKind, namespaces: string[]) {
  const versions = namespaces.length > 0 ? TEMPLATE_KINDS[kind] : [];
  const visible = await inServedVersion(versions, (version) => visibleTemplates(api, version, namespaces));
  return { kind, keys: visible?.keys ?? [], forbidden: visible?.forbidden ?? [] };
}

function mayListInstancetypes(api: KubeApi, namespaces: string[] | null): Promise<boolean> {
  return listInstancetypes(api, namespaces, { metadataOnly: true }).then(
    () => true,
    ifStatus([403, 404], false),
  );
}

const sorted = (texts: string[]) => distinct(texts).sort();
