import { expect, test } from "vitest";
import { renderStatus } from "../../../automation/fleet/render-status.ts";
import { nodesStatus } from "../../../components/libvirt-cluster/status.ts";
import { Element } from "../../../components/libvirt/xml.ts";

const NOW = Date.parse("2030-01-20T12:00:00Z");
const nameOf = (label) => `${label}.ocp.example.com`;
const domain = (gib) => Element.parse(`<domain><memory>${gib * 2 ** 20}</memory><vcpu>4</vcpu></domain>`);
const vm = (label, state, more) => ({
  state,
  member: { label, role: label.replace(/-.*/, "") },
  metadata: { build: { hostname: nameOf(label) } },
  xml: domain(16),
  ...more,
});
const node = (label, status, message) => ({
  metadata: { name: nameOf(label) },
  status: { conditions: [{ type: "Ready", status, message }] },
});
const ending = (day) => {
  const validity = { endsAt: Date.parse(`${day}T08:30:00Z`) };
  return { certificates: { now: NOW, client: validity, serving: validity } };
};
const text = (status) =>
  renderStatus({ stacks: [{ stack: "lab", vms: [], namespaces: [], errors: [], ...status }] }, "text");

test("shows each node's VM, Node and certificates, and what needs attention", () => {
  const status = nodesStatus([{ hostname: nameOf("worker-10"), role: "worker" }], {
    members: [
      vm("bootstrap", "running"),
      vm("master-0", "running", { activeXml: domain(8) }),
      vm("master-1", "running"),
      vm("master-2", "running"),
      vm("worker-2", "shut off"),
    ],
    cluster: {
      view: {
        nodes: [
          node("master-0", "True"),
          node("master-1", "Unknown", "Kubelet stopped"),
          node("master-2", "True"),
        ],
        requests: [
          {
            name: "csr-a",
            state: "pending",
            content: { commonNames: [`system:node:${nameOf("master-1")}`] },
          },
        ],
      },
    },
    certificates: new Map([
      ["master-0", ending("2030-02-10")],
      ["master-1", ending("2030-01-11")],
      ["master-2", { why: "no answer" }],
    ]),
  });
  expect(text(status)).toBe(`Stack lab

HOST       ROLE    VM        NODE      CLIENT CERT ENDS   SERVING CERT ENDS
master-0   master  running   Ready     2030-02-10T08:30Z  2030-02-10T08:30Z
master-1   master  running   NotReady  2030-01-11T08:30Z  2030-01-11T08:30Z
master-2   master  running   Ready     -                  -
worker-2   worker  shut off  absent    -                  -
worker-10  worker  absent    absent    -                  -

HOST      NEEDS ATTENTION
master-0  from its next start: memory 8192 -> 16384 MiB
master-1  its client certificate has ended
master-1  its serving certificate has ended
master-1  Kubelet stopped
master-1  pending certificate requests: csr-a
master-2  its certificates were not read over SSH: no answer
`);
});

test("says why the Nodes are unknown, unless the whole cluster is off", () => {
  const of = (state) =>
    nodesStatus([], {
      members: [vm("master-0", state)],
      cluster: { why: "no API" },
      certificates: new Map(),
    });
  expect(of("running")).toMatchObject({
    nodes: [{ node: "unknown" }],
    notes: ["The Nodes were not checked: no API."],
  });
  expect(of("shut off").notes).toEqual([]);
});
