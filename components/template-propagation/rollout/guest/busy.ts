// What a restart would break off. KubeVirt's own handler looks for none of this.
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { Kind, KubeObject } from "../../../platform/kube/objects.ts";
import { hasStatus } from "../../../platform/kube/transport.ts";
import { EXPORTS, MIGRATIONS } from "../../vm/kinds.ts";
import { child, getAt } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { condition } from "../../vm/status.ts";
import type { Observation } from "./observer.ts";

/** What the VM and its instance show themselves. */
export function whyBusy({ vm, instance }: Observation): Reason | undefined {
  const migration = child(instance?.status, "migrationState");
  const isMigrating =
    migration && !["endTimestamp", "completed", "failed"].some((key) => child(migration, key));
  if (isMigrating || condition(vm, "VolumesChange")) return { kind: "busy", with: "migration" };
  if (child(vm?.status, "snapshotInProgress")) return { kind: "busy", with: "snapshot" };
  return child(vm?.status, "restoreInProgress") ? { kind: "busy", with: "restore" } : undefined;
}

/** Finds the work on a VM that shows only as an object of its own. */
export class QueuedWork {
  readonly #api: KubeApi;
  /** The kinds that a namespace does not serve, or that this login may not list there. */
  readonly #unlisted = new Set<string>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  async whyBusy({ metadata: { namespace, name } }: KubeObject): Promise<Reason | undefined> {
    const [migrations, exports] = await Promise.all([
      this.#list(MIGRATIONS, namespace),
      this.#list(EXPORTS, namespace),
    ]);
    const phaseOf = ({ status }: KubeObject) => String(child(status, "phase"));
    if (
      migrations.some(
        (each) => child(each.spec, "vmiName") === name && !["Succeeded", "Failed"].includes(phaseOf(each)),
      )
    )
      return { kind: "busy", with: "migration" };
    // An export waits for the guest to stop, and then takes its disks.
    const isOfVm = ({ spec }: KubeObject) =>
      getAt(spec, ["source", "kind"]) === "VirtualMachine" && getAt(spec, ["source", "name"]) === name;
    return exports.some((each) => isOfVm(each) && phaseOf(each) !== "Terminated")
      ? { kind: "busy", with: "export" }
      : undefined;
  }

  async #list(versions: readonly Kind[], namespace: string | undefined): Promise<KubeObject[]> {
    for (const kind of versions) {
      const key = `${kind.apiVersion} ${namespace}`;
      if (this.#unlisted.has(key)) continue;
      try {
        return await this.#api.list(kind, { namespace });
      } catch (error) {
        if (!hasStatus(error, 403, 404)) throw error;
        this.#unlisted.add(key);
      }
    }
    return [];
  }
}
