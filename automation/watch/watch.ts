import type { AddressInfo } from "node:net";
import { pino } from "pino";
import { z } from "zod";
import { digest } from "../../components/platform/json.ts";
import { KubeApi } from "../../components/platform/kube/api.ts";
import type { ObjectName } from "../../components/platform/kube/objects.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { text } from "../../components/platform/config/values.ts";
import { asksForTemplates, watchedNamespaces } from "../../components/template-propagation/contract.ts";
import { PulumiProject } from "../engine/project.ts";
import type { WatchOptions } from "../options.ts";
import { Lease } from "./lease.ts";
import { readWatchedConfig } from "./watched-stack.ts";
import { Telemetry } from "./telemetry.ts";
import { leadUntilStopped } from "./leader-loop.ts";
import { StackRunner } from "./stack-runner.ts";

/** A request that hangs must leave time for another before the Lease runs out. */
const LEASE_REQUEST_SECONDS = 5;

const settingsSchema = z.strictObject({
  stack: text,
  maxRunningVms: z.int().min(0).default(50),
  maxRunningVmsPerRun: z.int().min(0).default(100),
  resyncSeconds: z.number().min(0).default(600),
  lease: z
    .string()
    .regex(/^[a-z0-9-]+\/[a-z0-9.-]+$/, "is not a Lease's full name. Write namespace/name.")
    .optional(),
  port: z.int().min(0).max(65535).optional(),
  host: text.default("127.0.0.1"),
});

/** Runs a stack whenever its Templates change, until the signal aborts. Rejects if the stack may not be watched. */
export async function watch({ cwd, signal, log: sink, ...given }: WatchOptions): Promise<void> {
  const { stack, maxRunningVms, maxRunningVmsPerRun, resyncSeconds, port, host, ...settings } = parseConfig(
    settingsSchema,
    given,
    "",
  );
  const stop = signal ?? new AbortController().signal;
  const project = await PulumiProject.open(cwd);
  const config = await readWatchedConfig(project, stack);
  const namespaces = watchedNamespaces(config.spec);

  const formatters = { level: (level: string) => ({ level }) };
  const log = pino(
    { base: { stack }, timestamp: pino.stdTimeFunctions.isoTime, formatters },
    sink ?? process.stdout,
  );
  const api = new KubeApi({ ...config.cluster, requestTimeoutSeconds: LEASE_REQUEST_SECONDS });
  const lease = new Lease(
    api,
    leaseName(
      settings.lease,
      asksForTemplates(config.spec) && namespaces.length > 0 ? namespaces : config.spec.vms.namespaces,
      project.name,
      stack,
    ),
    log,
  );
  const limits = { maxRunningVms, maxRunningVmsPerRun, skipAppliedTemplates: true };
  const telemetry = new Telemetry();
  const createRunner = (held: AbortSignal) =>
    new StackRunner({ project, stack, config, limits, lease, log, telemetry }, held);

  const server = port === undefined ? undefined : await telemetry.serve(port, host);
  log.info(
    { server: api.server, namespaces, port: (server?.address() as AddressInfo | undefined)?.port },
    "started",
  );
  try {
    await leadUntilStopped({ config, resyncSeconds, lease, log, telemetry, createRunner }, stop);
    log.info("stopped");
  } finally {
    server?.close().closeAllConnections();
  }
}

/** The default depends on the stack alone, so that its watchers share one Lease wherever they run. */
function leaseName(
  given: string | undefined,
  namespaces: string[],
  project: string,
  stack: string,
): ObjectName {
  const short = stack.split("/").at(-1) ?? stack;
  const readable = short.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  const fallback = `${namespaces.toSorted()[0] ?? "default"}/shiftyard-${readable}-${digest([project, short]).slice(0, 8)}`;
  const [namespace, name = ""] = (given ?? fallback).split("/");
  return { namespace, name };
}
