// The Templates from `files`: whose they are, and what is applied.
import type { ClusterIdentity } from "../../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../../platform/kube/kubeconfig.ts";
import type { LinkRules } from "../../config/link-rules.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import type { Template } from "../../config/template-documents.ts";
import type { Catalog, CatalogEntry } from "../../sources/templates/catalog.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION, CLAIM_ANNOTATION } from "../../vm/annotations.ts";
import { TEMPLATES } from "../../vm/kinds.ts";
import type { CurrentState } from "../current-state.ts";
import { asStored, withoutOperatorMarks } from "./stored-template.ts";

/** All that is needed to delete or release a Template later, when no program runs. It is stored in the state. */
export interface TemplateCleanup {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  /** `namespace/name`. */
  template: string;
  /** Absent for an OpenShift Template. */
  kind?: "VirtualMachineTemplate";
  /** The value of the Template's `shiftyard/applied-by`. */
  owner: string;
  rules: LinkRules;
}

export interface AppliedTemplate {
  manifest: Template & { apiVersion: string; kind: string };
  cleanup: TemplateCleanup;
}

const NOT_COPIED = ["kubectl.kubernetes.io/last-applied-configuration", ADOPTED_ANNOTATION, CLAIM_ANNOTATION];

/** The owner name on the cluster's Template, if a stack applies it. */
export function appliedBy({ live }: CatalogEntry): string | undefined {
  return live?.metadata.annotations?.[APPLIED_BY_ANNOTATION];
}

/** What the Template's children are named after. The two kinds differ, since one may replace the other. */
export function childKey({ kind, template }: TemplateCleanup): string {
  return kind ? `${kind}/${template}` : template;
}

export function entriesFromFiles({ entries }: Catalog): (CatalogEntry & { file: Template })[] {
  return [...entries.values()].flatMap(({ file, ...entry }) => (file ? [{ ...entry, file }] : []));
}

export function planAppliedTemplates(spec: ResolvedSpec, current: CurrentState): AppliedTemplate[] {
  const { identity, owner } = current.remembered;
  return entriesFromFiles(current.catalog).map((entry) => ({
    manifest: manifestOf(entry, owner),
    cleanup: {
      cluster: spec.cluster,
      identity,
      template: entry.key,
      owner,
      rules: spec.linkRules,
      ...(entry.kind !== "Template" && { kind: entry.kind }),
    },
  }));
}

function manifestOf(entry: CatalogEntry & { file: Template }, owner: string): AppliedTemplate["manifest"] {
  const { live, file } = entry;
  const adopted = live && (appliedBy(entry) !== owner || live.metadata.annotations?.[ADOPTED_ANNOTATION]);
  const metadata = file.spec ? file.metadata : withoutOperatorMarks(file.metadata);
  const own = Object.entries(metadata.annotations ?? {}).filter(([key]) => !NOT_COPIED.includes(key));
  const annotations = {
    ...Object.fromEntries(own),
    [APPLIED_BY_ANNOTATION]: owner,
    ...(adopted && { [ADOPTED_ANNOTATION]: "true" }),
    // The file wins, also over fields that `oc edit` or an earlier owner has written.
    "pulumi.com/patchForce": "true",
    "pulumi.com/patchFieldManager": "shiftyard",
  };
  return {
    // The two versions of VirtualMachineTemplate have the same fields, so a file in either suits any cluster.
    apiVersion: entry.apiVersion ?? TEMPLATES.apiVersion,
    kind: entry.kind,
    ...(file.spec ? { spec: file.spec } : asStored(file)),
    metadata: { ...metadata, annotations },
  };
}
