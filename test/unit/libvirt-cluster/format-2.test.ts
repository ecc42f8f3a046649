// The fixtures were saved from a real hypervisor. Never regenerate them: users' stacks hold the same.
import { expect, onTestFinished, test, vi } from "vitest";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { networkUuid, settingsIn } from "../../../components/libvirt-cluster/network/network-xml.ts";
import { makePlan } from "../../../components/libvirt-cluster/plan/plan.ts";
import memory from "../../../components/libvirt-cluster/resources/memory-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { readMetadata } from "../../../components/libvirt/domains/domain-xml.ts";
import { describeVm } from "../../../components/libvirt/domains/read-vm.ts";
import { domainUuid, imageVolume } from "../../../components/libvirt/names.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { MINIMAL } from "../../support/libvirt/cluster-samples.ts";
import { providerOf, readFixture, savedState } from "../../support/saved-state.ts";

const saved = savedState("format-2/libvirt-cluster.state.json", "cluster");
const [xml, networkXml] = ["master", "network"].map((name) =>
  Element.parse(readFixture(`format-2/libvirt-cluster.${name}.xml`)),
);
const metadata = readMetadata(xml);
const identity = saved("memory").outputs.kept;
const network = {
  active: true,
  autostart: true,
  running: settingsIn(networkXml),
  saved: settingsIn(networkXml),
};

const sizes = { vcpus: 1, memoryGiB: 0.25, diskGiB: 1 };
const spec = resolveConfig({
  ...MINIMAL,
  network: { create: "203.0.113.0/24" },
  masters: { count: 3, ...sizes },
  workers: { count: 1 },
});
const vm = describeVm(xml, metadata, "State: running\nPersistent: yes\nAutostart: enable");
const { disk, ignition } = saved("node-master-0").inputs.definition.paths;
const absent = { errors: [] };
const plan = makePlan(spec, {
  now: Date.now(),
  identity,
  architecture: "x86_64",
  pool: { path: "/var/lib/libvirt/images" },
  members: [{ ...vm, reserved: true, member: metadata.member }],
  volumes: [disk, ignition].map((path) => ({ name: path.split("/").at(-1), path })),
  network,
  files: { bootstrap: absent, master: absent, worker: absent },
  image: { sha256: metadata.build.image, uploadedBytes: 2 ** 30 },
  cluster: { why: "the cluster's API does not answer" },
});

test("keeps the saved master as a joined node, from its metadata alone", () => {
  const [master] = plan.nodes;
  expect(master).toMatchObject({ action: "keep", joinState: "joined", repairs: [], outdated: [] });
  expect([plan.bootstrap.action, plan.remove, plan.findings]).toEqual(["none", [], []]);
  expect(domainUuid(master.desired.owner)).toBe(xml.text("uuid"));
  expect(master.desired.paths).toEqual(saved("node-master-0").inputs.definition.paths);
});

test("recognises the saved network and image as its own", () => {
  expect(networkUuid(identity.owner)).toBe(networkXml.text("uuid"));
  const { hosts, ...rest } = plan.network.settings;
  expect(saved("network").inputs.settings).toMatchObject(rest);
  expect(hosts).toMatchObject(
    saved("retirement").inputs.network.hosts.map(({ address, names }) => ({
      address,
      names: expect.arrayContaining(names),
    })),
  );
  expect(plan.network.changes).toEqual(["update its DNS records", "save a *.apps that follows the nodes"]);
  expect(imageVolume(identity.owner, metadata.build.image)).toBe(saved("image").id);
});

test.each([
  ["cleanup", props.cleanupProps(plan)],
  ["image", props.imageProps(spec, plan)],
  ["removal", props.removalProps(plan)],
  ["network", { ...props.networkProps(plan), changes: [] }],
  ["node-master-0", props.domainProps(spec, plan, plan.nodes[0])],
  ["retirement", { ...props.retirementProps(plan), instance: saved("retirement").inputs.instance }],
])("opens the saved %s, and finds no change in a preview or a refresh", async (role, given) => {
  const { id, inputs, outputs } = saved(role);
  const provider = providerOf(saved(role));
  const checked = await provider.check(inputs, { ...given, __provider: inputs.__provider });
  expect(await provider.diff(id, outputs, checked.inputs)).toMatchObject({ changes: false });
  expect(await provider.diff(id, outputs, inputs)).toMatchObject({ changes: false });
});

test("the saved memory learns its VMs' root CA once, and so tells a namesake's later VMs from its own", async () => {
  const answers = [readFixture("format-2/libvirt-cluster.master.xml"), "State: running"];
  const list = vi.spyOn(Virsh.prototype, "run").mockResolvedValue(xml.text("uuid"));
  const describe = vi
    .spyOn(Virsh.prototype, "tryEach")
    .mockImplementation(async ([[command]]) => (command === "dumpxml" ? answers : []));
  onTestFinished(() => [list, describe].forEach((spy) => spy.mockRestore()));
  // This driver lives inside virsh, so no call can reach the hypervisor that the sample names.
  const kept = { ...identity, libvirtUri: "test:///default" };
  const offered = { ...kept, owner: "of a renamed stack", rootCas: ["new"] };

  const { inputs } = await memory.check({ ...saved("memory").inputs, kept }, { offered });
  expect(inputs.kept).toEqual({ ...kept, rootCas: [metadata.member.rootCa, "new"] });
  list.mockClear();
  expect((await memory.check(inputs, { offered })).inputs).toEqual(inputs);
  expect(list).not.toHaveBeenCalled();
});
