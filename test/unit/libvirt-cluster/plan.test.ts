import { expect, test } from "vitest";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { checkTotalMemory } from "../../../components/libvirt-cluster/plan/check-capacity.ts";
import { checkMaintenance } from "../../../components/libvirt-cluster/plan/check-maintenance.ts";
import { makePlan, vmsOf } from "../../../components/libvirt-cluster/plan/plan.ts";
import { deletions } from "../../../components/libvirt-cluster/resources/props.ts";
import { domainXml } from "../../../components/libvirt/domains/domain-xml.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { HOUR } from "../../support/libvirt/bootstrap-samples.ts";
import { MINIMAL } from "../../support/libvirt/cluster-samples.ts";

const NOW = Date.parse("2030-01-01T12:00:00Z");
const CONFIG = { ...MINIMAL, workers: { count: 1 } };
const files = (sha256, rootCa = "ca") => {
  const file = {
    content: { ignition: { sha256 }, domain: "ocp.example.com", authorities: [rootCa] },
    errors: [],
  };
  return { bootstrap: file, master: file, worker: file };
};
const EMPTY = {
  now: NOW,
  identity: { owner: "0123456789abcdef", defaultName: "lab" },
  host: { memoryMiB: 64 * 1024 },
  architecture: "x86_64",
  pool: { path: "/pool" },
  members: [],
  volumes: [],
  files: files("a"),
  image: { sha256: "a".repeat(64) },
  cluster: { why: "the cluster's API does not answer" },
};

/** The state after the VMs of `facts`, by label, were built. */
function built(facts, changes = {}) {
  const vms = vmsOf(makePlan(resolveConfig(CONFIG), EMPTY)).filter(({ host }) => facts[host.label]);
  const members = vms.map(({ desired, host }) => {
    const { state = "running", persistent = true, unstarted, ...more } = facts[host.label];
    const member = { ...desired.member, builtAt: new Date(NOW - 60_000).toISOString(), ...more };
    const metadata = { owner: desired.owner, instance: host.label, build: desired.build, member, unstarted };
    const memory = `<currentMemory>${desired.hardware.memoryMiB * 1024}</currentMemory></domain>`;
    const xml = Element.parse(domainXml(desired, metadata).replace("</domain>", memory));
    return { metadata, member, xml, state, persistent, autostart: true, reserved: true };
  });
  const paths = vms.flatMap(({ desired }) => [desired.paths.disk, desired.paths.ignition]);
  return { ...EMPTY, members, volumes: paths.map((path) => ({ name: path.split("/").at(-1) })), ...changes };
}

const masters = (facts) => ({ "master-0": facts, "master-1": facts, "master-2": facts });
const MASTERS = masters({ joined: true, bootstrapped: true });
const INSTALLED = { ...MASTERS, "worker-0": { joined: true } };
const ADDRESSES = ["192.0.2.10", "192.0.2.11", "192.0.2.12"];
const answers = (phase, ...labels) => ({
  cluster: {
    view: {
      installation: { phase },
      nodes: labels.map((label) => ({
        metadata: { name: `${label}.ocp.example.com` },
        status: { conditions: [{ type: "Ready", status: "True" }] },
      })),
      etcd: { available: 3, total: 3, unhealthy: [], addresses: ADDRESSES },
      requests: [],
    },
  },
});
const plan = (current, config = {}) => makePlan(resolveConfig({ ...CONFIG, ...config }), current);

/** The first error, or else all that the plan changes. */
function outcome(current, config) {
  const made = plan(current, config);
  const error = made.findings.find(({ level }) => level === "error");
  const work = vmsOf(made).flatMap(({ action, host, repairs }) =>
    (action === "build" ? ["build"] : repairs.map(({ kind }) => kind)).map((step) => `${step} ${host.label}`),
  );
  return error?.message ?? [...made.remove.map(({ member }) => `remove ${member.label}`), ...work].join(", ");
}

const OTHER_INPUT = { files: files("b", "other"), image: { sha256: "b".repeat(64) } };
const NO_WORKERS = { workers: { count: 0 } };
const PAUSED = { state: "paused", persistent: false };
const HEALTHY = answers("complete", ...Object.keys(MASTERS));
const OTHER_MASTERS = ["master-0", "master-1", "master-3"].map((hostname) => ({ hostname }));
const DISKS = { volumes: built({ bootstrap: {}, ...INSTALLED }).volumes };

test.each([
  [
    "builds everything at first",
    EMPTY,
    NO_WORKERS,
    /^build bootstrap, build master-0, build master-1, build master-2$/,
  ],
  ["leaves an installed cluster alone, even with its API down", built(INSTALLED), {}, /^$/],
  ["adds a worker", built(INSTALLED), { workers: { count: 2 } }, /^build worker-1$/],
  [
    "keeps joined nodes whatever the files and image",
    built(INSTALLED, OTHER_INPUT),
    { deleteJoined: true },
    /^$/,
  ],
  [
    "starts a stopped node",
    built({ ...MASTERS, "worker-0": { joined: true, state: "shut off" } }),
    {},
    /^start worker-0$/,
  ],
  [
    "resizes a joined node in place",
    built(INSTALLED),
    { workers: { count: 1, memoryGiB: 9, diskGiB: 200 } },
    /^disks worker-0, memory worker-0$/,
  ],
  [
    "starts no node of a cluster that is to be off, and keeps the hypervisor from it",
    built({ ...masters({ joined: true, bootstrapped: true, state: "shut off" }) }),
    { ...NO_WORKERS, running: false },
    /^autostart master-0, autostart master-1, autostart master-2$/,
  ],
  [
    "keeps a master whose etcd member is still there",
    built(INSTALLED, HEALTHY),
    { masters: { hosts: OTHER_MASTERS }, deleteJoined: true },
    /will not remove lab-master-2: etcd still has the member master-2.ocp.example.com/,
  ],
  ["guards a joined node", built(INSTALLED), NO_WORKERS, /will not remove lab-worker-0: it has joined/],
  [
    "guards a node that may have joined",
    built({ ...MASTERS, "worker-0": {} }),
    NO_WORKERS,
    /may have joined/,
  ],
  [
    "removes one that has not",
    built({ ...MASTERS, "worker-0": {} }, answers("complete")),
    NO_WORKERS,
    /^remove worker-0$/,
  ],
  [
    "keeps a running node that cannot be drained, even when told to remove it",
    built(INSTALLED),
    { ...NO_WORKERS, deleteJoined: true },
    /will not remove lab-worker-0: it cannot be drained, since the cluster's API .* `virsh shutdown lab-worker-0`/,
  ],
  [
    "removes a joined one when told to",
    built(INSTALLED, answers("complete", "worker-0")),
    { ...NO_WORKERS, deleteJoined: true },
    /^remove worker-0$/,
  ],
  [
    "rebuilds one that missed its two hours",
    built({ ...MASTERS, "worker-0": {} }, { ...answers("complete"), now: NOW + 2 * HOUR }),
    {},
    /^remove worker-0, build worker-0$/,
  ],
  [
    "keeps a master while etcd cannot be asked",
    built(INSTALLED),
    { masters: { hosts: OTHER_MASTERS }, deleteJoined: true },
    /will not remove lab-master-2: cannot tell whether etcd can lose it/,
  ],
  [
    "keeps etcd's quorum",
    built(INSTALLED, HEALTHY),
    { masters: { count: 1 }, deleteJoined: true },
    /would have no quorum/,
  ],
  [
    "refuses to move a joined node",
    built(INSTALLED),
    { network: { create: "198.51.100.0/24" } },
    /ipAddress cannot change/,
  ],
  [
    "refuses to build a VM whose Node exists",
    built(MASTERS, answers("complete", "worker-0")),
    {},
    /oc delete node/,
  ],
  ["guards against a new generation", built(INSTALLED), { generation: 2 }, /will not remove/],
  [
    "installs anew when told to",
    built(INSTALLED, OTHER_INPUT),
    { generation: 2, deleteJoined: true },
    /remove worker-0, build bootstrap, .*build worker-0$/,
  ],
  [
    "rebuilds a lone bootstrap VM for new files",
    built({ bootstrap: {} }, OTHER_INPUT),
    {},
    /^remove bootstrap, build bootstrap/,
  ],
  [
    "keeps a bootstrap VM that masters may need",
    built({ bootstrap: {}, ...masters({}) }, OTHER_INPUT),
    NO_WORKERS,
    /^$/,
  ],
  [
    "notices a bootstrap VM that went too early",
    built(masters({ joined: true })),
    {},
    /removed before the masters had taken over/,
  ],
  [
    "rebuilds a VM whose build was interrupted",
    built({ ...MASTERS, "worker-0": { ...PAUSED, unstarted: true } }),
    {},
    /^remove worker-0, build worker-0$/,
  ],
  [
    "keeps a paused and undefined node while the API is down, even if it was never seen to join",
    built({ ...MASTERS, "worker-0": PAUSED }),
    {},
    /^define worker-0, start worker-0$/,
  ],
  [
    "keeps a joined node that is paused and undefined",
    built({ ...MASTERS, "worker-0": { ...PAUSED, joined: true } }),
    {},
    /^define worker-0, start worker-0$/,
  ],
  [
    "keeps a paused and undefined VM that has a Node",
    built({ ...MASTERS, "worker-0": PAUSED }, answers("complete", "worker-0")),
    {},
    /^define worker-0, start worker-0$/,
  ],
  [
    "guards the disks of a node that lost its domain",
    built(MASTERS, DISKS),
    {},
    /lab-worker-0 has no domain/,
  ],
  [
    "guards the disks of a cluster that lost every domain",
    built({}, DISKS),
    {},
    /lab-master-0 has no domain/,
  ],
  ["builds over such disks when told to", built(MASTERS, DISKS), { deleteJoined: true }, /^build worker-0$/],
  [
    "builds over the disks of a killed build that has no Node",
    built(MASTERS, { ...DISKS, ...answers("complete") }),
    {},
    /^build worker-0$/,
  ],
  [
    "builds over the disks of a killed installation",
    built({ bootstrap: {} }, DISKS),
    NO_WORKERS,
    /^build master-0, build master-1, build master-2$/,
  ],
])("%s", (_name, current, config, expected) => {
  expect(outcome(current, config)).toMatch(expected);
});

test("refuses the VMs of a stack of the same name in another backend, whatever the config allows", () => {
  const stack = (...rootCas) =>
    built(INSTALLED, { ...OTHER_INPUT, identity: { ...EMPTY.identity, rootCas } });
  for (const current of [stack("other"), stack()])
    expect(() => plan(current, { generation: 2, deleteJoined: true })).toThrow(
      "a stack of the same name has built",
    );
  expect(outcome(stack("ca", "other"))).toBe("");
});

test("names and publishes the disks that a build deletes, and the master that goes", () => {
  const etcd = { available: 2, total: 2, unhealthy: [], addresses: ADDRESSES.slice(0, 2) };
  const cluster = { view: { ...HEALTHY.cluster.view, etcd } };
  const made = plan(built(MASTERS, { ...DISKS, cluster }), {
    masters: { hosts: OTHER_MASTERS },
    deleteJoined: true,
  });
  const { findings } = made;
  expect(deletions(made, (role) => `cluster-${role}`)).toEqual([
    { action: "delete", kind: "Domain", name: "lab-master-2", resource: "cluster-node-master-2" },
    { action: "replace", kind: "Domain", name: "lab-worker-0", resource: "cluster-node-worker-0" },
  ]);
  expect(findings.map(({ message }) => message)).toEqual([
    expect.stringMatching(/^lab-master-2 is cordoned, drained and then removed/),
    expect.stringMatching(/^lab-worker-0 has no domain, .* the old ones are deleted/),
  ]);
});

test.each([
  ["drains a worker that leaves", {}, answers("complete", "worker-0"), {}, 1, "cordoned, drained"],
  [
    "does not drain one that is off",
    { state: "shut off" },
    answers("complete", "worker-0"),
    {},
    0,
    "is removed",
  ],
  ["needs no API to remove one that is off", { state: "shut off" }, {}, {}, 0, "is removed"],
  [
    "drains nothing for a new installation",
    {},
    answers("complete", "worker-0"),
    { generation: 2 },
    0,
    "is removed",
  ],
])("%s", (_name, facts, cluster, config, drained, text) => {
  const current = built({ ...MASTERS, "worker-0": { joined: true, ...facts } }, cluster);
  const { drain, findings } = plan(current, { ...NO_WORKERS, deleteJoined: true, ...config });
  expect([drain.length, findings.at(-1).message]).toEqual([drained, expect.stringContaining(text)]);
});

test("deletes a Node only if a killed run has cordoned it and removed its VM", () => {
  const { cluster } = answers("complete", ...Object.keys(INSTALLED), "gone", "alive", "foreign");
  for (const { metadata, status } of cluster.view.nodes) {
    if (!metadata.name.startsWith("foreign")) metadata.annotations = { "shiftyard/cordoned": "true" };
    if (!metadata.name.startsWith("alive")) status.conditions[0].status = "Unknown";
  }
  expect(plan(built(INSTALLED, { cluster })).maintenance.orphans).toEqual(["gone.ocp.example.com"]);
});

const DAY = 24 * HOUR;
const lasting = (ms) => ({
  certificates: new Map([
    ["master-0", { certificates: { now: NOW, client: { startsAt: NOW, endsAt: NOW + ms } } }],
  ]),
});

test.each([
  [
    "names the order",
    built(INSTALLED, lasting(30 * DAY)),
    {},
    /^warning: To shut down: worker-0, and then master-0, master-1, master-2.$/,
  ],
  [
    "warns before the first rotation",
    built(INSTALLED, lasting(DAY)),
    {},
    /rotation has not happened yet.* end on 2030-01-02/,
  ],
  ["is refused before the installation", { ...EMPTY, ...lasting(DAY) }, {}, /^error: .* not installed yet/],
  [
    "is refused with a new worker",
    built(INSTALLED, lasting(DAY)),
    { workers: { count: 2 } },
    /^error: .* worker-1 must be built/,
  ],
])("a shutdown %s", async (_name, current, config, expected) => {
  const spec = resolveConfig({ ...CONFIG, ...config, running: false });
  const findings = await checkMaintenance(spec, current, makePlan(spec, current));
  expect(findings.map(({ level, message }) => `${level}: ${message}`).join("\n")).toMatch(expected);
});

test("refuses to build a master beside the etcd member of its undefined domain", async () => {
  const { "master-2": _, ...others } = INSTALLED;
  const current = built(others, answers("complete", "master-0", "master-1"));
  const [{ message }] = await checkMaintenance(resolveConfig(CONFIG), current, plan(current));
  expect(message).toContain("will not build lab-master-2: etcd still has the member master-2.");
});

test.each([
  [{}, []],
  [
    { workers: { count: 3 } },
    [
      {
        level: "error",
        message: expect.stringContaining("need 72 GiB of memory, and the hypervisor has 64"),
      },
    ],
  ],
  [{ workers: { count: 3 }, overcommitMemory: true }, [{ level: "warning" }]],
])("adds up the memory of the VMs that run together, with %j", (config, findings) => {
  expect(checkTotalMemory(config, EMPTY, plan(EMPTY, config), [])).toMatchObject(findings);
});
