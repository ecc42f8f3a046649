import type { DiagnosticEvent, EngineEvent, StepEventMetadata } from "@pulumi/pulumi/automation/index.js";
import { isGenericFailure, withoutSdkPrefix } from "../../components/platform/pulumi/sdk-internals.ts";
import { PROGRESS_MARK } from "../../components/platform/run-report.ts";
import type { Message } from "../report.ts";
import { redactCredentials } from "./pulumi-process.ts";
import { describeStep, nameInUrn, stepOf } from "./steps.ts";

/** Gathers one run's engine events. */
export class EventLog {
  readonly steps: StepEventMetadata[] = [];
  readonly messages: Message[] = [];
  readonly errors = new Set<string>();
  /** Resolves at the engine's last event. */
  readonly ended: Promise<void>;
  /** Whether the summary has come, which follows every step. */
  complete = false;
  readonly #end: () => void;
  readonly #progress: (line: string) => void;

  constructor(progress: (line: string) => void) {
    ({ promise: this.ended, resolve: this.#end } = Promise.withResolvers<void>());
    this.#progress = progress;
  }

  add({ resourcePreEvent, diagnosticEvent, summaryEvent, cancelEvent }: EngineEvent): void {
    if (resourcePreEvent) this.#step(resourcePreEvent.metadata);
    if (diagnosticEvent) this.#diagnostic(diagnosticEvent);
    if (summaryEvent) this.complete = true;
    if (summaryEvent || cancelEvent) this.#end();
  }

  #step(event: StepEventMetadata): void {
    this.steps.push(event);
    const step = !event.op.includes("-") && stepOf(event);
    if (step) this.#progress(describeStep(step));
  }

  #diagnostic({ urn, prefix = "", message, severity, ephemeral }: DiagnosticEvent): void {
    const bare = message.startsWith(prefix) ? message.slice(prefix.length) : message;
    const text = withoutSdkPrefix(redactCredentials(bare)).trimEnd();
    if (!text || (severity as string) === "debug") return;
    const resource = urn && !urn.includes("::pulumi:pulumi:Stack::") ? nameInUrn(urn) : undefined;
    if (severity === "error") {
      if (!isGenericFailure(text)) this.errors.add(resource ? `${resource}: ${text}` : text);
      return;
    }
    // The report has the whole message. A heading alone would look cut off.
    this.#progress((text.split("\n", 1)[0] ?? "").replace(/:$/, ": ..."));
    if (ephemeral || text.startsWith(PROGRESS_MARK)) return;
    this.messages.push({
      severity: severity === "warning" ? "warning" : "info",
      ...(resource && { resource }),
      text,
    });
  }
}
