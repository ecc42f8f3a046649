// The fixture was saved from real runs. Never regenerate it: users' stacks hold the same.
import { expect, test } from "vitest";
import { readMetadata } from "../../../components/libvirt/domains/domain-xml.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { providerOf, readFixture, savedState } from "../../support/saved-state.ts";

const FIXTURE = "format-3/libvirt.state.json";

test.each([
  ["bootstrap", "claim"],
  ["bootstrap", "domain"],
  ["cluster", "cleanup"],
  ["cluster", "removal"],
])("opens the saved %s-%s, and finds no change in a preview or a refresh", async (component, role) => {
  const saved = savedState(FIXTURE, component)(role);
  const { id, inputs, outputs } = saved;
  const provider = providerOf(saved);
  const { __format, ...given } = inputs;
  const checked = await provider.check(inputs, given);
  expect(await provider.diff(id, outputs, checked.inputs)).toMatchObject({ changes: false });
  expect(await provider.diff(id, outputs, inputs)).toMatchObject({ changes: false });
});

test("the saved memory keeps its installation's root CA when it is given another", async () => {
  const memory = savedState(FIXTURE, "cluster")("memory");
  const { kept } = memory.inputs;
  const { inputs } = await providerOf(memory).check(memory.inputs, {
    offered: { ...kept, rootCas: ["new"] },
  });
  expect(inputs.kept.rootCas).toEqual([expect.stringMatching(/^[\da-f]{64}$/), "new"]);
});

test("the saved count of renewals rises only in a run that has one to do", async () => {
  const saved = savedState("format-3/libvirt-cluster.certificates.json", "cluster")("renewal");
  const provider = providerOf(saved);
  const changes = async (isDue) => {
    const { inputs } = await provider.check(saved.inputs, { isDue });
    return (await provider.diff(saved.id, saved.outputs, inputs)).changes;
  };
  expect([await changes(false), await changes(true)]).toEqual([false, true]);
});

test("reads the saved node's host key", () => {
  const { member } = readMetadata(Element.parse(readFixture("format-3/libvirt-cluster.worker.xml")));
  expect(member).toMatchObject({ joined: true, hostKey: expect.stringMatching(/^ssh-ed25519 AAAA/) });
});

test("the saved maintenance does not repeat its restart, and takes up the next one", async () => {
  const saved = savedState("format-3/libvirt-maintenance.state.json", "cluster")("maintenance");
  const { id, inputs, outputs } = saved;
  const provider = providerOf(saved);
  const differs = async (restart) => {
    const checked = await provider.check(inputs, { ...inputs, restart });
    return (await provider.diff(id, outputs, checked.inputs)).changes;
  };
  expect([await differs([]), await differs(inputs.restart)]).toEqual([false, true]);
});

// The providers wrote these samples in process, from the values of those above.
const ORIGINS = "format-3/libvirt.origins.json";

test("the saved memory keeps where the routers run, when it is offered nothing on that", async () => {
  const memory = savedState(ORIGINS, "cluster")("memory");
  const { routers, ...offered } = memory.inputs.kept;
  const { inputs } = await providerOf(memory).check(memory.inputs, { offered });
  expect(inputs.kept.routers).toEqual({ [offered.rootCas[0]]: "workers" });
});

test.each([
  ["bootstrap", "claim"],
  ["cluster", "cleanup"],
])("the saved %s-%s shows no change, and adds a new origin to its own", async (component, role) => {
  const saved = savedState(ORIGINS, component)(role);
  const provider = providerOf(saved);
  const { __format, ...given } = saved.inputs;
  const planned = async (origins) => {
    const { inputs } = await provider.check(saved.inputs, { ...given, origins });
    return [inputs.origins, (await provider.diff(saved.id, saved.outputs, inputs)).changes];
  };
  expect(await planned(given.origins)).toEqual([given.origins, false]);
  expect(await planned(["new"])).toEqual([[...given.origins, "new"], true]);
});

test("the saved cleanup knows that its cluster is on a bridge, so a move off it is a change", async () => {
  const saved = savedState(ORIGINS, "cluster")("cleanup");
  const { __format, onBridge, ...offBridge } = saved.inputs;
  const provider = providerOf(saved);
  const { inputs } = await provider.check(saved.inputs, offBridge);
  expect([onBridge, await provider.diff(saved.id, saved.outputs, inputs)]).toEqual([true, { changes: true }]);
});
