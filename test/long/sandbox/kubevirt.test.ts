import { beforeAll, beforeEach, expect, test } from "vitest";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { INSTANCES, VM_ACTIONS, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { DATA_VOLUMES, KUBEVIRTS } from "../../../sandbox/kubevirt/crds.ts";
import { REVISIONS } from "../../../sandbox/kubevirt/rules/objects.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { startVirtualization } from "../../support/template-propagation/fleet.ts";
import {
  CATALOG,
  outcomeOf,
  recordedChanges,
  recordedVm,
  STRATEGIES,
  withFields,
} from "../../support/template-propagation/recorded.ts";
import { causeOf } from "../../support/template-propagation/causes.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt;
beforeAll(async () => {
  const crds = ["instancetypes", "vmTemplates", "dataVolumes", "networks"];
  ({ cluster, kubevirt } = await startVirtualization(site, crds));
  await cluster.apply(...CATALOG);
});
beforeEach(() => kubevirt.configure({ version: "v1.9.0", strategy: "LiveUpdate" }));

const DOMAIN = "/spec/template/spec/domain";
const ROWS =
  /^(sockets-up-unmigratable|memory-over-limit|staged-change-reverted|nic-network|instancetype-(up|missing))$/;

/** Creates a VM, and gives ways to change and read it that wait for the simulator. */
async function create(object) {
  const name = { namespace: object.metadata.namespace, name: object.metadata.name };
  const read = async () => {
    await kubevirt.reconcile(name);
    return { vm: await cluster.api.get(VMS, name), instance: await cluster.api.get(INSTANCES, name) };
  };
  const change = async (fields) => cluster.api.update(VMS, name, withFields((await read()).vm, fields));
  const restart = () => cluster.api.update(VM_ACTIONS, name, {}, { subresource: "restart" });
  await cluster.apply(object);
  return { name, read, change, restart };
}
const sample = (name, runStrategy, fields = {}) =>
  create(
    withFields(vmFrom(sampleTemplate(), `team/${name}`), { "/spec/runStrategy": runStrategy, ...fields }),
  );

test.each(STRATEGIES.flatMap(recordedChanges).filter(({ name }) => ROWS.test(name)))(
  "$name under $strategy goes as recorded",
  async ({ name, row, strategy, did }) => {
    await kubevirt.configure({ strategy });
    const namespace = strategy.toLowerCase();
    if (!row.migratable) kubevirt.unmigratable.add(`${namespace}/${name}`);
    const { read, change } = await create(recordedVm(name, row.setup, namespace));
    await change(row.earlier);
    const before = await read();
    if (!did.accepted)
      return expect(change(row.fields)).rejects.toSatisfy(({ detail }) => causeOf(detail) === did.cause);
    await change(row.fields);
    const { vm, instance } = await read();
    expect(outcomeOf(vm, before.instance, instance)).toEqual(did);
  },
);

test("a restart request powers on a Manual VM whose guest shut down, and is refused under Once", async () => {
  const [manual, once] = [await sample("manual", "Manual"), await sample("once", "Once")];
  await expect(manual.restart()).rejects.toMatchObject({ status: 409 });
  await kubevirt.powerOn(manual.name);
  for (const { name, read } of [manual, once]) {
    await kubevirt.shutDownGuest(name);
    expect(await read()).toMatchObject({
      vm: { status: { created: true, printableStatus: "Stopped" } },
      instance: { status: { phase: "Succeeded" } },
    });
  }
  await expect(once.restart()).rejects.toMatchObject({ status: 409 });
  await manual.restart();
  await until("it to run again", async () => (await cluster.api.get(VMS, manual.name)).status.ready);
});

test("a paused VM is restarted like any other, and a deleted VM's instance goes", async () => {
  const { name, read, restart } = await sample("paused", "Always");
  await kubevirt.pause(name);
  expect((await read()).vm.status.printableStatus).toBe("Paused");
  await restart();
  await until("it to run again", async () => (await cluster.api.get(VMS, name)).status.ready);
  await cluster.api.delete(VMS, name);
  await until("its instance to go", async () => !(await cluster.api.get(INSTANCES, name)));
});

test("a VM starts only once its DataVolume is imported, and a late hotplug shows only once it is noticed", async () => {
  kubevirt.importing.add("team/late");
  const { name, read, change } = await sample("late", "Always");
  expect((await read()).vm.status.printableStatus).toBe("Provisioning");
  expect((await cluster.api.get(DATA_VOLUMES, name)).status.phase).toBe("ImportInProgress");
  kubevirt.importing.clear();
  kubevirt.hotplugUnnoticed.add("team/late");
  await change({ [`${DOMAIN}/cpu/sockets`]: 2 });
  const sockets = ({ instance }) => [
    instance.spec.domain.cpu.sockets,
    instance.status.currentCPUTopology.sockets,
  ];
  expect(sockets(await read())).toEqual([2, 1]);
  kubevirt.hotplugUnnoticed.clear();
  expect(sockets(await read())).toEqual([2, 2]);
});

test("KubeVirt 1.4 stages by default, and pins a namespaced instancetype in the spec", async () => {
  await kubevirt.configure({ version: "v1.4.0", strategy: undefined });
  const [{ spec, status }] = await cluster.api.list(KUBEVIRTS);
  expect([spec.configuration, status.observedKubeVirtVersion, kubevirt.strategy]).toEqual([
    {},
    "v1.4.0",
    "Stage",
  ]);

  const kind = "VirtualMachineInstancetype";
  await cluster.apply({ ...CATALOG[1], kind, metadata: { namespace: "team", name: "own" } });
  const { read } = await sample("old", "Always", {
    [`${DOMAIN}/cpu`]: null,
    [`${DOMAIN}/memory`]: null,
    "/spec/instancetype": { name: "own", kind },
  });
  const { vm, instance } = await read();
  const revision = await cluster.api.get(REVISIONS, {
    namespace: "team",
    name: vm.spec.instancetype.revisionName,
  });
  expect([revision.data.kind, instance.spec.domain.memory]).toEqual([kind, { guest: "4Gi" }]);

  const expanded = await new KubeTransport({ kubeconfig: cluster.kubeconfig }).send({
    method: "GET",
    path: `/apis/${VM_ACTIONS.apiVersion}/namespaces/team/virtualmachines/old/expand-spec`,
    action: "expand a VM",
  });
  expect(expanded.spec.template.spec.domain.cpu.sockets).toBe(2);
});
