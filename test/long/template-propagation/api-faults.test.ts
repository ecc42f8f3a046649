import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { describeError } from "../../../components/platform/errors.ts";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { SEEDS, seededRandom } from "../../support/faults.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt, proxy;
beforeAll(async () => {
  ({ cluster, kubevirt } = await startVirtualization(site));
  proxy = await FaultProxy.start(site, cluster);
});
beforeEach(() => {
  proxy.decide = () => undefined;
});

const RUNNING = ["run-1", "run-2", "run-3", "run-4"];
const STOPPED = Array.from({ length: 12 }, (_, index) => `vm-${index}`);
const isWrite = ({ method, url }) => method !== "GET" && !url.searchParams.has("dryRun");

async function changedTemplate(namespace) {
  const login = { kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 4 };
  const scenario = await Scenario.create(cluster, namespace, { rollout: { restart: "ifRequired" } }, login);
  await scenario.add([...RUNNING, ...STOPPED]);
  await scenario.add(["edited"], ({ domain }) => (domain.memory.guest = "8Gi"));
  await scenario.up();
  await scenario.changeTemplate((parts) => [moreMemory(parts), addRng(parts)]);
  return scenario;
}

/** The next `up` finishes the work: every VM has the change, the owner's edit stays, and each guest restarted once. */
async function expectConvergence(scenario) {
  proxy.decide = () => undefined;
  await scenario.up();
  const { edited, ...others } = await scenario.each((domain) => `${memory(domain)} ${hasRng(domain)}`);
  expect([edited, new Set(Object.values(others))]).toEqual(["8Gi true", new Set(["4Gi true"])]);
  const restarts = kubevirt.restarts.filter((name) => name.startsWith(`${scenario.namespace}/`));
  expect(restarts.toSorted()).toEqual(RUNNING.map((name) => `${scenario.namespace}/${name}`));
  const marks = await scenario.each((_domain, vm) => vm.metadata.annotations["shiftyard/restart"]);
  expect(Object.values(marks).filter(Boolean)).toEqual([]);
  expect((await scenario.preview()).changed).toEqual([]);
}

test("a namespace in which every write fails is given up, and the others are written", async () => {
  const settings = {
    reach: [{ template: "well/app", namespaces: ["broken"] }],
    rollout: { concurrency: 16 },
  };
  const scenario = await Scenario.create(cluster, "well", settings, { kubeconfig: proxy.kubeconfig });
  await scenario.add(["web"]);
  // These are listed first.
  await cluster.apply(...Array.from({ length: 34 }, (_, n) => vmFrom(scenario.template, `broken/vm-${n}`)));
  proxy.decide = (request) =>
    isWrite(request) && request.url.pathname.includes("/broken/") ? 500 : undefined;
  expect(await refusal(scenario.up())).toMatch(
    /still waiting, because the server fails every write in broken/,
  );
  expect((await scenario.vm("web")).metadata.annotations).toHaveProperty(["shiftyard/base"]);
});

describe.each(SEEDS)("seed %i", (seed) => {
  test("errors, resets, hangs and lost replies", async () => {
    const scenario = await changedTemplate(`flaky-${seed}`);
    const random = seededRandom(seed);
    const faults = [429, 500, 503, "reset", "lostReply", "lostReply"];
    const once = new Map([
      ["restart", "lostReply"],
      ["vm-3", "hang"],
    ]);
    proxy.decide = (request) => {
      const target = request.url.pathname.split("/").at(-1);
      const planned = isWrite(request) && once.get(target);
      if (planned && once.delete(target)) return planned;
      return random() < 0.15 ? faults[Math.floor(random() * faults.length)] : undefined;
    };
    // The run may fail, but only with a plain message.
    const { output } = await scenario.up().catch((error) => ({ output: describeError(error) }));
    expect(output).not.toMatch(/\n\s+at |generated-for-/);
    expect(once.size).toBe(0);
    await expectConvergence(scenario);
  });

  test("owners edit, create and delete VMs while two stacks roll out one Template", async () => {
    const scenario = await changedTemplate(`busy-${seed}`);
    const rival = new PropagationStack(cluster, { namespaces: [scenario.namespace] }, scenario.stack.login);
    const random = seededRandom(seed);
    const open = [...STOPPED];
    const sockets = {};
    proxy.decide = async (request) => {
      if (!isWrite(request) || open.length === 0 || random() < 0.4) return;
      const [name] = open.splice(Math.floor(random() * open.length), 1);
      const choice = random();
      if (choice < 0.2) await cluster.api.delete(VMS, { namespace: scenario.namespace, name });
      else if (choice < 0.4) await scenario.add([`new-${name}`]);
      else
        await scenario.patch(name, {
          spec: { template: { spec: { domain: { cpu: { sockets: (sockets[name] = 3) } } } } },
        });
    };
    await Promise.all([scenario.up(), rival.up()]);
    await expectConvergence(scenario);
    expect(Object.keys(sockets)).not.toEqual([]);
    expect(await scenario.each((domain) => domain.cpu.sockets)).toMatchObject(sockets);
  });

  test("a lost state is made again, and the rollout goes on from the VMs' bases", async () => {
    const scenario = await changedTemplate(`lost-${seed}`);
    scenario.stack.state.clear();
    await expectConvergence(scenario);
  });
});
