// What a watcher does while it holds the Lease: follow Templates and VMs, and run the stack when a run is due.
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { nextOpening } from "../../components/platform/config/window.ts";
import { describeError, messageOf } from "../../components/platform/errors.ts";
import { KubeApi, type ListOptions } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import type { Kind } from "../../components/platform/kube/objects.ts";
import { hasStatus } from "../../components/platform/kube/transport.ts";
import { oneLine, someOf } from "../../components/platform/text.ts";
import {
  asksForTemplates,
  followedKinds,
  INSTANCETYPE_KINDS,
  windowsOf,
  TEMPLATE_KINDS,
  VMS,
  vmScope,
  statesAfter,
  waitingSentence,
  watchedNamespaces,
} from "../../components/template-propagation/contract.ts";
import type { Run } from "../engine/run.ts";
import { parseDuration, PERIOD_ANNOTATION, resyncSeconds } from "./resync.ts";
import { Schedule } from "./schedule.ts";
import { EventFilter, type ObjectEvent, START, type Trigger } from "./event-filter.ts";
import type { Lease } from "./lease.ts";
import { type Telemetry, totalsOf } from "./telemetry.ts";
import { UnwatchableStackError, type WatchedConfig } from "./watched-stack.ts";

const TICK_MS = 50;
const MAX_REASONS = 10;

type RunResult = Pick<Run, "errors" | "propagation"> & Partial<Pick<Run, "rollouts">>;

/** What the loop needs of a StackRunner. */
interface Runner {
  check(): Promise<void>;
  update(message: string): Promise<RunResult>;
}

export interface Watcher {
  config: WatchedConfig;
  resyncSeconds: number;
  lease: Lease;
  log: Logger;
  telemetry: Telemetry;
  /** Called each time that the Lease is acquired. `held` aborts when it is lost, or the watcher stops. */
  createRunner(held: AbortSignal): Runner;
}

/** Waits for the Lease, leads while it holds it, and starts over when it is lost, until `stop` aborts. */
export async function leadUntilStopped(watcher: Watcher, stop: AbortSignal): Promise<void> {
  const { lease, telemetry } = watcher;
  const standBy = () => void (telemetry.ready = true);
  const resign = () => telemetry.leader.set(0);
  const lead = async (held: AbortSignal) => {
    telemetry.leader.set(1);
    // The loop takes a while to stop, and the metric must show at once that the Lease is lost.
    held.addEventListener("abort", resign);
    await new LeaderLoop(watcher, held).serve().finally(resign);
  };
  while (!stop.aborted) await lease.hold(stop, standBy, lead);
}

class LeaderLoop {
  readonly #watcher: Watcher;
  readonly #finished = new AbortController();
  readonly #signal: AbortSignal;
  readonly #filter: EventFilter;
  readonly #schedule = new Schedule();
  readonly #runner: Runner;
  readonly #badPeriods = new Set<string>();
  #resyncMs = Infinity;
  readonly #windowsOpen = new Map<string, number>();

  constructor(watcher: Watcher, held: AbortSignal) {
    this.#watcher = watcher;
    this.#signal = AbortSignal.any([held, this.#finished.signal]);
    this.#filter = new EventFilter(watcher.config.spec);
    this.#runner = watcher.createRunner(held);
  }

  /** Resolves when the Lease is lost or the watcher stops. Rejects only with an UnwatchableStackError. */
  async serve(): Promise<void> {
    const { spec, cluster } = this.#watcher.config;
    const api = new KubeApi(cluster);
    const namespaces = watchedNamespaces(spec);
    const filter = this.#filter;
    const vms = { metadataOnly: true, labelSelector: spec.vms.selector };
    const withVms = vmScope(spec, namespaces).namespaces ?? [undefined];
    const streams = [
      ...followedKinds(spec).flatMap((kind) =>
        namespaces.map((namespace) =>
          this.#follow(api, TEMPLATE_KINDS[kind], { namespace }, (event) => {
            const triggers = filter.onTemplateEvent(namespace, event, kind);
            this.#readPeriods();
            return triggers;
          }),
        ),
      ),
      ...(spec.instancetypes ? INSTANCETYPE_KINDS : []).flatMap((kind) =>
        (kind.clusterWide ? [undefined] : withVms).map((namespace) =>
          this.#follow(api, [kind], { namespace }, (event) =>
            filter.onInstancetypeEvent(namespace, event, kind),
          ),
        ),
      ),
      ...withVms.map((namespace) =>
        this.#follow(api, [VMS], { namespace, ...vms }, (event) => filter.onVmEvent(namespace, event)),
      ),
    ];
    this.#schedule.add(START, performance.now());
    try {
      while (await this.#waitUntil("begin")) await this.#run();
    } finally {
      this.#finished.abort();
      await Promise.all(streams);
    }
  }

  async #follow(
    api: KubeApi,
    versions: Kind[],
    options: ListOptions,
    triggersOf: (event: ObjectEvent) => Trigger[],
  ): Promise<void> {
    const { config, log, telemetry } = this.#watcher;
    const resource = versions[0]?.plural;
    const isOptional = versions === TEMPLATE_KINDS.Template && !asksForTemplates(config.spec);
    for await (const event of listWatch(api, versions, { ...options, signal: this.#signal })) {
      if (event.type === "FAILED") {
        if (isOptional && hasStatus(event.error, 404)) return;
        telemetry.streamErrors.inc({ resource });
        log.warn(
          { resource, namespace: options.namespace, error: messageOf(event.error) },
          "watch interrupted",
        );
        continue;
      }
      for (const trigger of triggersOf(event)) this.#schedule.add(trigger, performance.now());
    }
  }

  #readPeriods(): void {
    const periods = this.#filter.periods.map(({ template, period }) => {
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

  /** False if the loop is stopped first. It polls, since each event can change the schedule. */
  async #waitUntil(moment: "begin" | "settled"): Promise<boolean> {
    for (; !this.#signal.aborted; await sleep(TICK_MS)) {
      this.#checkWindow();
      if (performance.now() >= this.#schedule.next(this.#resyncMs)[moment]) return true;
    }
    return false;
  }

  /** Asks for a run each time that a window opens. This goes by the wall clock, as the windows do. */
  #checkWindow(): void {
    const now = Date.now();
    for (const [name, window] of Object.entries(windowsOf(this.#watcher.config.spec))) {
      const opens = this.#windowsOpen.get(name);
      if (opens !== undefined && now < opens) continue;
      this.#windowsOpen.set(name, nextOpening(window, now));
      if (opens !== undefined)
        this.#schedule.add({ cause: "window", reason: `${name} opened` }, performance.now());
    }
  }

  async #run(): Promise<void> {
    const began = performance.now();
    let triggers: Trigger[] | undefined;
    let result: RunResult;
    try {
      await this.#runner.check();
      if (!(await this.#waitUntil("settled"))) return;
      triggers = this.#schedule.take();
      this.#watcher.log.info({ reasons: reasonsOf(triggers) }, "run started");
      result = await this.#runner.update(`shiftyard watch: ${someOf(reasonsOf(triggers))}`);
    } catch (error) {
      if (error instanceof UnwatchableStackError) throw error;
      result = { errors: [describeError(error)], propagation: [] };
    }
    if (this.#signal.aborted && result.errors.length > 0) return this.#watcher.log.info("run interrupted");
    this.#recordResult(
      triggers ?? this.#schedule.take(),
      result,
      Math.round(performance.now() - began) / 1000,
    );
  }

  #recordResult(triggers: Trigger[], { errors, propagation, rollouts = [] }: RunResult, seconds: number) {
    const { log, telemetry } = this.#watcher;
    const schedule = this.#schedule;
    const run = { reasons: reasonsOf(triggers), seconds };
    for (const { cause } of triggers) telemetry.triggers.inc({ cause });
    schedule.ended(errors.length === 0, performance.now());
    if (propagation.length > 0) telemetry.setStates(statesAfter(propagation, rollouts));
    if (errors.length > 0) {
      telemetry.failed(seconds);
      const retry = { failures: schedule.failures, retryInSeconds: schedule.backoffMs / 1000 };
      return log.error({ ...run, errors, ...retry }, "run failed");
    }
    const plans = propagation.flatMap(({ templates }) => templates);
    for (const { template, deferred, waiting, counts, text } of plans) {
      if (deferred) log.warn({ template, reason: deferred, plan: text }, "template needs a reviewed apply");
      else if (counts.toUpdate > 0) log.info({ template, plan: text }, "template propagated");
      if (waiting) log.info({ template, reason: waitingSentence(waiting) }, "template waits for the window");
    }
    for (const { reason, vms } of propagation.flatMap(({ leftAlone }) => leftAlone))
      log.info({ reason, count: vms.length, vms: vms.slice(0, MAX_REASONS) }, "vms left alone");
    const templateErrors = propagation.flatMap((report) => report.errors ?? []);
    if (templateErrors.length > 0) log.error({ errors: templateErrors }, "templates have errors");
    telemetry.templateErrors.set(templateErrors.length);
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
