// The versions of a Template that a VM may have come from: today's, those that the stack saw, and `history`.
import { getOrMake } from "../../../platform/collections.ts";
import { digest } from "../../../platform/json.ts";
import type { TemplateKind } from "../../config/args.ts";
import type { Template } from "../../config/template-documents.ts";
import { nameOf } from "../../vm/kinds.ts";
import type { OtherObject } from "../../vm/other-objects.ts";
import type { Catalog, CatalogEntry } from "./catalog.ts";
import { type TemplateVm, templateVmsOf } from "./template-vm.ts";

/** By `namespace/name`, a Template's versions, oldest first. */
export type Versions = Record<string, TemplateVm[][]>;

/** A possible base for a VM that has none. */
export interface Candidate {
  templateVm: TemplateVm;
  /** Whether the cluster serves this version now. */
  served: boolean;
}

/** All that is known of a Template. */
export interface KnownTemplate {
  /** `namespace/name`. */
  key: string;
  /** One for each VM in the Template; nearly always one. */
  templateVms: TemplateVm[];
  validations?: string | undefined;
  /** Possible bases for VMs that have none, the likeliest first. */
  candidates: Candidate[];
  /** Further possible bases, by the name that a VM's own link gives, where a rule overrides that link. */
  predecessors?: { name: string; candidates: Candidate[] }[] | undefined;
  otherObjects?: OtherObject[] | undefined;
  /** The kind of another Template with this name, from which a VM with no base may come. */
  sameNameKind?: TemplateKind | undefined;
  /** When the cluster's Template was last written. */
  lastWrite?: string | undefined;
}

/** What the memory is told: each Template as the cluster has it, and then as this run will leave it. */
export function versionsOf({ entries }: Catalog): Versions {
  const valid = [...entries.values()].map(({ key, served, desired, errors }) => [
    key,
    errors.length > 0 ? [] : [served, desired].filter((version) => version.length > 0),
  ]);
  return Object.fromEntries(valid) as Versions;
}

export function knownTemplate(
  { key, file, live, served, desired, otherObjects, sameNameKind }: Omit<CatalogEntry, "kind">,
  remembered: Versions,
  history: Template[],
): KnownTemplate {
  const releases = history.filter(({ metadata }) => metadata.name === nameOf(key)).flatMap(templateVmsOf);
  const earlier = (remembered[key] ?? []).toReversed().flat();
  const byDigest = new Map<string, TemplateVm>();
  for (const each of [...served, ...desired, ...earlier, ...releases])
    getOrMake(byDigest, digest(each), () => each);
  const writes = [
    live?.metadata.creationTimestamp,
    ...(live?.metadata.managedFields ?? []).map(({ time }) => time),
  ];
  return {
    key,
    templateVms: desired,
    otherObjects,
    sameNameKind,
    validations: (file ?? live)?.metadata.annotations?.validations,
    candidates: [...byDigest.values()].map((each) => ({ templateVm: each, served: served.includes(each) })),
    lastWrite: writes.filter(Boolean).sort().at(-1),
  };
}

/** The versions of a Template that VMs are moved away from. The stack need not follow it, and it may be gone. */
export function predecessorOf(
  key: string,
  { entries }: Catalog,
  remembered: Versions,
  history: Template[],
): { name: string; candidates: Candidate[] } {
  const found = entries.get(key);
  const entry =
    found?.errors.length === 0 ? found : { key, served: [], desired: [], otherObjects: [], errors: [] };
  return { name: nameOf(key), candidates: knownTemplate(entry, remembered, history).candidates };
}
