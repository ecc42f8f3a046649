import type { KubeApi, ListOptions } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { explainListError, type VmScope } from "../../config/scope.ts";
import { MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import { VMS } from "../../vm/kinds.ts";
import { getAt } from "../../vm/model/tree.ts";

/** Every VM in scope, a page at a time. Links may be annotations, so the server cannot filter by them. */
export async function* listVms(
  api: KubeApi,
  scope: VmScope,
  options: Pick<ListOptions, "cached" | "metadataOnly"> = {},
): AsyncGenerator<KubeObject[]> {
  try {
    for (const namespace of scope.namespaces ?? [undefined]) {
      for await (const { items } of api.pages(VMS, {
        namespace,
        labelSelector: scope.selector,
        ...options,
      })) {
        // managedFields is a third of a VM's size, and is read only to tell who set a revisionName.
        for (const { metadata, spec } of items) {
          if (!MATCHERS.some((matcher) => getAt(spec, [matcher, "revisionName"])))
            metadata.managedFields = undefined;
        }
        yield items;
      }
    }
  } catch (error) {
    const notServed = `${api.server} serves no VirtualMachines (kubevirt.io/v1). Install OpenShift Virtualization or KubeVirt, or check cluster.context.`;
    throw explainListError(error, scope, notServed);
  }
}
