import { beforeAll, beforeEach, expect, test } from "vitest";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { listWatch } from "../../../components/platform/kube/list-watch.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const MAPS = { apiVersion: "v1", plural: "configmaps" };
const named = (name, namespace = "default") => ({ metadata: { namespace, name } });
let cluster, proxy, api;

beforeAll(async () => {
  cluster = await borrowCluster(site);
  proxy = await FaultProxy.start(site, cluster);
  api = new KubeApi({ kubeconfig: proxy.kubeconfig });
  await api.list(MAPS);
  await cluster.namespace("many");
  for (let index = 0; index < 1100; index++) await cluster.api.create(MAPS, named(`map-${index}`, "many"));
});
beforeEach(() => {
  proxy.requests.length = 0;
  proxy.decide = () => undefined;
});

const failWith = (...faults) => (proxy.decide = () => faults.shift());

test("takes a timeout that is no whole number of milliseconds", async () => {
  const patient = new KubeApi({ kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 16.1 });
  await expect(patient.list(MAPS, { namespace: "none" })).resolves.toEqual([]);
});

test("lists in pages, and gives each object once although a continue token expires", async () => {
  failWith(undefined, undefined, 410);
  const names = (await api.list(MAPS, { namespace: "many" })).map(({ metadata }) => metadata.name);
  expect([names.length, new Set(names).size]).toEqual([1100, 1100]);
  expect(proxy.requests.map(({ url }) => url.searchParams.has("continue"))).toEqual([
    false,
    true,
    true,
    false,
    true,
    true,
  ]);
});

test("a list from the server's cache is paged too, and starts again from etcd when its token expires", async () => {
  failWith(undefined, 410);
  expect(await api.list(MAPS, { namespace: "many", cached: true })).toHaveLength(1100);
  expect(proxy.requests.map(({ url }) => url.searchParams.get("resourceVersionMatch"))).toEqual([
    "NotOlderThan",
    ...Array(4).fill(null),
  ]);
});

test("rides out errors and a reset, and waits as long as Retry-After says", async () => {
  const { throttled } = api;
  failWith(429, 500, 503, "reset");
  expect(await api.get(MAPS, named("absent").metadata)).toBeUndefined();
  expect([proxy.requests.length, api.throttled]).toEqual([5, throttled + 1]);
  expect(proxy.requests[1].at - proxy.requests[0].at).toBeGreaterThanOrEqual(990);
});

test("rides out a hang", async () => {
  const faults = ["hang"];
  proxy.decide = () => faults.shift();
  const hasty = new KubeApi({ kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 5 });
  expect([await hasty.get(MAPS, named("absent").metadata), faults]).toEqual([undefined, []]);
});

test("gives up on a server that never answers", async () => {
  proxy.decide = () => "hang";
  const hasty = new KubeApi({ kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 0.2 });
  await expect(hasty.list(MAPS)).rejects.toThrow("no answer within 0.2 s");
});

test("does not repeat a request that must happen once, unless it was turned away", async () => {
  failWith(429, "lostReply");
  await expect(api.create(MAPS, named("once", "kube-public"), { once: true })).rejects.toThrow(
    "lost the cluster",
  );
  expect(proxy.requests).toHaveLength(2);
});

test("a delete leaves its connection fit for the next request", async () => {
  await cluster.api.create(MAPS, named("deleted"));
  await api.delete(MAPS, named("deleted").metadata, { gracePeriodSeconds: 0 });
  expect(await api.get(MAPS, named("deleted").metadata)).toBeUndefined();
  expect(proxy.requests.map(({ body }) => body)).toEqual(['{"gracePeriodSeconds":0}', ""]);
});

test("follows through a dropped watch, 410 Gone and a restart of the server", async () => {
  const seen = new Set();
  const stop = new AbortController();
  const following = (async () => {
    for await (const event of listWatch(api, MAPS, { namespace: "default", signal: stop.signal })) {
      for (const { metadata } of event.objects ?? (event.object ? [event.object] : []))
        seen.add(metadata.name);
    }
  })();
  const setbacks = {
    first: () => {},
    dropped: () => proxy.dropConnections(),
    gone: () => [failWith(410), proxy.dropConnections()],
    restarted: () => cluster.halt().then(() => cluster.resume()),
  };
  for (const [name, setback] of Object.entries(setbacks)) {
    await setback();
    await cluster.api.create(MAPS, named(name));
    await until(`${name} to be seen`, () => seen.has(name));
  }
  stop.abort();
  await following;
  expect([...seen]).toEqual(Object.keys(setbacks));
});
