import { expect, it } from "vitest";
import { progressOf, readyCount } from "../../../components/machine-api/progress.ts";
import { parseMachine } from "../../../components/machine-api/objects.ts";
import { HAS_ADDRESS, reachableHosts } from "../../../components/rhel-workers/hosts/hosts.ts";
import {
  machine,
  parsedSet,
  provisioned,
  running,
  source,
  worker,
} from "../../support/machine-api/rhel-objects.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const SET = source("a");
const progress = (replicas, ...machines) => {
  const set = progressOf(SET, { sets: [parsedSet(worker("a", replicas))], machines }, HAS_ADDRESS);
  return { ...set, hosts: reachableHosts([set], { state: "ready" }).hosts };
};

it("is settled by exactly its count of Provisioned or Running Machines", () => {
  const machines = [machine(SET, "m1", provisioned("one")), machine(SET, "m2", running("two"))];
  expect([1, 2, 3].map((replicas) => progress(replicas, ...machines).settled)).toEqual([false, true, false]);
  expect(progress(2, ...machines).hosts).toMatchObject([
    { name: "one", joined: false },
    { name: "two", joined: true },
  ]);
});

it("counts no Machine that is being deleted, or is another set's", () => {
  const leaving = machine(SET, "m1", running("one"), { deletionTimestamp: "2026-01-01T00:00:00Z" });
  expect(readyCount([progress(2, leaving, machine("another", "m2", running("two")))])).toBe("0 of 2");
});

it.each([
  [undefined, "m1 has no phase yet"],
  [{ phase: "Provisioning" }, "AWS has reported no error"],
  [
    { phase: "Provisioning", providerStatus: { conditions: [{ status: "False", message: "no\ncapacity" }] } },
    "m1 is Provisioning: no capacity",
  ],
  [{ phase: "Provisioned" }, "m1 is Provisioned, with no InternalDNS"],
])("says what a Machine with the status %j waits for", (status, reason) => {
  expect(progress(1, machine(SET, "m1", status))).toMatchObject({
    hosts: [],
    failures: [],
    waiting: [expect.stringContaining(reason)],
  });
});

it("reports a failed Machine, with or without a message, unless its set is about to remove it", () => {
  const failed = [
    machine(SET, "m1", { phase: "Failed", errorMessage: "bad AMI" }),
    machine(SET, "m2", { phase: "Failed" }),
  ];
  expect(progress(2, ...failed).failures).toEqual([
    expect.stringContaining("m1 failed: bad AMI"),
    expect.stringContaining("m2 failed: it gives no reason"),
  ]);
  expect(progress(1, ...failed).failures).toEqual([]);
});

it("names a host by its Node, else its first InternalDNS, and dials its first IPv4 address", () => {
  const addresses = [
    ["InternalIP", "2001:db8::1"],
    ["ExternalIP", "203.0.113.1"],
    ["InternalIP", "192.0.2.1"],
    ["InternalDNS", "ip-1.ec2.internal"],
    ["InternalDNS", "ip-1.example.com"],
  ].map(([type, address]) => ({ type, address }));
  const hostOf = (status) => progress(1, machine(SET, "m1", { ...status, addresses })).hosts[0];
  expect(hostOf({ phase: "Provisioned" })).toMatchObject({ name: "ip-1.ec2.internal", address: "192.0.2.1" });
  expect(hostOf(running("ip-1.example.com")).name).toBe("ip-1.example.com");
});

it.skipIf(!hasShared)("reads a real Machine", () => {
  const [real] = sharedDocuments("machine-api/machines/worker-running.json");
  const owned = parseMachine({ ...real, metadata: { ...real.metadata, ownerReferences: [{ uid: SET }] } });
  expect(progress(1, owned).hosts).toMatchObject([
    {
      name: real.status.nodeRef.name,
      address: real.status.addresses[0].address,
      ami: real.spec.providerSpec.value.ami.id,
      joined: true,
    },
  ]);
});
