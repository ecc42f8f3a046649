// Signals to real processes, in the middle of a rollout that restarts one guest at a time.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { locksOf } from "../../support/automation.ts";
import { descendantsOf, isRunning, killTree } from "../../support/faults.ts";
import { useSite } from "../../support/site.ts";
import { addRng, Fleet, hasRng, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";

const site = useSite();
let cluster, kubevirt;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
});

const UP = ["pulumi", "up", "--yes", "--skip-preview"];
const VMS = ["run-1", "run-2", "run-3"];

/** Starts the command, and holds up the canary's restart until `release` is called. */
async function startRollout(namespace, [command, ...args]) {
  const proxy = await FaultProxy.start(site, cluster);
  const settings = { namespaces: [namespace], rollout: { restart: "ifRequired", batchSize: 1 } };
  const login = { cluster: { kubeconfig: proxy.kubeconfig } };
  const fleet = await Fleet.create(site, cluster, namespace, settings, login);
  await fleet.add(VMS);
  const inProcess = new PropagationStack(cluster, settings);
  await inProcess.up();
  await fleet.changeTemplate(addRng);

  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  proxy.decide = ({ url }) =>
    url.pathname.endsWith("/restart") ? (reached.resolve(), released.promise) : undefined;
  const child = fleet.project.start(command, args);
  await Promise.race([reached.promise, child.then(({ all }) => Promise.reject(new Error(all)))]);
  const processes = descendantsOf(child.pid);
  onTestFinished(() => processes.filter(({ pid }) => isRunning(pid)).forEach(({ pid }) => killTree(pid)));
  const ours = processes.filter(({ command }) => /^\S*node /.test(command));
  expect(ours.filter(({ command }) => command.includes("dynamic-provider"))).toHaveLength(1);

  return {
    child,
    project: fleet.project,
    release: released.resolve,
    allExited: () => until("the program and provider to exit", () => !ours.some(({ pid }) => isRunning(pid))),
    async expectOnlyCanaryChanged() {
      expect(await fleet.each(hasRng)).toEqual({ "run-1": true, "run-2": false, "run-3": false });
      await inProcess.up();
      const restarts = kubevirt.restarts.filter((name) => name.startsWith(`${namespace}/`));
      expect(restarts).toEqual(VMS.map((name) => `${namespace}/${name}`));
    },
  };
}

test.each(["SIGTERM", "SIGHUP", "SIGKILL"])(
  "after %s to pulumi up, its provider starts nothing new and exits, and the next run finishes",
  async (signal) => {
    const run = await startRollout(signal.toLowerCase(), UP);
    run.child.kill(signal);
    await run.child;
    run.release();
    await run.allExited();
    await run.expectOnlyCanaryChanged();
  },
);

test.each([
  ["pulumi up", "SIGINT", UP],
  ["shiftyard apply", "SIGINT", ["shiftyard", "apply", "-s", "test"]],
  ["shiftyard apply", "SIGTERM", ["shiftyard", "apply", "-s", "test"]],
  ["shiftyard watch", "SIGTERM", ["shiftyard", "watch", "-s", "test"]],
])("%s begins no new batch after one %s, and leaves no lock", async (name, signal, command) => {
  const run = await startRollout(`${name.split(" ")[1]}-${signal.toLowerCase()}`, command);
  const hasHeard = Promise.withResolvers();
  run.child.all.on("data", (chunk) => /cancelled: no further/.test(chunk) && hasHeard.resolve());
  run.child.kill(signal);
  await Promise.race([hasHeard.promise, run.child]);
  run.release();
  const { all, exitCode } = await run.child;
  expect(exitCode === 0, all).toBe(name === "shiftyard watch");
  await run.allExited();
  expect(locksOf(run.project)).toEqual([]);
  await run.expectOnlyCanaryChanged();
});

test("a killed shiftyard apply takes Pulumi and the provider with it", async () => {
  const run = await startRollout("apply-sigkill", ["shiftyard", "apply", "-s", "test"]);
  run.child.kill("SIGKILL");
  await run.allExited();
  run.release();
  await run.expectOnlyCanaryChanged();
});
