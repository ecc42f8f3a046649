import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { oneLine } from "../../platform/text.ts";
import { isRefusal, refusalText } from "../plan/dry-run.ts";
import { recordedLookups } from "../references/lookups.ts";
import { Linker } from "../sources/links.ts";
import { Planner, type VmPlan } from "../plan/planner.ts";
import { matchesSelector } from "../../platform/kube/label-selector.ts";
import { appliedIds, groupKey } from "../plan/vm-groups.ts";
import { restartAnnotation } from "../plan/vm-state.ts";
import { INSTANCES, VMS } from "../kinds.ts";
import { redact } from "../merge/describe.ts";
import { child } from "../merge/model/tree.ts";
import type { RolloutSpec } from "./rollout-spec.ts";

const MAX_CONFLICTS = 10;
const EVENTS = { apiVersion: "v1", plural: "events" };

/** `disruptive` means that the VM has started meanwhile, and must wait for a batch. */
export type Written = VmPlan | "nothing" | "disruptive";

/** Writes one Template's changes to one VM at a time. */
export class Writer {
  readonly #api: KubeApi;
  readonly #spec: RolloutSpec;
  readonly #planner: Planner;
  readonly #linker: Linker;

  constructor(api: KubeApi, spec: RolloutSpec) {
    this.#api = api;
    this.#spec = spec;
    this.#linker = new Linker(spec.sameNameTemplates, spec.rules);
    const context = { linker: this.#linker, lookups: recordedLookups(spec.answers) };
    this.#planner = new Planner(spec.source, spec.settings, context);
  }

  /** The VM's plan, if the VM is this Template's and the plan stays within what preview showed. */
  plan(vm: KubeObject): VmPlan | undefined {
    const { source, scope, settings, changeIds } = this.#spec;
    const link = this.#linker.resolve(vm.metadata);
    if (!link || !("template" in link) || link.template !== source.key) return undefined;
    if (!matchesSelector(scope.selector, vm.metadata.labels)) return undefined;
    const plan = this.#planner.plan(vm);
    if ("leftAlone" in plan || !appliedIds(plan).every((id) => changeIds.includes(id))) return undefined;
    return settings.onConflict === "fail" && plan.changes.some(({ outcome }) => outcome === "conflict")
      ? undefined
      : plan;
  }

  isDisruptive(plan: VmPlan): boolean {
    return plan.updatesLive || (plan.needsRestart && this.#spec.settings.restart === "ifRequired");
  }

  /** The change and the new base go in one request, which fails if the VM is no longer what was merged. */
  async write(listed: KubeObject, planned: VmPlan | undefined, inBatch: boolean): Promise<Written> {
    let [vm, plan]: [KubeObject | undefined, VmPlan | undefined] = [listed, planned];
    let tried: VmPlan | undefined;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      // With nothing left to do after a conflict, the first write arrived and only its answer was lost.
      if (!vm || !plan?.patch) return (plan && tried) ?? "nothing";
      if (!inBatch && this.isDisruptive(plan)) return "disruptive";
      try {
        await this.#api.patch(VMS, vm.metadata, await this.#body(vm, plan), {
          strict: true,
          metadataOnly: true,
        });
        return plan;
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        const expected = isRefusal(error) && this.#spec.refusedGroups.includes(groupKey(plan));
        if (error.status === 404 || expected) return "nothing";
        if (error.status !== 409) throw withoutSecrets(error, vm, plan);
      }
      tried = plan;
      vm = await this.#api.get(VMS, listed.metadata);
      plan = vm && this.plan(vm);
    }
    throw new ShiftyardError(
      `it was changed by someone else ${MAX_CONFLICTS} times while Shiftyard tried to write it`,
    );
  }

  async #body(vm: KubeObject, { patch, updatesLive, needsRestart }: VmPlan): Promise<object> {
    // A cluster may stage what was expected to be live, so either kind of change may leave a restart to do.
    const instance =
      updatesLive || needsRestart ? (await this.#api.get(INSTANCES, vm.metadata))?.metadata.uid : undefined;
    const metadata = child(patch, "metadata") as JsonObject | undefined;
    const annotations = {
      ...(metadata?.annotations as JsonObject),
      ...(instance && restartAnnotation(vm.metadata, { state: "needed", instance })),
    };
    return { ...patch, metadata: { ...metadata, annotations, resourceVersion: vm.metadata.resourceVersion } };
  }

  /** Puts an Event on the VM, for its owner to see. Gives the reason if that was not possible. */
  async recordEvent(
    { metadata: { namespace, name, uid } }: KubeObject,
    { changes }: VmPlan,
  ): Promise<string | undefined> {
    const paths = changes.filter(({ outcome }) => outcome === "apply").map(({ path }) => path);
    const now = new Date().toISOString();
    const event = {
      metadata: { namespace, generateName: `${name.slice(0, 50)}-` },
      involvedObject: { apiVersion: VMS.apiVersion, kind: "VirtualMachine", namespace, name, uid },
      type: "Normal",
      reason: "TemplatePropagated",
      source: { component: "shiftyard" },
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
      message: oneLine(`Updated from Template ${this.#spec.source.key}: ${paths.join(", ")}`, 900),
    };
    return this.#api.create(EVENTS, event, { once: true }).then(
      () => undefined,
      (error: Error) => error.message,
    );
  }
}

function withoutSecrets(error: KubeError, vm: KubeObject, plan: VmPlan): KubeError {
  const message = isRefusal(error)
    ? `the server refuses it: ${refusalText(error, vm, plan)}`
    : redact(error.message, plan.secrets());
  return new KubeError(message, error.status, "");
}
