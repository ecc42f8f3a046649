// The Templates that a stack looks after: from its files, and from the cluster.
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { digest } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { TEMPLATES } from "../kinds.ts";
import type { Versions } from "../resources/memory.ts";
import { type Blueprint, blueprintsOf } from "./template-vm.ts";
import { faultsOf } from "./lint.ts";
import type { Spec } from "../config/schema.ts";
import { coversName, sameNameNamespaces, selectsTemplate, watchedNamespaces } from "../config/scope.ts";
import { nameOf, namespaceOf } from "./links.ts";
import type { TemplateSource } from "../plan/planner.ts";
import { parseTemplate, readTemplates, type Template } from "./template-documents.ts";

export interface Entry {
  key: string;
  /** The Template from `files`, if this stack applies it. */
  file?: Template | undefined;
  /** The cluster's Template, if it has one. */
  live?: KubeObject | undefined;
  served: Blueprint[];
  wanted: Blueprint[];
  /** What keeps it from being propagated. It matters only once the Template has VMs, or is in `files`. */
  faults: string[];
}

export interface Catalog {
  /** By `namespace/name`: Templates from files, and the cluster's that are selected and hold a VM. */
  entries: Map<string, Entry>;
  /** Every Template that could be seen, selected or not. */
  existing: string[];
  /** Whether a Template of this name would be this stack's business, if it existed. */
  covers(template: string): boolean;
}

export function readFiles(spec: Spec): Map<string, Template> {
  const fallback = spec.filesNamespace ?? (spec.namespaces?.length === 1 ? spec.namespaces[0] : undefined);
  const templates = new Map<string, Template>();
  spec.files.forEach((path, index) => {
    const place = `templatePropagation.files[${index}]`;
    for (const template of readTemplates(path, place, "refuse")) {
      const { name, namespace = fallback } = template.metadata;
      if (!namespace) {
        throw new ShiftyardError(
          `${place}: ${path} gives ${name} no namespace. Add metadata.namespace, or set templatePropagation.filesNamespace.`,
        );
      }
      const key = keyOf({ namespace, name });
      if (templates.has(key))
        throw new ShiftyardError(`${place}: ${path} defines ${key} a second time. Keep one.`);
      templates.set(key, { ...template, metadata: { ...template.metadata, namespace } });
    }
  });
  return templates;
}

export function readHistory(spec: Spec): Template[] {
  return spec.history.flatMap((path, index) =>
    readTemplates(path, `templatePropagation.history[${index}]`, "ignore"),
  );
}

export async function readCatalog(
  api: KubeApi,
  spec: Spec,
  files: Map<string, Template>,
  skipApplied: boolean,
): Promise<Catalog> {
  const watched = watchedNamespaces(spec);
  const homes = [...new Set([...watched, ...[...files.keys()].map(namespaceOf)])];
  const [listed, others] = await Promise.all([
    Promise.all(homes.map((namespace) => api.list(TEMPLATES, { namespace }))),
    namesakes(api, sameNameNamespaces(spec.vms.namespaces, homes)),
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
  failOn([...entries.values()].flatMap(({ file, faults }) => (file ? faults : [])));
  return { entries, existing: [...new Set([...files.keys(), ...live.keys(), ...others])], covers };
}

// A link with no namespace may mean a Template that this stack does not watch. Those are looked for
// everywhere or, without that right, where they matter most.
async function namesakes(api: KubeApi, fallback: string[]): Promise<string[]> {
  const list = (namespace?: string) =>
    api.list(TEMPLATES, { namespace, metadataOnly: true }).catch((error: unknown) => {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    });
  const found = (await list()) ?? (await Promise.all(fallback.map(list))).flat();
  return found.flatMap((template) => (template ? [keyOf(template.metadata)] : []));
}

function entryOf(key: string, file: Template | undefined, live: KubeObject | undefined): Entry {
  const faults: string[] = [];
  let served: Blueprint[] = [];
  try {
    if (live) served = blueprintsOf(parseTemplate(live, `Template ${key}`));
  } catch (error) {
    if (!file) faults.push((error as Error).message);
  }
  const wanted = file ? blueprintsOf(file) : served;
  faults.push(
    ...wanted
      .flatMap((blueprint) => faultsOf({ ...blueprint, template: key }))
      .map((fault) => `Template ${key}: ${fault}`),
  );
  return { key, file, live, served, wanted, faults };
}

/** What the memory is told: each Template as the cluster has it, and then as this run will leave it. */
export function versionsOf({ entries }: Catalog): Versions {
  const sound = [...entries.values()].map(({ key, served, wanted, faults }) => [
    key,
    faults.length > 0 ? [] : [served, wanted].filter((version) => version.length > 0),
  ]);
  return Object.fromEntries(sound) as Versions;
}

export function sourceOf(
  { key, file, live, served, wanted }: Entry,
  remembered: Versions,
  history: Template[],
): TemplateSource {
  const releases = history.filter(({ metadata }) => metadata.name === nameOf(key)).flatMap(blueprintsOf);
  const earlier = (remembered[key] ?? []).toReversed().flat();
  const distinct = new Map<string, Blueprint>();
  for (const blueprint of [...served, ...wanted, ...earlier, ...releases]) {
    if (!distinct.has(digest(blueprint))) distinct.set(digest(blueprint), blueprint);
  }
  const writes = [
    live?.metadata.creationTimestamp,
    ...(live?.metadata.managedFields ?? []).map(({ time }) => time),
  ];
  return {
    key,
    blueprints: wanted,
    validations: (file ?? live)?.metadata.annotations?.validations,
    candidates: [...distinct.values()].map((blueprint) => ({
      blueprint,
      served: served.includes(blueprint),
    })),
    lastWrite: writes.filter(Boolean).sort().at(-1),
  };
}
