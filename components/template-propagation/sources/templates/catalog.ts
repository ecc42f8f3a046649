// The Templates that a stack looks after: from its files, and from the cluster.
import { failOn, messageOf } from "../../../platform/errors.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { TemplateKind } from "../../config/args.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { coversName, followedKinds, selectsTemplate } from "../../config/scope.ts";
import { kindOf, parseTemplate, type Template } from "../../config/template-documents.ts";
import { isVirtualMachine, parseKey } from "../../vm/kinds.ts";
import type { OtherObject } from "../../vm/other-objects.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { lintTemplateVm, undeclaredParameters } from "./lint.ts";
import { listTemplates, otherKind, type TemplateListing } from "./list-templates.ts";
import { otherObjectsOf } from "./other-objects.ts";
import { type TemplateVm, templateVmsOf } from "./template-vm.ts";

const MAX_ERRORS = 20;

export interface CatalogEntry {
  key: string;
  kind: TemplateKind;
  /** The version of that kind which the cluster serves. */
  apiVersion?: string | undefined;
  /** The other kind, if a Template of that kind has this name too, and is not followed. */
  sameNameKind?: TemplateKind | undefined;
  /** The Template from `files`, if this stack applies it. */
  file?: Template | undefined;
  /** The cluster's Template, if it has one. */
  live?: KubeObject | undefined;
  served: TemplateVm[];
  desired: TemplateVm[];
  otherObjects: OtherObject[];
  /** What keeps it from being propagated. It matters only once the Template has VMs, or is in `files`. */
  errors: string[];
}

export interface Catalog {
  /** By `namespace/name`: Templates from files, and the cluster's that are selected and hold a VM. */
  entries: Map<string, CatalogEntry>;
  /** Every Template that could be seen, selected or not. */
  existing: string[];
  /** Why the VMs that name a Template do not follow it, where its kind is the cause. */
  unfollowed: Map<string, Reason>;
  /** Whether a Template of this name would be selected, if it existed. */
  covers(template: string): boolean;
  notes: string[];
}

export async function readCatalog(api: KubeApi, spec: ResolvedSpec): Promise<Catalog> {
  const files = spec.fileTemplates;
  const listings = await Promise.all([
    listTemplates(api, spec, "Template"),
    listTemplates(api, spec, "VirtualMachineTemplate"),
  ]);
  const covers = (key: string) => coversName(spec, parseKey(key));
  const existing = [...new Set([...files.keys(), ...listings.flatMap(({ names }) => [...names])])];
  const entries = new Map<string, CatalogEntry>();
  const unfollowed = new Map<string, Reason>();
  for (const key of existing.toSorted()) {
    const present = listings.filter(({ names }) => names.has(key)).map(({ kind }) => kind);
    const [listing, rival] = listings.filter((each) => follows(spec, key, each));
    if (rival) {
      unfollowed.set(key, { kind: "twoKinds", template: key });
    } else if (listing) {
      const other = otherKind(listing.kind);
      entries.set(key, {
        ...entryOf(key, files.get(key), listing),
        ...(present.includes(other) && { sameNameKind: other }),
      });
    } else if (covers(key) && !present.some((kind) => followedKinds(spec).includes(kind))) {
      unfollowed.set(key, { kind: "otherKind", template: key, other: present.join() });
    }
  }
  failOn([...entries.values()].flatMap(({ file, errors }) => (file ? errors : [])));
  const notes = listings.flatMap(({ note }) => note ?? []);
  return { entries, existing, unfollowed, covers, notes };
}

/** Whether the stack follows the Template of this name and kind. A file settles which kind is meant. */
function follows(spec: ResolvedSpec, key: string, { kind, objects }: TemplateListing): boolean {
  const file = spec.fileTemplates.get(key);
  const live = objects.get(key);
  if (file) return kindOf(file) === kind;
  const skipApplied = spec.limits.skipAppliedTemplates ?? false;
  return live !== undefined && selectsTemplate(spec, live, { skipApplied });
}

function entryOf(
  key: string,
  file: Template | undefined,
  { kind, apiVersion, objects }: TemplateListing,
): CatalogEntry {
  const live = objects.get(key);
  const onCluster = live ? contentOf(key, kind, live) : NO_CONTENT;
  const { vms: desired, otherObjects, errors } = file ? contentOf(key, kind, file) : onCluster;
  return { key, kind, apiVersion, file, live, served: onCluster.vms, desired, otherObjects, errors };
}

const NO_CONTENT = { vms: [], otherObjects: [], errors: [] };

/** Never throws: whatever a tenant has put in a Template, the others go on. */
function contentOf(
  key: string,
  kind: TemplateKind,
  object: object,
): { vms: TemplateVm[]; otherObjects: OtherObject[]; errors: string[] } {
  const place = `${kind} ${key}`;
  try {
    const template = parseTemplate({ ...object, kind }, place);
    const vms = templateVmsOf(template);
    const objects = template.objects?.filter(isVirtualMachine) ?? [];
    const errors = vms.flatMap((templateVm, index) => [
      ...lintTemplateVm({ ...templateVm, template: key }, objects[index] ?? {}),
      ...(template.spec ? undeclaredParameters(templateVm) : []),
    ]);
    return {
      vms,
      otherObjects: otherObjectsOf(template, vms),
      errors: errors.slice(0, MAX_ERRORS).map((error) => `${place}: ${error}`),
    };
  } catch (error) {
    const lines = messageOf(error).split("\n", MAX_ERRORS);
    return {
      ...NO_CONTENT,
      errors: lines.map((line) => oneLine(line.startsWith(place) ? line : `${place}: ${line}`, 600)),
    };
  }
}
