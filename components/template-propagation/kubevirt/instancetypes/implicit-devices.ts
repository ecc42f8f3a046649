// The disks and the NIC that KubeVirt adds when it starts a VM. It adds them before it applies the preference, so
// a preferred bus or model reaches a VM that lists no device at all, such as one from `virtctl create vm`.
import type { Json, JsonObject } from "../../../platform/json.ts";
import { DISKS, DOMAIN, FILESYSTEMS, INTERFACES, NETWORKS, VOLUMES } from "../../vm/model/model.ts";
import { getAt, objectsIn, type Path, setAt } from "../../vm/model/tree.ts";

/** The NIC gets no binding and no network, since the cluster's settings decide those. */
export function withImplicitDevices(vm: JsonObject, preference: Json | undefined): JsonObject {
  const listed = (path: Path) => objectsIn(getAt(vm, path));
  const attached = new Set([...listed(DISKS), ...listed(FILESYSTEMS)].map(({ name }) => name));
  const disks = listed(VOLUMES)
    .filter(({ name, memoryDump }) => !attached.has(name) && !memoryDump)
    .map(({ name = "" }) => ({ name }));
  const withDisks = disks.length > 0 ? setAt(vm, DISKS, [...listed(DISKS), ...disks]) : vm;
  const autoattach =
    getAt(vm, [...DOMAIN, "devices", "autoattachPodInterface"]) ??
    getAt(preference, ["devices", "preferredAutoattachPodInterface"]);
  return autoattach === false || listed(INTERFACES).length + listed(NETWORKS).length > 0
    ? withDisks
    : setAt(withDisks, INTERFACES, [{ name: "default" }]);
}
