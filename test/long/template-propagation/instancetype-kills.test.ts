import { beforeAll, expect, test } from "vitest";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { Project } from "../../../sandbox/project.ts";
import { killTree, SEEDS, seededRandom } from "../../support/faults.ts";
import { startVirtualization } from "../../support/template-propagation/fleet.ts";
import { InstancetypeScenario } from "../../support/template-propagation/instancetypes.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, proxy;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site, ["instancetypes"]));
  proxy = await FaultProxy.start(site, cluster);
});

const NAMES = ["run-1", "run-2", ...Array.from({ length: 8 }, (_, index) => `vm-${index}`)];
const RNG = { devices: { preferredRng: {} } };
const isWrite = ({ method, url }) => method !== "GET" && !url.searchParams.has("dryRun");
const makesRevision = (request) => isWrite(request) && request.url.pathname.endsWith("/controllerrevisions");
const removesPin = (request) => isWrite(request) && request.body.includes('"revisionName":null');

test.each(SEEDS)(
  "after kill -9 in mid-move every VM has its revisions, and the next up leaves nothing behind (seed %i)",
  async (seed) => {
    const scenario = await InstancetypeScenario.create(cluster, `killed-${seed}`);
    const project = new Project(site, cluster.env);
    const config = { cluster: { kubeconfig: proxy.kubeconfig }, templatePropagation: scenario.stack.args };
    await Promise.all([scenario.add(NAMES), project.configure(config)]);
    await scenario.setSize("4Gi");
    await scenario.setPreference(RNG);
    const each = (read) => Promise.all(NAMES.map(read));
    const revisions = (matcher) => each((name) => scenario.revision(name, matcher));
    const leftBehind = async () =>
      (await each((name) => scenario.vm(name))).filter(({ spec, metadata }) =>
        /revisionName|shiftyard.revisions/.test(JSON.stringify([spec, metadata.annotations])),
      );

    const random = seededRandom(seed);
    for (const isFatal of [makesRevision, removesPin]) {
      let left = 1 + Math.floor(random() * 4);
      const up = project.start("pulumi", ["up", "--yes", "--skip-preview"]);
      // The request at which the run dies never arrives.
      proxy.decide = (request) =>
        isFatal(request) && --left === 0 ? (killTree(up.pid), "reset") : undefined;
      expect((await up).signal).toBe("SIGKILL");
      expect([...(await revisions("instancetype")), ...(await revisions("preference"))]).not.toContain(
        undefined,
      );
      await project.must("pulumi", "cancel", "--yes");
    }
    expect(await leftBehind()).not.toEqual([]);

    proxy.decide = () => undefined;
    await project.up();
    expect(await each((name) => scenario.memory(name))).toEqual(NAMES.map(() => "4Gi"));
    expect((await revisions("preference")).map(({ data }) => data.spec)).toEqual(NAMES.map(() => RNG));
    expect(await leftBehind()).toEqual([]);

    await scenario.setSize("6Gi", {}, "large");
    await each((name) => scenario.patch(name, { spec: { instancetype: { name: "large" } } }));
    await each((name) => scenario.settled(name));
    expect(await each((name) => scenario.memory(name))).toEqual(NAMES.map(() => "6Gi"));
  },
);
