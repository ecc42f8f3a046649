import { ShiftyardError } from "../../../platform/errors.ts";
import type { KubeApi, ListOptions } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { hasStatus } from "../../../platform/kube/transport.ts";
import { VMS } from "../../vm/kinds.ts";
import { MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import { getAt } from "../../vm/model/tree.ts";
import type { VmScope } from "../../config/scope.ts";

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
    if (hasStatus(error, 404)) {
      throw new ShiftyardError(
        `${api.server} serves no VirtualMachines (kubevirt.io/v1). Install OpenShift Virtualization or KubeVirt, or check cluster.context.`,
      );
    }
    if (hasStatus(error, 403) && !scope.namespaces) {
      throw new ShiftyardError(
        `${error.message} With rights in only some namespaces, list them in templatePropagation.vms.namespaces.`,
      );
    }
    throw error;
  }
}
