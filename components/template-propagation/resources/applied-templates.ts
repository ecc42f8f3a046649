// The Templates from `files`, as resources of the stack.
import * as pulumi from "@pulumi/pulumi";
import type { ClusterIdentity } from "../../platform/kube/cluster-identity.ts";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../../platform/errors.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { kubernetesProvider } from "../../platform/pulumi/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { oneLine } from "../../platform/text.ts";
import type { Claim } from "./claim.ts";
import type { Catalog, Entry } from "../sources/catalog.ts";
import type { LinkRules } from "../sources/links.ts";
import type { Template } from "../sources/template-documents.ts";
import { TEMPLATES } from "../kinds.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION } from "../annotations.ts";

const CLAIM = {
  name: "TemplateClaim",
  module: "template-propagation/claim",
  outputs: ["cluster", "identity", "template", "owner", "rules"],
} as const;

export interface Applying {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  rules: LinkRules;
  after: pulumi.Resource;
}

function ownerName(scope: Scope): string {
  return [pulumi.getProject(), pulumi.getStack(), scope.name].join("/");
}

function isOurs(scope: Scope, { live }: Entry): boolean {
  return live?.metadata.annotations?.[APPLIED_BY_ANNOTATION] === ownerName(scope);
}

/** Refuses to write over a Template that is someone else's. */
export function checkOwnership(scope: Scope, { entries }: Catalog, adopt: boolean): void {
  const foreign = [...entries.values()].filter((entry) => entry.file && entry.live && !isOurs(scope, entry));
  failOn(
    foreign.flatMap(({ key, live }) => {
      const owner = live?.metadata.annotations?.[APPLIED_BY_ANNOTATION];
      const place = `templatePropagation.files: Template ${key}`;
      if (owner)
        return [
          `${place} is applied by ${oneLine(owner)}. Take it out of that stack first, or remove its ${APPLIED_BY_ANNOTATION} annotation.`,
        ];
      return adopt ? [] : [`${place} exists already. Set templatePropagation.adopt to true to take it over.`];
    }),
  );
}

/** Gives the resource of each Template, by `namespace/name`. */
export async function applyTemplates(
  scope: Scope,
  { entries }: Catalog,
  applying: Applying,
): Promise<Map<string, pulumi.Resource>> {
  const own = [...entries.values()].flatMap((entry) => (entry.file ? [{ entry, file: entry.file }] : []));
  if (own.length === 0) return new Map();
  const [{ apiextensions }, provider] = await Promise.all([
    import("@pulumi/kubernetes"),
    kubernetesProvider(scope, applying.cluster, { upsert: true }),
  ]);
  const { cluster, identity, rules, after } = applying;
  return new Map(
    own.map(({ entry, file }) => {
      const props = {
        cluster: scope.storedCluster(cluster),
        identity,
        template: entry.key,
        owner: ownerName(scope),
        rules,
      };
      const claim = new DynamicResource<Claim>(scope, `claim-${entry.key}`, CLAIM, props, {
        dependsOn: after,
      });
      const options = scope.options({ provider, dependsOn: claim, retainOnDelete: true });
      return [
        entry.key,
        new apiextensions.CustomResource(
          scope.childName(`template-${entry.key}`),
          bodyOf(scope, entry, file),
          options,
        ),
      ];
    }),
  );
}

function bodyOf(scope: Scope, entry: Entry, { metadata, objects, parameters, ...rest }: Template) {
  const { live } = entry;
  const adopted = live && (!isOurs(scope, entry) || live.metadata.annotations?.[ADOPTED_ANNOTATION]);
  const stale = ["kubectl.kubernetes.io/last-applied-configuration", ADOPTED_ANNOTATION];
  const annotations = {
    ...Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !stale.includes(key))),
    [APPLIED_BY_ANNOTATION]: ownerName(scope),
    ...(adopted && { [ADOPTED_ANNOTATION]: "true" }),
    // The file is the truth, also over fields that `oc edit` or an earlier owner has written.
    "pulumi.com/patchForce": "true",
    "pulumi.com/patchFieldManager": "shiftyard",
  };
  return {
    apiVersion: TEMPLATES.apiVersion,
    kind: "Template",
    metadata: scope.markSecret({ ...metadata, annotations }),
    ...rest,
    // Cloud-init text and parameter defaults often hold passwords.
    objects: pulumi.secret(objects ?? []),
    ...(parameters && { parameters: pulumi.secret(parameters) }),
  };
}
