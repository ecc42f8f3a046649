// The Events that tell a VM's owner of a change. They are optional, so no error here fails a run.
import { messageOf } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject, type Metadata } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { oneLine } from "../../platform/text.ts";
import { isApplied, type PlannedChange } from "../vm/change.ts";
import { VMS } from "../vm/kinds.ts";

const EVENTS = { apiVersion: "v1", plural: "events" };

type EventType = "Normal" | "Warning";

export class EventRecorder {
  /** Why no further Event is tried. A missing right is no such error. */
  error: string | undefined;
  readonly #api: KubeApi;
  readonly #template: string;
  readonly #runMessage: string | undefined;
  readonly #forbiddenIn = new Set<string | undefined>();
  readonly #sending = new Map<string, Promise<void>>();

  constructor(api: KubeApi, template: string, runMessage?: string) {
    this.#api = api;
    this.#template = template;
    this.#runMessage = runMessage;
  }

  written(vm: KubeObject, changes: readonly PlannedChange[]): void {
    const applied = changes.filter(isApplied);
    const paths = applied.map(({ path }) => path);
    const sources = applied.map(({ sourceName }) => sourceName ?? `Template ${this.#template}`);
    const isByRules = applied.length > 0 && applied.every(({ source }) => source?.startsWith("rules/"));
    this.#record(
      vm,
      "Normal",
      isByRules ? "RulesApplied" : "TemplatePropagated",
      `Updated from ${[...new Set(sources)].join(" and ")}: ${paths.join(", ")}`,
    );
  }

  restarted(vm: KubeObject): void {
    this.#record(vm, "Normal", "RolloutRestarted", `Restarted by the rollout of ${this.#template}`);
  }

  failed(vm: KubeObject, reason: string): void {
    this.#record(vm, "Warning", "RolloutFailed", `Failed in the rollout of ${this.#template}: ${reason}`);
  }

  rolledBack(vm: KubeObject, changes: readonly { path: string }[]): void {
    this.#record(vm, "Warning", "RolledBack", `Rolled back: ${changes.map(({ path }) => path).join(", ")}`);
  }

  /** Resolves once the VM's Events are sent. */
  async sent({ metadata }: KubeObject): Promise<void> {
    await this.#sending.get(keyOf(metadata));
    this.#sending.delete(keyOf(metadata));
  }

  /** A guest does not wait for its Events. They are sent meanwhile, in their order. */
  #record({ metadata }: KubeObject, type: EventType, reason: string, message: string): void {
    const earlier = this.#sending.get(keyOf(metadata)) ?? Promise.resolve();
    this.#sending.set(
      keyOf(metadata),
      earlier.then(() => this.#send(metadata, type, reason, message)),
    );
  }

  async #send(metadata: Metadata, type: EventType, reason: string, message: string): Promise<void> {
    const { namespace, name, uid } = metadata;
    if (this.error !== undefined || this.#forbiddenIn.has(namespace)) return;
    const now = new Date().toISOString();
    const event = {
      // A dot before the hyphen would make the name invalid.
      metadata: { namespace, generateName: `${name.slice(0, 50).replace(/\.$/, "")}-` },
      involvedObject: { apiVersion: VMS.apiVersion, kind: "VirtualMachine", namespace, name, uid },
      type,
      reason,
      source: { component: "shiftyard" },
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
      message: `${oneLine(message, 900)}${this.#runMessage ? ` (${this.#runMessage})` : ""}`,
    };
    await this.#api.create(EVENTS, event, { once: true, metadataOnly: true }).catch((error: unknown) => {
      if (hasStatus(error, 403)) this.#forbiddenIn.add(namespace);
      else this.error = messageOf(error);
    });
  }
}
