// The Templates that a stack looks after: from its files, and from the cluster.
import { failOn, messageOf, ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { oneLine } from "../../platform/text.ts";
import { TEMPLATES } from "../kinds.ts";
import { type Sibling, siblingsOf } from "../references/siblings.ts";
import { type TemplateVm, templateVmsOf } from "./template-vm.ts";
import { lintTemplateVm } from "./lint.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { coversName, sameNameNamespaces, selectsTemplate, watchedNamespaces } from "../config/scope.ts";
import { nameOf, namespaceOf } from "./links.ts";
import { parseTemplate, type Template } from "./template-documents.ts";

const MAX_ERRORS = 20;

export interface CatalogEntry {
  key: string;
  /** The Template from `files`, if this stack applies it. */
  file?: Template | undefined;
  /** The cluster's Template, if it has one. */
  live?: KubeObject | undefined;
  served: TemplateVm[];
  wanted: TemplateVm[];
  siblings: Sibling[];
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
    sameNameTemplates(api, sameNameNamespaces(spec.vmScope.namespaces ?? [], namespaces)),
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
  const onCluster = live ? contentOf(key, live) : NO_CONTENT;
  const { vms: wanted, siblings, errors } = file ? contentOf(key, file) : onCluster;
  return { key, file, live, served: onCluster.vms, wanted, siblings, errors };
}

const NO_CONTENT = { vms: [], siblings: [], errors: [] };

/** Never throws: whatever a tenant has put in a Template, the others go on. */
function contentOf(
  key: string,
  object: unknown,
): { vms: TemplateVm[]; siblings: Sibling[]; errors: string[] } {
  const place = `Template ${key}`;
  try {
    const template = parseTemplate(object, place);
    const vms = templateVmsOf(template);
    const errors = vms.flatMap((templateVm) => lintTemplateVm({ ...templateVm, template: key }));
    return { vms, siblings: siblingsOf(template, vms), errors: errors.map((error) => `${place}: ${error}`) };
  } catch (error) {
    const lines = messageOf(error).split("\n", MAX_ERRORS);
    return {
      ...NO_CONTENT,
      errors: lines.map((line) => oneLine(line.startsWith(place) ? line : `${place}: ${line}`, 600)),
    };
  }
}
