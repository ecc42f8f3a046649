// The last step of a move: once the VM's status has the new pin, `revisionName` leaves the spec again.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../platform/backoff.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { ObjectName } from "../../platform/kube/objects.ts";
import { ifStatus } from "../../platform/kube/transport.ts";
import { VMS } from "../vm/kinds.ts";
import { awaitsRelease, withPinsSettled } from "../sources/instancetypes/pins.ts";
import { forVersionOf } from "./conflicts.ts";

const MAX_WAIT_SECONDS = 20;
const MIN_ATTEMPTS = 2;

export class PinReleaser {
  /** How many VMs KubeVirt did not get to in time. The next run releases them. */
  unreleased = 0;
  readonly #api: KubeApi;
  readonly #waitMs: number;

  constructor(api: KubeApi, timeoutSeconds: number) {
    this.#api = api;
    this.#waitMs = 1000 * Math.min(timeoutSeconds, MAX_WAIT_SECONDS);
  }

  async release(name: ObjectName): Promise<void> {
    const deadline = Date.now() + this.#waitMs;
    // If KubeVirt's controller is down, one full wait has shown that.
    const mayWait = () => this.unreleased === 0 && Date.now() < deadline;
    for (let attempt = 1; attempt <= MIN_ATTEMPTS || mayWait(); attempt++) {
      if (await this.#tryOnce(name)) return;
      if (mayWait()) await sleep(backoffMs(attempt, { firstMs: 25, maxMs: 1000 }));
    }
    this.unreleased++;
  }

  /** True once nothing is left to do. */
  async #tryOnce(name: ObjectName): Promise<boolean> {
    const vm = await this.#api.get(VMS, name);
    if (!vm || !awaitsRelease(vm)) return true;
    const patch = withPinsSettled(vm, undefined);
    if (!patch) return false;
    return this.#api
      .patch(VMS, name, forVersionOf(vm, patch))
      .then((written) => !awaitsRelease(written), ifStatus([404, 409], false));
  }
}
