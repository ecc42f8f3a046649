// What KubeVirt's and kubemacpool's webhooks do to a VM, as far as a propagation can tell.
import { randomBytes, randomUUID } from "node:crypto";
import type { JsonObject } from "../../components/platform/json.ts";
import {
  DISKS,
  DOMAIN,
  INTERFACES,
  NETWORKS,
  SPEC,
  VOLUMES,
} from "../../components/template-propagation/merge/model/model.ts";
import {
  getAt,
  objectsIn,
  type Path,
  setAt,
} from "../../components/template-propagation/merge/model/tree.ts";

export function withDefaults(vm: JsonObject, old: JsonObject | null): JsonObject {
  const defaults: [Path, string][] = [
    [[...SPEC, "architecture"], "amd64"],
    [[...DOMAIN, "machine", "type"], "q35"],
    // A UUID that an update drops comes back as another one, which is the harm to be avoided.
    [[...DOMAIN, "firmware", "uuid"], randomUUID()],
    [[...DOMAIN, "firmware", "serial"], randomUUID()],
  ];
  const filled = defaults.reduce(
    (result, [path, value]) => (getAt(result, path) ? result : setAt(result, path, value)),
    vm,
  );
  const nics = objectsIn(getAt(vm, INTERFACES)).map((nic) => {
    const earlier = objectsIn(getAt(old, INTERFACES)).find(({ name }) => name === nic.name);
    return {
      ...nic,
      macAddress:
        nic.macAddress ?? earlier?.macAddress ?? `02${randomBytes(5).toString("hex").replace(/../g, ":$&")}`,
    };
  });
  return nics.length > 0 ? setAt(filled, INTERFACES, nics) : filled;
}

export function whyRefused(vm: JsonObject): string | undefined {
  const names = (path: Path) => objectsIn(getAt(vm, path)).map(({ name }) => name);
  const runStates = ["running", "runStrategy"].filter((field) => getAt(vm, ["spec", field]) !== undefined);
  if (runStates.length !== 1) return "exactly one of running and runStrategy must be set";
  if (names(DISKS).some((name) => !names(VOLUMES).includes(name))) return "a disk has no volume";
  if (names(INTERFACES).some((name) => !names(NETWORKS).includes(name))) return "an interface has no network";
  return undefined;
}
