// The watcher's metrics and health, and the server for them. The metrics' names are public.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import { messageOf, ShiftyardError } from "../../components/platform/errors.ts";
import type { TemplatePlan } from "../../components/template-propagation/contract.ts";

export class Telemetry {
  /** True once the stack has passed a preview, or while another watcher does the work. */
  ready = false;
  readonly #registry = new Registry();

  readonly leader = new Gauge(this.#metric("leader", "1 while this watcher holds the Lease."));
  readonly triggers = new Counter(this.#metric("triggers_total", "Reasons for which runs began.", "cause"));
  readonly streamErrors = new Counter(
    this.#metric("stream_errors_total", "Failed lists and watches.", "resource"),
  );
  readonly locksCleared = new Counter(this.#metric("locks_cleared_total", "Stale stack locks removed."));
  readonly templateErrors = new Gauge(
    this.#metric("template_errors", "Errors in Templates whose VMs are left alone because of them."),
  );
  readonly #runs = new Counter(this.#metric("runs_total", "Finished runs.", "result"));
  readonly #updated = new Counter(
    this.#metric("vms_updated_total", "VMs that successful runs set out to change."),
  );
  readonly #vms = new Gauge(this.#metric("vms", "VMs after the last successful run.", "state"));
  readonly #states = new Gauge(
    this.#metric(
      "vm_states",
      "VMs in each state of `shiftyard status`, after the last run that made a plan.",
      "state",
    ),
  );
  readonly #deferred = new Gauge(
    this.#metric("deferred_templates", "Templates that wait for a reviewed apply."),
  );
  readonly #lastSuccess = new Gauge(
    this.#metric("last_success_timestamp_seconds", "When a run last succeeded."),
  );
  readonly #duration = new Histogram({
    ...this.#metric("run_duration_seconds", "How long runs took."),
    buckets: [2.5, 5, 10, 30, 60, 300, 900, 3600],
  });

  constructor() {
    // A series that appears only with its first failure would hide that failure from `increase()`.
    for (const result of ["succeeded", "failed"]) this.#runs.inc({ result }, 0);
  }

  /** A failed run counts too, since that is when VMs are `failed`. */
  setStates(states: Record<string, number>): void {
    for (const [state, n] of Object.entries(states)) this.#states.set({ state }, n);
  }

  failed(seconds: number): void {
    this.#runs.inc({ result: "failed" });
    this.#duration.observe(seconds);
  }

  succeeded(seconds: number, { updated, deferred, states }: Totals): void {
    this.#runs.inc({ result: "succeeded" });
    this.#duration.observe(seconds);
    this.#lastSuccess.setToCurrentTime();
    this.#updated.inc(updated);
    this.#deferred.set(deferred);
    for (const [state, n] of Object.entries(states)) this.#vms.set({ state }, n);
  }

  async serve(port: number, host: string): Promise<Server> {
    collectDefaultMetrics({ register: this.#registry });
    const server = createServer((request, response) => {
      void this.#respond(request.url?.split("?")[0]).then(([status, body, type = "text/plain"]) =>
        response.writeHead(status, { "Content-Type": type }).end(body),
      );
    });
    await once(server.listen(port, host === "*" ? undefined : host), "listening").catch((error: unknown) => {
      throw new ShiftyardError(`--port: ${messageOf(error)}. Choose another port or --host.`);
    });
    return server;
  }

  async #respond(path: string | undefined): Promise<[status: number, body: string, type?: string]> {
    // A restart fixes neither a failing run nor an unreachable cluster, so only the metrics report those.
    if (path === "/healthz") return [200, "ok\n"];
    if (path === "/readyz")
      return this.ready ? [200, "ok\n"] : [503, "the stack has not passed a preview yet\n"];
    if (path === "/metrics") return [200, await this.#registry.metrics(), this.#registry.contentType];
    return [404, "try /healthz, /readyz or /metrics\n"];
  }

  #metric(name: string, help: string, ...labelNames: string[]) {
    return { name: `shiftyard_watch_${name}`, help, labelNames, registers: [this.#registry] };
  }
}

export interface Totals {
  updated: number;
  recorded: number;
  deferred: number;
  states: { followed: number; conflict: number; held: number };
}

export function totalsOf(plans: readonly TemplatePlan[]): Totals {
  const done = plans.filter(({ pending }) => pending);
  const sum = (of: readonly TemplatePlan[], key: keyof TemplatePlan["counts"]) =>
    of.reduce((total, { counts }) => total + (counts[key] ?? 0), 0);
  return {
    updated: sum(done, "toUpdate"),
    recorded: sum(done, "toRecord"),
    deferred: plans.filter(({ deferred }) => deferred).length,
    states: { followed: sum(plans, "vms"), conflict: sum(plans, "conflict"), held: sum(plans, "held") },
  };
}
