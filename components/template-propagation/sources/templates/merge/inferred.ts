// KubeVirt replaces a matcher's `inferFromVolume` with the name and kind that it finds. That is no edit of an owner's.
import type { JsonObject } from "../../../../platform/json.ts";
import { MATCHERS } from "../../../kubevirt/instancetypes/expand.ts";
import { getAt, setAt } from "../../../vm/model/tree.ts";

/** The base as KubeVirt made it for this VM, wherever the Template no longer infers. */
export function withInferredMatchers(base: JsonObject, template: JsonObject, live: JsonObject): JsonObject {
  return MATCHERS.reduce((result, matcher) => {
    const at = (model: JsonObject, field: string) => getAt(model, ["spec", matcher, field]);
    const name = at(live, "name");
    const kind = at(live, "kind");
    if (!name || !at(base, "inferFromVolume") || at(template, "inferFromVolume")) return result;
    return setAt(result, ["spec", matcher], { name, ...(kind && { kind }) });
  }, base);
}
