// The Templates that a stack looks after: from its files, and from the cluster.
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { TEMPLATES } from "../kinds.ts";
import { type TemplateVm, templateVmsOf } from "./template-vm.ts";
import { lintTemplateVm } from "./lint.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { coversName, sameNameNamespaces, selectsTemplate, watchedNamespaces } from "../config/scope.ts";
import { nameOf, namespaceOf } from "./links.ts";
import { parseTemplate, type Template } from "./template-documents.ts";

export interface CatalogEntry {
  key: string;
  /** The Template from `files`, if this stack applies it. */
  file?: Template | undefined;
  /** The cluster's Template, if it has one. */
  live?: KubeObject | undefined;
  served: TemplateVm[];
  wanted: TemplateVm[];
  /** What keeps it from being propagated. It matters only once the Template has VMs, or is in `files`. */
  errors: string[];
}

export interface Catalog {
  /** By `namespace/name`: Templates from files, and the cluster's that are selected and hold a VM. */
  entries: Map<string, CatalogEntry>;
  /** Every Template that could be seen, selected or not. */
  existing: string[];
  /** Whether a Template of this name would be selected, if it existed. */
  covers(template: string): boolean;
}

export async function readCatalog(api: KubeApi, spec: ResolvedSpec): Promise<Catalog> {
  const {
    fileTemplates: files,
    limits: { skipAppliedTemplates: skipApplied = false },
  } = spec;
  const watched = watchedNamespaces(spec);
  const namespaces = [...new Set([...watched, ...[...files.keys()].map(namespaceOf)])];
  const [listed, others] = await Promise.all([
    Promise.all(namespaces.map((namespace) => api.list(TEMPLATES, { namespace }))),
    sameNameTemplates(api, sameNameNamespaces(spec.vms.namespaces, namespaces)),
  ]).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    throw new ShiftyardError(
      `${api.server} serves no Templates (template.openshift.io), so it is not an OpenShift or OKD cluster. Check cluster.context.`,
    );
  });
  const live = new Map(listed.flat().map((template) => [keyOf(template.metadata), template]));
  const covers = (key: string) => coversName(spec, { namespace: namespaceOf(key), name: nameOf(key) });
  const selected = [...live].filter(([, template]) => selectsTemplate(spec, template, { skipApplied }));
  const keys = [...new Set([...files.keys(), ...selected.map(([key]) => key)])].sort();
  const entries = new Map(keys.map((key) => [key, entryOf(key, files.get(key), live.get(key))]));
  failOn([...entries.values()].flatMap(({ file, errors }) => (file ? errors : [])));
  return { entries, existing: [...new Set([...files.keys(), ...live.keys(), ...others])], covers };
}

// A link with no namespace may mean a Template that this stack does not watch. Those are looked for
// everywhere or, without that right, where they matter most.
async function sameNameTemplates(api: KubeApi, fallback: string[]): Promise<string[]> {
  const list = (namespace?: string) =>
    api.list(TEMPLATES, { namespace, metadataOnly: true }).catch((error: unknown) => {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    });
  const found = (await list()) ?? (await Promise.all(fallback.map(list))).flat();
  return found.flatMap((template) => (template ? [keyOf(template.metadata)] : []));
}

function entryOf(key: string, file: Template | undefined, live: KubeObject | undefined): CatalogEntry {
  const errors: string[] = [];
  let served: TemplateVm[] = [];
  try {
    if (live) served = templateVmsOf(parseTemplate(live, `Template ${key}`));
  } catch (error) {
    if (!file) errors.push((error as Error).message);
  }
  const wanted = file ? templateVmsOf(file) : served;
  errors.push(
    ...wanted
      .flatMap((templateVm) => lintTemplateVm({ ...templateVm, template: key }))
      .map((error) => `Template ${key}: ${error}`),
  );
  return { key, file, live, served, wanted, errors };
}
