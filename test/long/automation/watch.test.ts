// `shiftyard watch` with the real engine, behind the fault proxy.
import { rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { TEMPLATES } from "../../../components/template-propagation/contract.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { isWrite, locksOf, observe, startCluster, templateWithVms } from "../../support/automation.ts";
import { killTree } from "../../support/faults.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;

/** A watcher of one namespace, which has the Template `web` and two VMs. It has finished its first run. */
async function startWatcher(namespace, limit = "--max-running-vms=1") {
  const web = await templateWithVms(cluster, `${namespace}/web`, `${namespace}/web-1`, `${namespace}/web-2`);
  const proxy = await FaultProxy.start(site, cluster);
  const project = new Project(site, { KUBECONFIG: proxy.kubeconfig });
  await project.configure({ templatePropagation: { namespaces: [namespace] } });
  const start = () => {
    const started = observe(project.start("shiftyard", ["watch", "-s", "test", "--port=0", limit]));
    onTestFinished(started.stop);
    return started;
  };
  const watcher = start();
  await watcher.next("run finished");
  return { web, proxy, project, watcher, start };
}

const metricsOf = async (watcher) => (await watcher.get("/metrics")).text();
const nextUpdate = (watcher) => watcher.next("run finished", ({ updated }) => updated > 0);

beforeAll(async () => {
  cluster = await startCluster(site);
  await KubeVirt.start(site, cluster);
});

it("puts an Event on each VM that it changes, and does not run again for its own writes", async () => {
  const { web, watcher } = await startWatcher("events");
  await web.setMemory("4Gi");
  await nextUpdate(watcher);
  const events = await cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace: "events" });
  expect(events.map((event) => event.involvedObject.name).sort()).toEqual(["web-1", "web-2"]);
  // The next run is the resync that this asks for, so the writes have caused none.
  await web.annotate({ "ansible.operator-sdk/reconcile-period": "5s" });
  expect(await watcher.next("run started")).toMatchObject({ reasons: ["resync"] });
});

it("leaves a run that would change the spec of too many running VMs to a reviewed apply", async () => {
  const { web, watcher } = await startWatcher("wide", "--max-running-vms-per-run=1");
  for (const vm of ["wide/web-1", "wide/web-2"]) await web.start(vm);
  await web.setMemory("4Gi");
  expect((await watcher.next("template needs a reviewed apply")).reason).toContain(
    "this run would change the spec of 2 running VMs, and the limit is 1",
  );
  expect(await watcher.next("run finished")).toMatchObject({ deferred: 1, updated: 0 });
});

it("leaves a Template with too many running VMs to a reviewed apply, and reports its VMs when it is deleted", async () => {
  const { web, watcher } = await startWatcher("big");
  for (const vm of ["big/web-1", "big/web-2"]) await web.start(vm);
  await web.setMemory("4Gi");
  expect((await watcher.next("template needs a reviewed apply")).reason).toContain("2 running VMs");
  expect(await watcher.next("run finished")).toMatchObject({ deferred: 1, updated: 0, followed: 2 });
  expect(await web.memoryOf()).toBe("2Gi");
  expect(await metricsOf(watcher)).toContain("shiftyard_watch_deferred_templates 1");

  await cluster.api.delete(TEMPLATES, web.template.metadata);
  expect((await watcher.next("vms left alone")).reason).toContain("no Template named web");
  expect(await watcher.next("run finished")).toMatchObject({ reasons: ["Template big/web deleted"] });
});

it("carries an edit after a run that failed, and after the API server was down", async () => {
  const { web, proxy, watcher } = await startWatcher("outage");
  proxy.decide = ({ url }) => (url.pathname.endsWith("/kube-system") ? 401 : undefined);
  await web.setMemory("6Gi");
  await watcher.next("run failed");
  proxy.decide = () => undefined;
  expect(await nextUpdate(watcher)).toMatchObject({ reasons: ["retry"] });

  await cluster.halt();
  await watcher.next("lease lost").finally(() => cluster.resume());
  await web.setMemory("8Gi");
  await watcher.next("lease acquired");
  await web.reaches("8Gi");
});

it("keeps a second watcher waiting, which after kill -9 clears the dead one's lock and nobody else's", async () => {
  const { web, proxy, project, watcher, start } = await startWatcher("killed");
  const second = start();
  await second.next("waiting for the lease");
  let isWriting = false;
  proxy.decide = (request) => {
    if (!isWrite(request) || !request.url.pathname.includes("/virtualmachines/")) return undefined;
    isWriting = true;
    return "hang";
  };
  await web.setMemory("9Gi");
  await until("the run to write", () => isWriting);
  expect(second.all("lease acquired")).toEqual([]);
  killTree(watcher.child.pid);
  proxy.decide = () => undefined;

  // Someone else's process on this host, with a lock of Pulumi's own shape.
  const [own] = locksOf(project);
  const other = join(own, "../other.json");
  const timestamp = new Date().toISOString();
  writeFileSync(
    other,
    JSON.stringify({ pid: process.pid, username: "ops", hostname: hostname(), timestamp }),
  );
  expect((await second.next("run failed")).errors.join()).toContain("locked by 2 lock(s)");
  expect(locksOf(project).sort()).toEqual([own, other].sort());

  rmSync(other);
  await second.next("cleared the stack lock of a killed run");
  await nextUpdate(second);
  expect(await web.memoryOf()).toBe("9Gi");
  expect(locksOf(project)).toEqual([]);
});

it("stops, with nothing changed, once its stack gains another component", async () => {
  const { web, project, watcher } = await startWatcher("grown");
  await project.configure({
    templatePropagation: { namespaces: ["grown"] },
    templateWatcher: { image: "shiftyard:test" },
  });
  await web.setMemory("10Gi");
  const { exitCode, stderr } = await watcher.child;
  expect(stderr).toMatch(/^error: Stack test also enables templateWatcher\. .*\n?$/);
  expect(exitCode).toBe(1);
  expect(await web.memoryOf()).toBe("2Gi");
});
