import { once } from "node:events";
import { beforeAll, describe, it } from "vitest";
import { Lease, LEASES } from "../../../automation/watch/lease.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { capturedLog } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const namespace = "default";
let cluster;

beforeAll(async () => {
  cluster = await borrowCluster(site);
});

/** Asks for the Lease, and holds it until it is lost or `stop` is called. */
function contend(name, kubeconfig = cluster.kubeconfig) {
  const [{ log, ...reader }, stopping] = [capturedLog(), new AbortController()];
  const lease = new Lease(new KubeApi({ kubeconfig }), { namespace, name }, log);
  const done = lease.hold(
    stopping.signal,
    () => undefined,
    // Not `util.aborted`: its weak listener lets Node collect a combined signal, which then never fires.
    async (held) => void (await once(held, "abort")),
  );
  return { ...reader, lease, done, stop: () => (stopping.abort(), done) };
}

describe.concurrent("the Lease", () => {
  it("keeps a second watcher waiting, and is free once the first has stopped", async ({ expect }) => {
    const first = contend("handover");
    await first.next("lease acquired");
    const second = contend("handover");
    await second.next("waiting for the lease");
    expect(second.all("lease acquired")).toEqual([]);
    await first.stop();
    await second.next("lease acquired");
    await second.stop();
    const { spec } = await cluster.api.get(LEASES, { namespace, name: "handover" });
    expect(spec).not.toHaveProperty("holderIdentity");
  });

  it("is given up by a holder that is cut off before another takes it, who learns its unfinished runs", async ({
    expect,
  }) => {
    const proxy = await FaultProxy.start(site, cluster);
    const first = contend("expiry", proxy.kubeconfig);
    await first.next("lease acquired");
    const run = { host: "pod-1", pid: 31, at: "2026-01-05T10:00:00.400Z" };
    await first.lease.record([run]);
    proxy.decide = () => "hang";

    const second = contend("expiry");
    const taken = await second.next("lease acquired");
    expect((await first.next("lease lost")).time).toBeLessThan(taken.time);
    expect(second.lease.unfinished).toEqual([run]);
    await second.stop();
  });

  it("is lost as soon as it names another holder, after which no run can be recorded", async ({ expect }) => {
    const { next, lease, done } = contend("taken");
    await next("lease acquired");
    await cluster.api.patch(LEASES, { namespace, name: "taken" }, { spec: { holderIdentity: "another" } });
    await done;
    expect((await next("lease lost")).reason).toContain("no longer holds the Lease");
    await expect(lease.record([])).rejects.toThrow("no longer holds the Lease");
  });

  it("ends the watcher at its start if the login may not read it", async ({ expect }) => {
    const { done } = contend("forbidden", await cluster.user("nobody", {}));
    await expect(done).rejects.toThrow("The Lease is default/forbidden; --lease names another.");
  });
});
