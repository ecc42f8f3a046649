import { Loads } from "../../../components/template-propagation/kubevirt/loads.ts";
import { KubeError } from "../../../components/platform/kube/transport.ts";
import { KINDS } from "../../../components/template-propagation/vm/other-objects.ts";
import { Listings } from "../../../components/template-propagation/decide/references/listings.ts";
import { propagate } from "./merging.ts";

/** Like `propagate`, in a namespace that holds these objects. With `undefined`, the login may not list them. */
export async function propagateBeside(objects, vm, template, settings = {}) {
  const list = async (kind) => {
    if (!objects) throw new KubeError("forbidden", 403, "");
    return objects.filter((object) => KINDS[object.kind] === kind);
  };
  const names = async (kind) => new Set((await list(kind)).map(({ metadata }) => metadata.name));
  const loads = new Loads();
  const lookups = new Listings({ list, names }, loads, 1);
  return loads.run(() => propagate(vm, template, { ...settings, context: { ...settings.context, lookups } }));
}
