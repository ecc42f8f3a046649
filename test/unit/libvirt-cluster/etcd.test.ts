import { expect, test } from "vitest";
import { etcdHealthFrom } from "../../../components/libvirt-cluster/api/etcd.ts";
import { quorumErrors } from "../../../components/libvirt-cluster/vms/quorum.ts";

const ALL = "3 members are available";
const master = (index, { state = "running", joined = true } = {}) => ({
  state,
  member: { role: "master", joined },
  metadata: {
    build: { name: `lab-master-${index}`, hostname: `master-${index}`, ipAddress: `192.0.2.1${index}` },
  },
});

/** Why master-0 may not go, or "" if it may. `second` has the facts of master-1. */
function refusal({ message = ALL, conditions = [], addresses, second, ready = "True", etcd }) {
  const members = [master(0), master(1, second), master(2)];
  const nodes = ["True", ready, "True"].map((status, index) => ({
    metadata: { name: `master-${index}` },
    status: { conditions: [{ type: "Ready", status }] },
  }));
  const degraded = message.includes(" of ") ? { status: "True", message } : { status: "False" };
  const reported = [
    ...conditions,
    { type: "EtcdMembersAvailable", status: "True", message },
    { type: "EtcdMembersDegraded", ...degraded },
  ];
  const health = etcdHealthFrom(etcd ?? { status: { conditions: reported } }, {
    data: addresses && { ...addresses },
  });
  return quorumErrors([members[0]], members, 3, { view: { nodes, etcd: health } }).join();
}

test.each([
  ["every member is healthy", {}],
  ["only its own member is unhealthy", { message: "2 of 3 members are available, master-0 is unhealthy" }],
  [
    "only its own member has not started",
    { message: "2 of 3 members are available, NAME-PENDING-192.0.2.10 has not started" },
  ],
  [
    "its own member was removed first",
    { message: "2 members are available", addresses: ["192.0.2.11", "192.0.2.12"] },
  ],
])("a master may go while %s", (_name, facts) => {
  expect(refusal(facts)).toBe("");
});

test.each([
  [
    "another member is unhealthy behind a Ready Node",
    { message: "2 of 3 members are available, master-1 is unhealthy" },
    "member master-1 is not healthy",
  ],
  [
    "another member has not started",
    { message: "2 of 3 members are available, NAME-PENDING-192.0.2.11 has not started" },
    "192.0.2.11 is not healthy",
  ],
  [
    "another's member was removed",
    { message: "2 members are available", addresses: ["192.0.2.10", "192.0.2.12"] },
    "1 of etcd's 2 members",
  ],
  [
    "a member was removed, and nothing says whose",
    { message: "2 members are available" },
    "1 of etcd's 2 members",
  ],
  [
    "the operator cannot reach etcd",
    { conditions: [{ type: "EtcdMembersControllerDegraded", status: "True" }] },
    "does not say",
  ],
  [
    "the operator words its report otherwise",
    { message: "2 of 3 members are available, master-1 is ill" },
    "does not say",
  ],
  [
    "the operator reports no members",
    { etcd: { status: { conditions: [{ type: "EtcdRunningInCluster", status: "True" }] } } },
    "does not say",
  ],
  ["another Node is not Ready", { ready: "False" }, "1 of the 3 masters"],
  [
    "another VM has stopped, and the cluster has yet to notice",
    { second: { state: "shut off" } },
    "1 of the 3 masters",
  ],
  [
    "another VM has just been rebuilt, and the cluster has yet to notice",
    { second: { joined: false } },
    "1 of the 3 masters",
  ],
])("a master stays while %s", (_name, facts, reason) => {
  expect(refusal(facts)).toContain(reason);
});

test("a master stays while the API does not answer, and one that has never joined may always go", () => {
  const members = [master(0, { joined: false }), master(1), master(2)];
  expect(quorumErrors([members[0]], members, 3, { why: "it is down" }).join()).toContain("as it is down");
  expect(quorumErrors([members[0]], members, 3, { view: { nodes: [] } })).toEqual([]);
});
