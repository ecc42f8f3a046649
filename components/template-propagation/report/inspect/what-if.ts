// The plan if some Templates were on the cluster. They are planned as those in `files` are, but never owned.
import { ShiftyardError } from "../../../platform/errors.ts";
import { Finding } from "../../../platform/findings.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { count, oneLine, someOf } from "../../../platform/text.ts";
import { followedKinds, GLOBAL_NAMESPACE, selectsTemplate, watchedNamespaces } from "../../config/scope.ts";
import { kindOf, readBundles, type Template } from "../../config/template-documents.ts";
import { listVms } from "../../plan/list-vms.ts";
import { checkInternalError, checkPlan } from "../../plan/preflight.ts";
import type { PropagationReport } from "../../plan/types.ts";
import { readCatalog } from "../../sources/templates/catalog.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { nameOf, namespaceOf } from "../../vm/kinds.ts";
import { reportOf } from "../report.ts";
import { openStack, type OpenStack, planVms, type StoredStack } from "./stack-reader.ts";

const PLACE = "--what-if";

export async function planWhatIf(
  stored: StoredStack,
  paths: readonly string[],
): Promise<{ report: PropagationReport; findings: Finding[] }> {
  const documents = paths.flatMap((path) => readBundles(path, PLACE));
  const today = await openStack(stored);
  const { api } = today.connection;
  const supposed = followedTemplates(today, documents);
  const spec = { ...today.spec, fileTemplates: new Map([...today.spec.fileTemplates, ...supposed]) };
  const stack = { ...today, spec, catalog: await readCatalog(api, spec) };

  const withoutBase = new Set<string>();
  const { plan } = await planVms(stack, listVms(api, spec.vmScope, { cached: true }), ({ metadata }) => {
    if (!metadata.annotations?.[BASE_ANNOTATION]) withoutBase.add(keyOf(metadata));
  });
  const report = reportOf(plan);
  const unadopted = report.templates
    .filter(({ template }) => supposed.has(template))
    .flatMap(({ groups }) => groups.flatMap(({ vms }) => vms.filter((vm) => withoutBase.has(vm))));
  const notes = [
    `${PLACE}: this stack follows ${supposed.size} of the ${count(documents.length, "Template")} given. Nothing was written.`,
    ...(unadopted.length > 0 ? [adoptFirst(unadopted)] : []),
  ];
  return {
    report: { ...report, notes: [...report.notes, ...notes] },
    findings: [
      ...(supposed.size === 0 ? [Finding.warning(followsNone(documents))] : []),
      ...checkPlan(spec, plan),
      ...checkInternalError(plan, false),
    ].filter(({ level }) => level !== "note"),
  };
}

function followsNone(documents: Template[]): string {
  const names = someOf(documents.map(({ metadata }) => oneLine(keyOf(metadata))));
  return `${PLACE}: this stack follows none of the Templates given (${names}), so this is the plan without them. Check the file, and templatePropagation's namespaces, names, selector and kinds.`;
}

function adoptFirst(vms: string[]): string {
  return `No base is stored yet on ${count(vms.length, "VM")} (${someOf(vms)}). Apply this stack before the Templates change, since the cluster keeps no old Templates.`;
}

/** By `namespace/name`, the documents that the stack would follow. */
function followedTemplates(stack: OpenStack, documents: Template[]): Map<string, Template> {
  const followed = new Map<string, Template>();
  for (const document of documents.filter((each) => followedKinds(stack.spec).includes(kindOf(each)))) {
    const { name, namespace = namespaceFor(stack, name) } = document.metadata;
    const template = { ...document, metadata: { ...document.metadata, namespace } };
    const key = keyOf({ namespace, name });
    const selected = selectsTemplate(stack.spec, template as KubeObject, { skipApplied: false });
    if (!selected && !stack.catalog.entries.has(key)) continue;
    if (followed.has(key)) throw new ShiftyardError(`${PLACE}: ${key} is defined twice. Keep one.`);
    followed.set(key, template);
  }
  return followed;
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
