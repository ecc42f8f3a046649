import { expect, test } from "vitest";
import { judge } from "../../../components/libvirt-cluster/api/approval.ts";
import { parseRequest } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { installWaitsFor, nodeWaitsFor } from "../../../components/libvirt-cluster/api/status.ts";
import { HOUR } from "../../support/libvirt/bootstrap-samples.ts";
import { kubeletRequest } from "../../support/libvirt/certificate-requests.ts";

const BUILT = Date.parse("2030-01-01T12:00:00Z");
const NODE = {
  label: "a",
  hostname: "a.example.com",
  address: "192.0.2.20",
  builtAt: BUILT,
  startedAt: BUILT,
  joined: false,
};
const NAMESPACE = "openshift-machine-config-operator";
const at = (ms) => new Date(BUILT + ms).toISOString();

const parsed = (object, from) => ({ ...parseRequest(object), createdAt: BUILT + 60_000, ...from });
const client = (subject) =>
  parsed(kubeletRequest("csr", NODE.hostname, undefined, subject), {
    username: `system:serviceaccount:${NAMESPACE}:node-bootstrapper`,
    groups: ["system:serviceaccounts", `system:serviceaccounts:${NAMESPACE}`, "system:authenticated"],
  });
const serving = (altNames = "DNS:a.example.com,IP:192.0.2.20") =>
  parsed(kubeletRequest("csr", NODE.hostname, altNames), {
    username: "system:node:a.example.com",
    groups: ["system:nodes", "system:authenticated"],
  });
const [CLIENT, SERVING] = [client(), serving()];
const RENEWAL = { ...CLIENT, username: SERVING.username, groups: SERVING.groups };

test.each([
  ["a client request", CLIENT, false, "approved"],
  [
    "one with the older usages",
    { ...CLIENT, usages: [...CLIENT.usages, "key encipherment"] },
    false,
    "approved",
  ],
  ["a serving request", SERVING, true, "approved"],
  [
    "another host",
    client("/O=system:nodes/CN=system:node:b.example.com"),
    false,
    "is not a host of this stack",
  ],
  ["two common names", client("/O=system:nodes/CN=system:node:a.example.com/CN=b"), false, "is not a host"],
  [
    "a second organization",
    client("/O=system:nodes/O=b/CN=system:node:a.example.com"),
    false,
    "system:nodes alone",
  ],
  [
    "another signer",
    { ...CLIENT, signer: "kubernetes.io/kube-apiserver-client" },
    false,
    "is not a kubelet's",
  ],
  ["another requester", { ...CLIENT, username: "alice" }, false, "not from the node bootstrapper"],
  [
    "a further group",
    { ...CLIENT, groups: [...CLIENT.groups, "b"] },
    false,
    "not from the node bootstrapper",
  ],
  ["a further usage", { ...CLIENT, usages: [...CLIENT.usages, "server auth"] }, false, "its usages"],
  ["a client request with names", { ...CLIENT, content: SERVING.content }, false, "alternative names"],
  ["a client request for a Node that exists", CLIENT, true, "has joined already"],
  ["a renewal that a node sends with its own certificate", RENEWAL, true, "approved"],
  ["the same, once its Node is deleted", RENEWAL, false, "not from the node bootstrapper"],
  ["a renewal that another node sends", { ...RENEWAL, username: "system:node:b" }, true, "it comes from"],
  ["one from before the VM", { ...CLIENT, createdAt: BUILT - 11_000 }, false, "within two hours"],
  ["a late one", { ...CLIENT, createdAt: BUILT + 2 * HOUR }, false, "within two hours"],
  [
    "a serving request from another node",
    { ...SERVING, username: "system:node:b" },
    true,
    "not from that node",
  ],
  ["another address", serving("DNS:a.example.com,IP:192.0.2.21"), true, "asks for IP:192.0.2.21"],
  ["another kind of name", serving("email:a@example.com"), true, "is not a name or address"],
  ["a serving request before its Node", SERVING, false, "there is no Node"],
])("judges %s", (_name, request, hasNode, expected) => {
  expect(judge(request, [NODE], new Set(hasNode ? [NODE.hostname] : [])).why ?? "approved").toContain(
    expected,
  );
});

const node = (status, lastHeartbeatTime = at(60_000)) => ({
  metadata: { name: NODE.hostname, creationTimestamp: at(60_000) },
  status: { conditions: [{ type: "Ready", status, lastHeartbeatTime, message: "no CNI" }] },
});

test.each([
  [[], [], "has not asked to join"],
  [[], [{ ...CLIENT, state: "approved" }], "waits for the cluster to sign its client certificate"],
  [[node("False")], [], "is not Ready (no CNI)"],
  [[node("True", at(-HOUR))], [], "has not reported since it was started"],
  [[node("True")], [], "has not asked for its serving certificate"],
  [[node("True")], [{ ...SERVING, state: "issued" }], undefined],
])("says what a node waits for (%#)", (nodes, requests, expected) => {
  expect(nodeWaitsFor(NODE, { nodes, requests }, BUILT + 120_000)).toBe(expected);
});

test("calls the cluster installed by the installer's criteria, and otherwise names the operator", () => {
  const object = (states, lastTransitionTime = at(0)) => ({
    metadata: { name: "ingress" },
    status: {
      conditions: Object.entries(states).map(([type, status]) => ({
        type,
        status,
        lastTransitionTime,
        message: "why",
      })),
    },
  });
  const done = { Available: "True", Progressing: "False", Failing: "False" };
  const missing = (version, operator) => installWaitsFor(version, [operator], BUILT + 31_000);
  expect(missing(object(done), object(done))).toEqual([]);
  expect(missing(object(done), object(done, at(20_000)))).toEqual([
    "the operator ingress has not been stable for 30 s",
  ]);
  expect(missing(object({ ...done, Failing: "True" }), object({ Available: "False" }))).toEqual([
    "the ClusterVersion is not complete (why)",
    "the operator ingress is not available (why)",
  ]);
});
