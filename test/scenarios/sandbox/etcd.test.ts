import { expect, test } from "vitest";
import { Etcd } from "../../../sandbox/etcd.ts";
import { until } from "../../../sandbox/site.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("emptying a cluster takes its new objects, and leaves the API server's record of compactions", async () => {
  const etcd = await Etcd.start(site, await condaTools("cluster"), site.folder("etcd"));
  const call = async (method, request) =>
    (await fetch(`${etcd.url}/v3/kv/${method}`, { method: "POST", body: JSON.stringify(request) })).json();
  const put = (key) => call("put", { key: btoa(key), value: btoa("1") });

  await until("etcd to answer", () => etcd.revision());
  await put("/registry/namespaces/default");
  const empty = await etcd.revision();
  await put("/registry/namespaces/team-a");
  await put("compact_rev_key");
  await etcd.deleteSince(empty);

  const { kvs } = await call("range", { key: btoa("\0"), range_end: btoa("\0") });
  expect(kvs.map(({ key }) => atob(key))).toEqual(["/registry/namespaces/default", "compact_rev_key"]);
});
