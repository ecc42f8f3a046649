// The plan if some files had been applied to the cluster. Their Templates are planned as those in `files` are, but
// never owned.
import { ShiftyardError } from "../../../platform/errors.ts";
import { Finding } from "../../../platform/findings.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { count, oneLine, someOf } from "../../../platform/text.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import {
  followedKinds,
  GLOBAL_NAMESPACE,
  selectsInstancetype,
  selectsTemplate,
  watchedNamespaces,
} from "../../config/scope.ts";
import { kindOf, type Template } from "../../config/template-documents.ts";
import { listVms } from "../../plan/fleet/list-vms.ts";
import { checkInternalError, checkPlan } from "../../plan/preflight.ts";
import type { PropagationReport } from "../../plan/types.ts";
import { readCatalog } from "../../sources/templates/catalog.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { nameOf, namespaceOf } from "../../vm/kinds.ts";
import { reportOf } from "../report.ts";
import { openStack, type OpenStack, planVms, type StoredStack } from "./stack-reader.ts";
import { type InstancetypeDocument, SupposingApi } from "./supposed-instancetypes.ts";
import { PLACE, readWhatIfFiles } from "./what-if-files.ts";

export async function planWhatIf(
  stored: StoredStack,
  paths: readonly string[],
): Promise<{ report: PropagationReport; findings: Finding[] }> {
  const { templates, instancetypes, others } = readWhatIfFiles(paths);
  const today = await openStack(stored);
  const api = new SupposingApi(today.spec.cluster, instancetypes);
  const { supposed, unfollowed } = followedTemplates(today, templates);
  const spec = { ...today.spec, fileTemplates: new Map([...today.spec.fileTemplates, ...supposed]) };
  const stack = {
    stored,
    spec,
    connection: { ...today.connection, api },
    catalog: await readCatalog(api, spec),
  };

  const withoutBase = new Set<string>();
  const { plan } = await planVms(stack, listVms(api, spec.vmScope, { cached: true }), ({ metadata }) => {
    if (!metadata.annotations?.[BASE_ANNOTATION]) withoutBase.add(keyOf(metadata));
  });
  const report = reportOf(plan, stored.stack);
  const unadopted = report.templates
    .filter(({ template }) => supposed.has(template))
    .flatMap(({ groups }) => groups.flatMap(({ vms }) => vms.filter((vm) => withoutBase.has(vm))));
  const passedOver = [...unfollowed, ...(await unfollowedInstancetypes(api, spec, instancetypes)), ...others];
  const given = templates.length + instancetypes.length + others.length;
  const notes = [
    `${PLACE}: this stack follows ${given - passedOver.length} of the ${count(given, "document")} given. Nothing was written.`,
    ...(passedOver.length > 0 ? [`${PLACE} passed over: ${passedOver.join(", ")}.`] : []),
    ...(unadopted.length > 0 ? [adoptFirst(unadopted)] : []),
  ];
  return {
    report: { ...report, notes: [...report.notes, ...notes] },
    findings: [
      ...(passedOver.length === given ? [Finding.warning(FOLLOWS_NONE)] : []),
      ...checkPlan(spec, plan),
      ...checkInternalError(plan, false),
    ].filter(({ level }) => level !== "note"),
  };
}

const FOLLOWS_NONE = `${PLACE}: this stack follows none of the documents given, so this is the plan without them. Check the file, and templatePropagation's namespaces, names, selector, kinds and instancetypes.`;

async function unfollowedInstancetypes(
  api: SupposingApi,
  spec: ResolvedSpec,
  documents: InstancetypeDocument[],
): Promise<string[]> {
  const names: string[] = [];
  for (const { kind, metadata } of documents) {
    const isInScope =
      kind.clusterWide || spec.vmScope.namespaces?.includes(metadata.namespace ?? "") !== false;
    // A selector may match a label that only the cluster's object has.
    const labelled = isInScope && spec.instancetypes?.selector ? await api.get(kind, metadata) : undefined;
    if (!isInScope || !selectsInstancetype(spec, labelled?.metadata ?? metadata))
      names.push(oneLine(`${kind.kind} ${keyOf(metadata)}`));
  }
  return names;
}

function adoptFirst(vms: string[]): string {
  return `No base is stored yet on ${count(vms.length, "VM")} (${someOf(vms)}). Apply this stack before the Templates change, since the cluster keeps no old Templates.`;
}

/** By `namespace/name`, the documents that the stack would follow, and the names of the others. */
function followedTemplates(
  stack: OpenStack,
  documents: Template[],
): { supposed: Map<string, Template>; unfollowed: string[] } {
  const supposed = new Map<string, Template>();
  const unfollowed: string[] = [];
  for (const document of documents) {
    const kind = kindOf(document);
    const { name, namespace = namespaceFor(stack, name) } = document.metadata;
    const template = { ...document, metadata: { ...document.metadata, namespace } };
    const key = keyOf({ namespace, name });
    const isFollowed =
      followedKinds(stack.spec).includes(kind) &&
      (selectsTemplate(stack.spec, { ...template, kind } as KubeObject, { skipApplied: false }) ||
        stack.catalog.entries.has(key));
    if (!isFollowed) unfollowed.push(oneLine(`${kind} ${keyOf(document.metadata)}`));
    else if (supposed.has(key)) throw new ShiftyardError(`${PLACE}: ${key} is defined twice. Keep one.`);
    else supposed.set(key, template);
  }
  return { supposed, unfollowed };
}

// A release bundle names no namespace. Each of its Templates stands for the followed one of that name.
function namespaceFor({ spec, catalog }: OpenStack, name: string): string {
  const found = [...catalog.entries.keys()].filter((key) => nameOf(key) === name).map(namespaceOf);
  const candidates = found.length > 0 ? found : watchedNamespaces(spec);
  const preferred = [spec.filesNamespace, GLOBAL_NAMESPACE].find((each) => each && candidates.includes(each));
  if (preferred || found.length < 2) return preferred ?? candidates[0] ?? GLOBAL_NAMESPACE;
  throw new ShiftyardError(
    `${PLACE}: ${name} has no namespace, and this stack follows a Template of that name in ${found.join(" and ")}. Add metadata.namespace.`,
  );
}
