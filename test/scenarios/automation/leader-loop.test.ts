// The watcher's loop, event filter and Lease on a real API server. In place of Pulumi, a runner records its runs.
import { beforeAll, describe, it, vi } from "vitest";
import { leadUntilStopped } from "../../../automation/watch/leader-loop.ts";
import { Lease } from "../../../automation/watch/lease.ts";
import { Telemetry } from "../../../automation/watch/telemetry.ts";
import { UnwatchableStackError } from "../../../automation/watch/watched-stack.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import {
  TEMPLATES,
  templatePropagationSchema,
  VMS,
} from "../../../components/template-propagation/contract.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { setClock } from "../../support/clock.ts";
import { capturedLog, startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const EVERYTHING = { "*": [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }] };
const PERIOD = "ansible.operator-sdk/reconcile-period";
const isWatch = ({ url }) => url.searchParams.has("watch");
let cluster;

beforeAll(async () => {
  cluster = await startCluster(site);
});

/** A watcher of one namespace, which has the Template `web` and a VM. It has finished its first run. */
async function startWatcher(namespace, { onTestFinished }, settings = {}) {
  const web = await templateWithVms(cluster, `${namespace}/web`, `${namespace}/web-1`);
  const proxy = await FaultProxy.start(site, cluster);
  const logIn = async (account) => {
    await cluster.user(account, EVERYTHING);
    return cluster.writeKubeconfig(
      `${namespace}-pod`,
      await cluster.tokenOf("default", account),
      proxy.server,
    );
  };
  const config = {
    spec: templatePropagationSchema.parse({ namespaces: [namespace], ...settings }),
    cluster: { kubeconfig: await logIn(namespace) },
  };
  const [{ log, ...reader }, telemetry, stop] = [capturedLog(), new Telemetry(), new AbortController()];
  const lease = new Lease(new KubeApi(config.cluster), { namespace, name: "watcher" }, log);
  const watching = () => until("both watches", () => proxy.requests.filter(isWatch).length >= 2);
  const runner = {
    errors: [],
    check: watching,
    update: async () => ({ errors: runner.errors, propagation: [] }),
  };
  const watcher = { config, resyncSeconds: 0, lease, log, telemetry, createRunner: () => runner };
  const ended = leadUntilStopped(watcher, stop.signal).catch((error) => error);
  onTestFinished(() => (stop.abort(), ended));
  const first = await reader.next("run finished");
  const nextReasons = async () => (await reader.next("run finished")).reasons.sort();
  const isLeader = async () => (await telemetry.leader.get()).values[0].value === 1;
  return { ...reader, web, proxy, runner, telemetry, ended, first, logIn, nextReasons, isLeader };
}

describe.concurrent("the watcher", () => {
  it("runs at its start, and serves health and metrics", async ({ expect, onTestFinished }) => {
    const { first, telemetry } = await startWatcher("start", { onTestFinished });
    expect(first.reasons).toEqual(["start"]);
    const server = await telemetry.serve(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    const get = (path) => fetch(`http://127.0.0.1:${server.address().port}${path}`);
    expect((await get("/healthz")).status).toBe(200);
    expect((await get("/readyz")).status).toBe(503);
    const metrics = await (await get("/metrics")).text();
    expect(metrics).toContain('shiftyard_watch_runs_total{result="succeeded"} 1');
    expect(metrics).toContain("shiftyard_watch_leader 1");
  });

  it("logs and counts the errors of a Template", async ({ expect, onTestFinished }) => {
    const { web, runner, telemetry, next } = await startWatcher("typo", { onTestFinished });
    const errors = ["Template typo/web: its VirtualMachine has no spec."];
    runner.update = async () => ({
      errors: [],
      propagation: [{ vms: 0, templates: [], leftAlone: [], errors }],
    });
    await web.setMemory("3Gi");
    expect(await next("templates have errors")).toMatchObject({ errors });
    expect((await telemetry.templateErrors.get()).values[0].value).toBe(1);
  });

  it("makes one run of the events that arrive before it updates", async ({ expect, onTestFinished }) => {
    const { web, runner, nextReasons } = await startWatcher("burst", { onTestFinished });
    const { promise: edited, resolve } = Promise.withResolvers();
    runner.check = () => edited;
    await web.add("burst/web-2");
    for (const memory of ["3Gi", "4Gi"]) await web.setMemory(memory);
    resolve();
    expect(await nextReasons()).toEqual(["Template burst/web changed", "VM burst/web-2 follows burst/web"]);
  });

  it("ignores Shiftyard's own writes and Templates that it does not follow, and resyncs when a Template asks", async ({
    expect,
    onTestFinished,
  }) => {
    const { web, nextReasons } = await startWatcher("quiet", { onTestFinished });
    const [{ template }, namespace] = [web, "quiet"];
    const annotations = { "shiftyard/applied-by": "shiftyard/other/templates" };
    await cluster.apply(
      { ...template, metadata: { namespace, name: "postgres" }, objects: [{ kind: "Service" }] },
      { ...template, metadata: { namespace, name: "applied", annotations } },
    );
    const ownWrite = { metadata: { annotations: { "shiftyard/base": "{}" } } };
    await cluster.api.patch(VMS, { namespace, name: "web-1" }, ownWrite);
    // The next run is the resync that this asks for, so nothing above has caused one.
    await web.annotate({ [PERIOD]: "5s" });
    expect(await nextReasons()).toEqual(["resync"]);
  });

  it("warns of a period that is no duration, and runs when a Template is deleted", async ({
    expect,
    onTestFinished,
  }) => {
    const { web, next, nextReasons } = await startWatcher("deleted", { onTestFinished });
    await web.annotate({ [PERIOD]: "soon" });
    const warning = await next(`${PERIOD} is ignored; write a duration, such as 30s or 1h`);
    expect(warning).toMatchObject({ template: "deleted/web", value: "soon" });
    await cluster.api.delete(TEMPLATES, web.template.metadata);
    expect(await nextReasons()).toEqual(["Template deleted/web deleted"]);
  });

  it("sees an edit made while its watches were dropped and answered with 410 Gone", async ({
    expect,
    onTestFinished,
  }) => {
    const { web, proxy, nextReasons } = await startWatcher("gone", { onTestFinished });
    proxy.decide = (request) => (isWatch(request) ? 410 : undefined);
    proxy.dropConnections();
    await web.setMemory("5Gi");
    expect(await nextReasons()).toEqual(["Template gone/web changed"]);
  });

  it("tries a failed run again, after a longer pause each time", async ({ expect, onTestFinished }) => {
    const { web, runner, next, nextReasons } = await startWatcher("retry", { onTestFinished });
    runner.errors = ["it broke"];
    await web.setMemory("6Gi");
    expect(await next("run failed")).toMatchObject({ errors: ["it broke"], failures: 1, retryInSeconds: 2 });
    expect(await next("run failed")).toMatchObject({ failures: 2, retryInSeconds: 4 });
    runner.errors = [];
    expect(await nextReasons()).toEqual(["retry"]);
  });

  it("goes on with a new token when its own has expired", async ({ expect, onTestFinished }) => {
    const { web, proxy, next, logIn, nextReasons } = await startWatcher("token", { onTestFinished });
    await cluster.api.delete(
      { apiVersion: "v1", plural: "serviceaccounts" },
      { namespace: "default", name: "token" },
    );
    await next("cannot renew the lease", ({ error }) => error.includes("may have expired"));
    await logIn("token-2");
    proxy.dropConnections();
    await web.setMemory("7Gi");
    expect(await nextReasons()).toEqual(["Template token/web changed"]);
  });

  it("stops leading while the API server is out of reach, and starts over when it is back", async ({
    expect,
    onTestFinished,
  }) => {
    const { proxy, next, nextReasons, isLeader } = await startWatcher("down", { onTestFinished });
    proxy.decide = () => "reset";
    proxy.dropConnections();
    await next("lease lost");
    expect(await isLeader()).toBe(false);
    proxy.decide = () => undefined;
    await next("lease acquired");
    expect(await nextReasons()).toEqual(["start"]);
    expect(await isLeader()).toBe(true);
  });

  it("ends without another run once its stack may not be watched", async ({ expect, onTestFinished }) => {
    const { web, runner, all, ended } = await startWatcher("refused", { onTestFinished });
    const error = new UnwatchableStackError("The config has changed.");
    runner.check = () => Promise.reject(error);
    await web.setMemory("8Gi");
    expect(await ended).toBe(error);
    expect(all("run started")).toHaveLength(1);
  });
});

it("the watcher runs each time that the window opens", async ({ expect, onTestFinished }) => {
  onTestFinished(() => vi.restoreAllMocks());
  setClock("2026-01-10T19:00Z");
  const window = { days: ["sat"], from: "22:00", until: "04:00", timeZone: "Europe/Riga" };
  const { next } = await startWatcher("window", { onTestFinished }, { rollout: { window } });
  for (const opening of ["2026-01-10T20:00Z", "2026-01-17T20:00Z"]) {
    setClock(opening);
    expect((await next("run finished")).reasons).toEqual(["rollout.window opened"]);
  }
});
