import { expect, test } from "vitest";
import { memberErrors } from "../../../components/libvirt-cluster/vms/etcd-members.ts";

const master = (n) => ({ name: `lab-master-${n}`, hostname: `master-${n}`, ipAddress: `192.0.2.1${n}` });
const STAYING = [master(1), master(2)];
const REMOVAL = { leaving: [master(0)], built: [], staying: STAYING };
const BUILD = { leaving: [], built: [master(0)], staying: STAYING };

function refusal(change, listed, total, unhealthy = []) {
  const etcd = { addresses: listed?.map((n) => master(n).ipAddress), total, unhealthy };
  return memberErrors(change, { view: { etcd } }).join();
}

test.each([
  ["removed", REMOVAL],
  ["built", BUILD],
])("a master is %s once etcd has only the members of the others", (_name, change) => {
  expect(refusal(change, [1, 2], 2)).toBe("");
});

test.each([
  ["its member is healthy", REMOVAL, [0, 1, 2], 3, [], "master-0"],
  ["an older release lists only Nodes, and its Node is gone", REMOVAL, [1, 2], 3, [], "master-0"],
  ["the member of its undefined domain is left", BUILD, [0, 1, 2], 3, ["master-0"], "master-0"],
  ["its member never started", BUILD, [1, 2], 3, ["NAME-PENDING-192.0.2.10"], "master-0"],
  ["a master of another name has left its member", BUILD, [1, 2, 7], 3, ["master-7"], "master-7"],
])("it is refused while %s", (_name, change, listed, total, unhealthy, member) => {
  expect(refusal(change, listed, total, unhealthy)).toContain(`etcd still has the member ${member}, beside`);
});

test("it is refused while nothing lists the members", () => {
  expect(refusal(BUILD, undefined, 2)).toContain("does not list its members");
  expect(memberErrors(BUILD, { why: "it is down" }).join()).toMatch(
    /will not build lab-master-0: .* it is down/,
  );
});

test("the refusal has the procedure, with this cluster's names in its commands", () => {
  expect(refusal(REMOVAL, [0, 1, 2], 3)).toMatch(
    /node\/master-1 .*cluster-backup.sh[^]*virsh shutdown lab-master-0[^]*rsh etcd-master-1 etcdctl member remove ID[^]*UnstableEtcd":true[^]*oc delete node --ignore-not-found master-0[^]*etcd-serving-metrics-master-0[^]*Overrides":null/,
  );
});
