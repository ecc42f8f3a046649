// What becomes of a Template from `files` when the stack lets go of it. OpenShift may refuse to delete one
// that has VMs, and they would lose their Template, so whether it goes is decided then, not in advance.
import { type ClusterIdentity, connectVerified } from "../../platform/kube/cluster-identity.ts";
import { sameJson } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import { Linker, type LinkRules, nameOf, namespaceOf } from "../sources/links.ts";
import { vmScope } from "../config/scope.ts";
import { listVms } from "../plan/listing.ts";
import { TEMPLATES } from "../kinds.ts";
import { ADOPTED_ANNOTATION, APPLIED_BY_ANNOTATION } from "../annotations.ts";

export interface Claim {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  template: string;
  /** The value of the Template's `shiftyard/applied-by`. */
  owner: string;
  rules: LinkRules;
}

async function hasVms(api: KubeApi, { template, rules }: Claim): Promise<boolean> {
  const linker = new Linker([template], rules);
  const home = namespaceOf(template);
  const scopes = [[], rules.vmNamespaces].map((namespaces) => vmScope({ namespaces, selector: "" }, [home]));
  for (const scope of scopes.slice(0, rules.vmNamespaces.length > 0 ? 2 : 1)) {
    for await (const page of listVms(api, scope, { metadataOnly: true })) {
      if (page.some(({ metadata }) => sameJson(linker.resolve(metadata), { template }))) return true;
    }
  }
  return false;
}

async function release(claim: Claim): Promise<void> {
  const api = await connectVerified(claim.cluster, claim.identity);
  const name = { namespace: namespaceOf(claim.template), name: nameOf(claim.template) };
  const { annotations = {}, uid } = (await api.get(TEMPLATES, name))?.metadata ?? {};
  if (annotations[APPLIED_BY_ANNOTATION] !== claim.owner) return;
  const reason = annotations[ADOPTED_ANNOTATION]
    ? "it was there before this stack"
    : await hasVms(api, claim).then(
        (found) => found && "VMs come from it",
        () => "its VMs could not be listed",
      );
  const keptBecause =
    reason ||
    (await api.delete(TEMPLATES, name, { preconditions: { uid } }).catch((error: unknown) => {
      if (hasStatus(error, 400, 403)) return `the server keeps it (${error.detail})`;
      throw error;
    }));
  if (!keptBecause) return;
  await api.patch(TEMPLATES, name, {
    metadata: { annotations: { [APPLIED_BY_ANNOTATION]: null, [ADOPTED_ANNOTATION]: null } },
  });
  progress(`Template ${claim.template} stays on the cluster: ${keptBecause}.`);
}

export default defineProvider<Claim, Claim, Claim>({
  check: (given) => given,
  diff: (old, inputs) => ({ changes: !sameJson(old, inputs) }),
  create: (inputs) => ({ id: "claim", outputs: inputs }),
  update: (_id, _old, inputs) => inputs,
  delete: (_id, old) => release(old),
});
