import { describe, expect, it } from "vitest";
import { messagesAt } from "../../../components/platform/findings.ts";
import { checkCluster, whyUnsupported } from "../../../components/rhel-workers/plan/preflight.ts";
import {
  clone,
  clonesOf,
  machine,
  planOf,
  provisioned,
  running,
  source,
  specOf,
  worker,
} from "../../support/machine-api/rhel-objects.ts";

const made = clonesOf([worker("a", 2)]);
const nodes = ["one", "two"].map((name) => machine(clone("a"), name, running(name)));

function findings(sets, config = {}, current = {}) {
  const healthy = { bastion: { state: "ready" }, machines: [], version: "4.18.3", healthChecks: [] };
  const all = checkCluster(specOf(config), { ...healthy, ...current }, planOf(sets, config));
  return {
    errors: messagesAt("error", all),
    warnings: messagesAt("warning", all),
    notes: messagesAt("note", all),
  };
}

it.each([
  ["8.10", "4.18.30", 0],
  ["8.10", "4.9.0", 0],
  ["7.9", "4.8.0", 0],
  [undefined, undefined, 0],
  ["8.10", "4.19.0-okd-scos.1", 1],
  [undefined, "5.0.0", 1],
  ["9.4", undefined, 1],
  ["8.3", "4.10.0", 1],
  ["8.10", "4.8.0", 1],
])("has, for RHEL %s on OpenShift %s, %i reasons to refuse", (rhel, cluster, reasons) => {
  expect(whyUnsupported(rhel, cluster)).toHaveLength(reasons);
});

it("refuses an unsupported release only for new Machines, and only until it is allowed", () => {
  const current = { version: "4.19.1", machines: nodes };
  expect(findings(made, {}, current)).toEqual({ errors: [], warnings: [], notes: [] });
  expect(findings(made, { replicas: { perSet: 3 } }, current).errors).toEqual([
    expect.stringContaining("allowUnsupported"),
  ]);
  expect(findings([worker("a")], { allowUnsupported: true }, current)).toMatchObject({
    errors: [],
    warnings: [expect.stringContaining("4.19.1")],
  });
});

it("refuses new hosts for a FIPS cluster, and only warns if the config names their image", () => {
  expect(findings([worker("a")], { ami: { rhel: "8.10" } }, { isFips: true }).errors).toEqual([
    expect.stringContaining("FIPS mode"),
  ]);
  expect(findings([worker("a")], { ami: { id: "ami-0123456789abcdef0" } }, { isFips: true })).toMatchObject({
    errors: [],
    warnings: [expect.stringContaining("FIPS mode")],
  });
  expect(findings(made, { ami: { rhel: "8.10" } }, { isFips: true, machines: nodes }).errors).toEqual([]);
});

it("goes on with a note where the version or the health checks cannot be read", () => {
  const { errors, notes } = findings([worker("a")], {}, { version: undefined, healthChecks: undefined });
  expect([errors.length, notes.length]).toEqual([0, 2]);
});

it.each([
  [{}, "10m", 1],
  [{}, "0s", 0],
  [{ matchLabels: { "machine.openshift.io/cluster-api-machine-role": "worker" } }, "1h", 1],
  [{ matchLabels: { "machine.openshift.io/interruptible-instance": "" } }, "10m", 0],
  [
    {
      matchExpressions: [
        { key: "machine.openshift.io/cluster-api-machine-role", operator: "NotIn", values: ["master"] },
      ],
    },
    "10m",
    1,
  ],
  [
    { matchExpressions: [{ key: "machine.openshift.io/cluster-api-machineset", operator: "DoesNotExist" }] },
    "10m",
    0,
  ],
])(
  "warns of a health check on %j after %s: %i times, and not while paused or once all have joined",
  (selector, nodeStartupTimeout, times) => {
    const checks = (annotations) => [
      { metadata: { name: "check", annotations }, spec: { selector, nodeStartupTimeout } },
    ];
    const [healthChecks, paused] = [checks({}), checks({ "cluster.x-k8s.io/paused": "" })];
    expect(findings([worker("a")], {}, { healthChecks: paused }).warnings).toEqual([]);
    expect(findings([worker("a")], {}, { healthChecks }).warnings).toHaveLength(times);
    expect(findings(made, {}, { healthChecks, machines: nodes }).warnings).toEqual([]);
  },
);

it("refuses an instance type that cannot boot the AMI, and a user-data Secret that is not there", () => {
  expect(
    findings([worker("a")], { instanceType: "m6g.large", userDataSecret: "init" }, { hasUserData: false })
      .errors,
  ).toEqual([
    expect.stringContaining("x86_64 does not fit the instanceType m6g.large"),
    expect.stringContaining("there is no Secret init"),
  ]);
});

describe("scaling down", () => {
  const createdIn = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
  const node = machine(clone("a"), "old", running("old"), createdIn(2024));
  const errors = (other, config) =>
    findings(made, { replicas: { perSet: 1 }, ...config }, { machines: [node, other] }).errors;

  it.each([2024, 2025])(
    "is refused if a Node may go while a host of %i that has not joined stays",
    (year) => {
      const idle = machine(clone("a"), "new", provisioned("new"), createdIn(year));
      expect(errors(idle)).toEqual([
        expect.stringMatching(/1 joined Node \(old\).*\.io new .*delete-machine/),
      ]);
      expect(errors(idle, { deleteJoined: true })).toEqual([]);
    },
  );

  it.each([
    ["has joined", running("new"), createdIn(2025)],
    ["has failed", { phase: "Failed" }, createdIn(2025)],
    ["is the older", provisioned("new"), createdIn(2023)],
    [
      "is marked to go first",
      provisioned("new"),
      { ...createdIn(2025), annotations: { "machine.openshift.io/delete-machine": "true" } },
    ],
  ])("goes ahead if the other host %s", (_name, status, metadata) => {
    expect(errors(machine(clone("a"), "new", status, metadata))).toEqual([]);
  });
});

it("gives up no joined Node to spread an unchanged total over a source that has appeared", () => {
  const errors = (config, machines = nodes) =>
    findings([...made, worker("b")], { replicas: { total: 2 }, ...config }, { machines }).errors;
  expect(errors({})).toEqual([expect.stringMatching(/total: .*1a-rhel from 2 to 1.*1b-rhel/)]);
  expect(errors({}, [])).toEqual([]);
  for (const meant of [
    { replicas: { total: 4 } },
    { replicas: { total: 2, bySource: { [source("a")]: 1 } } },
    { replicas: { total: 1 }, sources: { exclude: [source("b")] } },
    { deleteJoined: true },
  ]) {
    expect(errors(meant)).toEqual([]);
  }
});

it("warns of a clone that the autoscaler would drive", () => {
  const scaled = structuredClone(made[0]);
  scaled.metadata.annotations["machine.openshift.io/cluster-api-autoscaler-node-group-max-size"] = "9";
  expect(findings([scaled]).warnings).toEqual([expect.stringContaining("node-group-max-size-`")]);
});
