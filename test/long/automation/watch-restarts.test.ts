import { expect, it } from "vitest";
import { LEASES } from "../../../automation/watch/lease.ts";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { locksOf, observe, startCluster, templateWithVms, watcherLogin } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const LEASE = { namespace: "default", name: "watcher" };

it("carries an edit to a VM and restarts it, with only TemplateWatcher's roles, and stops cleanly", async () => {
  const cluster = await startCluster(site);
  const kubevirt = await KubeVirt.start(site, cluster);
  await kubevirt.configure({ strategy: "Stage" });
  const web = await templateWithVms(cluster, "openshift/web", "team-a/web-1");
  await web.start("team-a/web-1");
  await cluster.api.create(LEASES, { metadata: LEASE });
  const propagation = { rollout: { restart: "ifRequired", soakSeconds: 0 } };
  const project = new Project(site, {
    KUBECONFIG: await watcherLogin(cluster, "watcher", { ...LEASE, propagation }),
  });
  await project.configure({ templatePropagation: propagation });

  const watcher = observe(
    project.start("shiftyard", ["watch", "-s", "test", "--port=0", "--lease=default/watcher"]),
  );
  expect(await watcher.next("run finished")).toMatchObject({ reasons: ["start"], recorded: 1, updated: 0 });
  expect((await watcher.get("/readyz")).status).toBe(200);

  await web.setMemory("4Gi");
  expect(await watcher.next("run finished")).toMatchObject({
    reasons: ["Template openshift/web changed"],
    updated: 1,
  });
  expect(await web.memoryOf()).toBe("4Gi");
  expect(kubevirt.restarts).toEqual(["team-a/web-1"]);
  const events = await cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace: "team-a" });
  expect(events.map(({ involvedObject, reason }) => `${involvedObject.name} ${reason}`).sort()).toEqual([
    "web-1 RolloutRestarted",
    "web-1 TemplatePropagated",
  ]);

  expect(await watcher.stop()).toBe(0);
  expect(watcher.problems()).toEqual([]);
  expect(locksOf(project)).toEqual([]);
});
