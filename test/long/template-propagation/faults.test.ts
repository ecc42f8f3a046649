import { beforeAll, expect, test } from "vitest";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { killTree, SEEDS, seededRandom } from "../../support/faults.ts";
import {
  addRng,
  Fleet,
  hasRng,
  memory,
  moreMemory,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt, proxy;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
  proxy = await FaultProxy.start(site, cluster);
});

const RUNNING = ["run-1", "run-2", "run-3", "run-4"];
const STOPPED = Array.from({ length: 12 }, (_, index) => `vm-${index}`);
const isWrite = ({ method, url }) => method !== "GET" && !url.searchParams.has("dryRun");

test.each(SEEDS)(
  "after kill -9 in mid-rollout and a further change, the next up finishes the work (seed %i)",
  async (seed) => {
    const namespace = `killed-${seed}`;
    const settings = { namespaces: [namespace], rollout: { restart: "ifRequired", soakSeconds: 0 } };
    const fleet = await Fleet.create(site, cluster, namespace, settings, {
      cluster: { kubeconfig: proxy.kubeconfig },
    });
    await fleet.add([...RUNNING, ...STOPPED]);
    await fleet.add(["edited"], ({ domain }) => (domain.memory.guest = "8Gi"));
    const inProcess = new PropagationStack(cluster, settings);
    await inProcess.up();
    await fleet.changeTemplate((parts) => [moreMemory(parts), addRng(parts)]);

    const random = seededRandom(seed);
    for (let round = 0; round < 2; round++) {
      let writes = 1 + Math.floor(random() * 12);
      const up = fleet.project.start("pulumi", ["up", "--yes", "--skip-preview"]);
      proxy.decide = (request) => void (isWrite(request) && --writes === 0 && killTree(up.pid));
      expect((await up).signal).toBe("SIGKILL");
      await fleet.project.must("pulumi", "cancel", "--yes");
    }
    proxy.decide = () => undefined;
    await fleet.changeTemplate(({ domain }) => (domain.memory.guest = "6Gi"));
    await fleet.project.up();

    const { edited, ...others } = await fleet.each((domain) => `${memory(domain)} ${hasRng(domain)}`);
    expect([edited, new Set(Object.values(others))]).toEqual(["8Gi true", new Set(["6Gi true"])]);
    const restarts = kubevirt.restarts.filter((name) => name.startsWith(`${namespace}/`));
    expect(restarts.toSorted()).toEqual(RUNNING.map((name) => `${namespace}/${name}`));
    const marks = await fleet.each((_domain, vm) => vm.metadata.annotations["shiftyard/restart"]);
    expect(Object.values(marks).filter(Boolean)).toEqual([]);
    expect((await inProcess.preview()).report.templates).toMatchObject([{ pending: false }]);
  },
);
