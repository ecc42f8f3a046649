// One term as the leader: follow Templates and VMs, and run the stack whenever the schedule says so.
import { setTimeout as sleep } from "node:timers/promises";
import { describeError, messageOf } from "../../components/platform/errors.ts";
import { KubeApi } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import type { Kind } from "../../components/platform/kube/objects.ts";
import { oneLine, someOf } from "../../components/platform/text.ts";
import {
  TEMPLATES,
  VMS,
  vmScope,
  watchedNamespaces,
} from "../../components/template-propagation/contract.ts";
import type { Run } from "../engine/run.ts";
import { parseDuration, PERIOD_ANNOTATION, resyncSeconds } from "./resync.ts";
import { Schedule } from "./schedule.ts";
import { Sightings, START, type Trigger } from "./event-filter.ts";
import { Refusal } from "./watched-stack.ts";
import { totalsOf } from "./telemetry.ts";
import { Updater, type Watcher } from "./stack-runner.ts";

const TICK_MS = 50;
const MAX_REASONS = 10;

export class Term {
  readonly #watcher: Watcher;
  readonly #over = new AbortController();
  readonly #signal: AbortSignal;
  readonly #sightings: Sightings;
  readonly #schedule = new Schedule();
  readonly #updater: Updater;
  readonly #badPeriods = new Set<string>();
  #resyncMs = Infinity;

  constructor(watcher: Watcher, held: AbortSignal) {
    this.#watcher = watcher;
    this.#signal = AbortSignal.any([held, this.#over.signal]);
    this.#sightings = new Sightings(watcher.subject.spec);
    this.#updater = new Updater(watcher, this.#signal);
  }

  /** Resolves when the Lease is lost or the watcher stops. Rejects only with a Refusal. */
  async serve(): Promise<void> {
    const { spec, cluster } = this.#watcher.subject;
    const [api, namespaces] = [new KubeApi(cluster), watchedNamespaces(spec)];
    const streams = [
      ...namespaces.map((namespace) => this.#follow(api, TEMPLATES, namespace)),
      ...(vmScope(spec.vms, namespaces).namespaces ?? [undefined]).map((each) =>
        this.#follow(api, VMS, each),
      ),
    ];
    this.#schedule.add(START, performance.now());
    try {
      while (await this.#until("begin")) await this.#run();
    } finally {
      this.#over.abort();
      await Promise.all(streams);
    }
  }

  async #follow(api: KubeApi, kind: Kind, namespace: string | undefined): Promise<void> {
    const { subject, log, telemetry } = this.#watcher;
    const resource = kind.plural;
    const narrowing = kind === VMS && { metadataOnly: true, labelSelector: subject.spec.vms.selector };
    for await (const event of listWatch(api, kind, { namespace, signal: this.#signal, ...narrowing })) {
      if (event.type === "FAILED") {
        telemetry.streamErrors.inc({ resource });
        log.warn({ resource, namespace, error: messageOf(event.error) }, "watch interrupted");
        continue;
      }
      const triggers = this.#sightings[kind === VMS ? "vms" : "templates"](namespace, event);
      for (const trigger of triggers) this.#schedule.add(trigger, performance.now());
      if (kind === TEMPLATES) this.#readPeriods();
    }
  }

  #readPeriods(): void {
    const periods = this.#sightings.periods.map(({ template, period }) => {
      const seconds = period === undefined ? undefined : parseDuration(period);
      if (period !== undefined && seconds === undefined && !this.#badPeriods.has(template)) {
        this.#badPeriods.add(template);
        const fields = { template, value: oneLine(period, 60) };
        this.#watcher.log.warn(
          fields,
          `${PERIOD_ANNOTATION} is ignored; write a duration, such as 30s or 1h`,
        );
      }
      return seconds;
    });
    this.#resyncMs = 1000 * resyncSeconds(periods, this.#watcher.resyncSeconds);
  }

  /** False if the term ends first. Events move the moment, so it is read again and again. */
  async #until(moment: "begin" | "settled"): Promise<boolean> {
    while (!this.#signal.aborted && performance.now() < this.#schedule.next(this.#resyncMs)[moment])
      await sleep(TICK_MS);
    return !this.#signal.aborted;
  }

  async #run(): Promise<void> {
    const began = performance.now();
    let triggers: Trigger[] | undefined;
    let outcome: Pick<Run, "errors" | "propagation">;
    try {
      await this.#updater.check();
      if (!(await this.#until("settled"))) return;
      triggers = this.#schedule.take();
      this.#watcher.log.info({ reasons: reasonsOf(triggers) }, "run started");
      outcome = await this.#updater.update(`shiftyard watch: ${someOf(reasonsOf(triggers))}`);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      outcome = { errors: [describeError(error)], propagation: [] };
    }
    if (this.#signal.aborted && outcome.errors.length > 0) return this.#watcher.log.info("run interrupted");
    this.#conclude(triggers ?? this.#schedule.take(), outcome, Math.round(performance.now() - began) / 1000);
  }

  #conclude(
    triggers: Trigger[],
    { errors, propagation }: Pick<Run, "errors" | "propagation">,
    seconds: number,
  ) {
    const { log, telemetry } = this.#watcher;
    const schedule = this.#schedule;
    const run = { reasons: reasonsOf(triggers), seconds };
    for (const { cause } of triggers) telemetry.triggers.inc({ cause });
    schedule.ended(errors.length === 0, performance.now());
    if (errors.length > 0) {
      telemetry.failed(seconds);
      const retry = { failures: schedule.failures, retryInSeconds: schedule.backoffMs / 1000 };
      return log.error({ ...run, errors, ...retry }, "run failed");
    }
    const plans = propagation.flatMap(({ templates }) => templates);
    for (const { template, deferred, counts, text } of plans) {
      if (deferred) log.warn({ template, reason: deferred, plan: text }, "template needs a reviewed apply");
      else if (counts.toUpdate > 0) log.info({ template, plan: text }, "template propagated");
    }
    for (const { reason, vms } of propagation.flatMap(({ leftAlone }) => leftAlone))
      log.info({ reason, count: vms.length, vms: vms.slice(0, MAX_REASONS) }, "vms left alone");
    const totals = totalsOf(plans);
    telemetry.succeeded(seconds, totals);
    const { states, ...work } = totals;
    log.info({ ...run, ...work, ...states }, "run finished");
  }
}

function reasonsOf(triggers: readonly Trigger[]): string[] {
  const more = triggers.length - MAX_REASONS;
  return [
    ...triggers.slice(0, MAX_REASONS).map(({ reason }) => reason),
    ...(more > 0 ? [`and ${more} more`] : []),
  ];
}
