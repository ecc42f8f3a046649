// What a guest gets only by a restart, although KubeVirt sets no `RestartRequired` for it.
import type { JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { changesBetween } from "../vm/model/changed-paths.ts";
import { deviceAt, toModel } from "../vm/model/model.ts";
import { child, getAt, type Path } from "../vm/model/tree.ts";
import { condition, isRunning } from "../vm/status.ts";
import { expand } from "./instancetypes/expand.ts";
import { withImplicitDevices } from "./instancetypes/implicit-devices.ts";
import type { Facts } from "./reader.ts";

/** Whether a path lies in a disk or NIC that a VM's own model does not list. KubeVirt compares no such device. */
export function isInImplicitDevice(path: Path, own: JsonObject): boolean {
  const below = deviceAt(path)?.below.length ?? 0;
  return below > 0 && getAt(own, path.slice(0, -below)) === undefined;
}

/** Whether the guest lacks something of this kind. */
export function lacksUnannounced(vm: KubeObject, facts: Facts): boolean {
  return isRunning(vm) && (awaitsMigrationInVain(vm, facts) || lacksImplicitDevice(vm, facts));
}

function awaitsMigrationInVain(vm: KubeObject, facts: Facts): boolean {
  const begun = ["HotVCPUChange", "HotMemoryChange", "MigrationRequired"].some((type) => condition(vm, type));
  return begun && facts.settings().hotplugEndsIn !== "migration";
}

function lacksImplicitDevice({ spec = {} }: KubeObject, facts: Facts): boolean {
  const own = { spec };
  const named = child(spec, "preference");
  const preference = named ? facts.matched("preference", named).spec : undefined;
  const completed = withImplicitDevices(own, preference);
  const instance = preference && completed !== own && facts.instance();
  if (!instance) return false;
  const listed = toModel(own);
  return changesBetween(
    instance.model,
    expand(completed, { preference: { devices: preference.devices ?? {} } }),
  ).some(
    ({ path, live, desired }) =>
      desired !== undefined && isInImplicitDevice(path, listed) && !sameEffect(path, live, desired),
  );
}
