// What leaves a stack, what stays on the cluster, and what was never the stack's.
import { describe, expect, it } from "vitest";
import { MACHINE_AUTOSCALERS, MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { isClone, OWNER_LABEL, ownerLabel } from "../../../components/machine-api/ownership.ts";
import { defineCleanup } from "../../../components/machine-api/resources/cleanup.ts";
import { defineGuard } from "../../../components/machine-api/resources/guard.ts";
import { defineRemoval } from "../../../components/machine-api/resources/removal.ts";
import { UNKNOWN_VALUE } from "../../../components/platform/pulumi/sdk-internals.ts";
import { whileCancelled } from "../../support/cancel.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { PoolsDriver } from "../../support/machine-api/pools-driver.ts";
import { awsOf, source, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();
const WEB = `${source("a")}-web`;
const AUTOSCALED = { web: { autoscale: { min: 1, max: 2 } } };
const names = async (kind) =>
  (await world.cluster.api.list(kind, { namespace: NAMESPACE })).map(({ metadata }) => metadata.name);
const setNames = async () => (await world.sets()).map(({ metadata }) => metadata.name);

async function stackWith(pools, config = {}) {
  await world.reset(worker("a", 0));
  const stack = new PoolsDriver(world);
  await stack.up(pools, config);
  return stack;
}

/** As an earlier release stored them. */
function downgrade({ state }) {
  delete state.cleanup.sets;
  delete state.cleanup.autoscalers;
  delete state.guard.retained;
}

describe.each([
  ["today's state", () => undefined],
  ["a state of format 2", downgrade],
])("a copy that has kept the owner's label, under %s", (_state, age) => {
  /** `oc get -o yaml | sed s/web/mine/g | oc apply -f -`, which leaves nothing that tells of the original. */
  const copy = ({ status, ...object }) => JSON.parse(JSON.stringify(object).replaceAll("web", "mine"));
  const MINE = `${source("a")}-mine`;

  it("is refused by up, and outlasts destroy with its autoscaler", async () => {
    const stack = await stackWith(AUTOSCALED, { deleteJoined: true });
    age(stack);
    const autoscaler = await world.cluster.api.get(MACHINE_AUTOSCALERS, named(WEB));
    await world.cluster.apply(copy(await world.set(WEB)), copy(autoscaler));
    const message = await refusal(stack.up(AUTOSCALED, { deleteJoined: true }));
    expect(message).toContain(
      `MachineSet ${MINE} has this stack's label, but the stack has no record of making it`,
    );
    expect(message).toContain(`MachineAutoscaler ${MINE} has this stack's label`);

    await stack.destroy();
    expect(await setNames()).toEqual([source("a"), MINE]);
    expect(await names(MACHINE_AUTOSCALERS)).toContain(MINE);
  });
});

it.each([
  ["a pool", { web: {} }],
  ["an autoscaled pool", AUTOSCALED],
])("deletes nothing of %s once the run is cancelled, and the next run does", async (_what, pools) => {
  const stack = await stackWith(pools, { deleteJoined: true });
  const objects = async () => [await setNames(), await names(MACHINE_AUTOSCALERS)];
  const before = await objects();
  expect(await refusal(whileCancelled(() => stack.destroy()))).toContain("The run was cancelled");
  expect(await objects()).toEqual(before);
  expect((await world.set(WEB)).metadata.deletionTimestamp).toBeUndefined();
  await stack.destroy();
  expect(await setNames()).toEqual([source("a")]);
});

describe("release", () => {
  it("leaves a pool's sets, autoscalers and Nodes, which can be taken back", async () => {
    const stack = await stackWith(AUTOSCALED, { deleteJoined: true });
    const machines = await names(MACHINES);
    const released = { web: { ...AUTOSCALED.web, release: true } };
    expect(await stack.up(released, { deleteJoined: true })).toEqual({});
    expect(stack.output).toContain(`/ ${WEB}  released`);
    expect(isClone(await world.set(WEB))).toBe(true);

    const { children } = await stack.preview(released, { deleteJoined: true });
    for (const role of ["cleanup", "guard"])
      expect(await stack.diff(role, children[role])).toEqual({ changes: false });
    await stack.destroy();
    expect([await setNames(), await names(MACHINE_AUTOSCALERS), await names(MACHINES)]).toEqual([
      [source("a"), WEB],
      [WEB],
      machines,
    ]);

    const label = ownerLabel(stack.owner);
    expect(await refusal(stack.up(AUTOSCALED))).toContain(`${WEB} ${OWNER_LABEL}=${label}`);
    await world.patchSet(WEB, { metadata: { labels: { [OWNER_LABEL]: label } } });
    expect((await stack.up({ web: {} }, { reclaim: true })).web.machineSets).toEqual([WEB]);
  });

  it("waits for one up after an upgrade, since the engine would still delete the set", async () => {
    const stack = await stackWith({ web: {} });
    downgrade(stack);
    expect(await refusal(stack.up({ web: { release: true } }))).toContain("Run one without `release` first");
  });
});

it("lets the engine replace a set only once the state has it as retained", async () => {
  const { guard } = (await stackWith({ web: {} })).state;
  const diff = ({ retained, ...old }, more) =>
    defineGuard("workerPools").diff("id", { ...old, ...more }, { ...old, sets: UNKNOWN_VALUE });
  expect(await diff(guard, { retained: true })).toEqual({ changes: true });
  expect(await refusal(diff(guard, {}))).toContain("Run one plain `pulumi up` first");
});

it("leaves the sets to a newer cleanup that another process has made, which deletes them in its turn", async () => {
  const { cleanup } = (await stackWith({ web: { replicas: { total: 0 } } })).state;
  const inNewProcess = () => defineCleanup("workerPools", () => undefined);
  const { id } = await inNewProcess().create(cleanup);
  await inNewProcess().delete("old", cleanup);
  expect(await setNames()).toContain(WEB);
  await inNewProcess().delete(id, cleanup);
  expect(await setNames()).not.toContain(WEB);
});

it("keeps a set in its listed zone when its source is moved to another", async () => {
  const pools = { web: { zones: ["us-east-1a"] } };
  const stack = await stackWith(pools, { deleteJoined: true });
  const placement = { availabilityZone: "us-east-1c" };
  await world.patchSet(source("a"), {
    spec: { template: { spec: { providerSpec: { value: { placement } } } } },
  });
  expect((await stack.up(pools, { deleteJoined: true })).web.nodes).toHaveLength(1);
  expect(stack.output).toContain(`Its clone ${WEB} stays in us-east-1a`);
  expect(awsOf(await world.set(WEB)).placement.availabilityZone).toBe("us-east-1a");
});

describe("a retired set", () => {
  it("stays until the pool that takes its place has Nodes", async () => {
    const stack = await stackWith({ web: {} });
    world.ec2.outcome = () => ({ fails: "No such instance type" });
    await refusal(stack.up({ next: {} }, { deleteJoined: true }));
    expect((await world.set(WEB)).metadata.deletionTimestamp).toBeUndefined();

    await stack.up({ next: { replicas: { total: 0 } } }, { deleteJoined: true });
    expect(await world.set(WEB)).toBeUndefined();
  });

  it("stays if a Node has joined it since the plan", async () => {
    const { cleanup } = (await stackWith({ web: {} })).state;
    const removal = defineRemoval("workerPools").create({ ...cleanup, retired: [WEB], revision: 1 });
    expect(await refusal(removal)).toContain(`${WEB} would be deleted with 1 joined Node`);
  });
});
