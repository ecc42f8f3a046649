// What stops a run of WorkerPools, and what it warns of.
import { describe, expect, it } from "vitest";
import { ownMetadata } from "../../../components/machine-api/clones/manifest.ts";
import { parsedSet, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { ARM, copy, OWNER, run } from "../../support/machine-api/pool-plans.ts";

describe("preflight", () => {
  const sets = [worker("a"), worker("b")];
  const AUTO = { autoscale: { max: 4 } };
  const rival = { metadata: { name: "by-hand" }, target: `${source("a")}-web` };

  it.each([
    [
      { zones: ["us-east-1f"] },
      {},
      "web.zones: no source is in us-east-1f. The sources are in: us-east-1a, us-east-1b.",
    ],
    [{ architecture: "arm64" }, {}, "arm64 does not fit m6i.xlarge"],
    [ARM, { releaseArchitecture: "amd64" }, "oc adm upgrade --to-multi-arch"],
    [ARM, { releaseImages: {} }, "has none for us-east-1"],
    [{ autoscale: { max: 1 } }, {}, "max: 1 cannot be spread over 2 zones"],
    [AUTO, { autoscalers: [rival] }, "MachineAutoscaler by-hand is not this stack's"],
    [{ replicas: { bySource: { typo: 1 } } }, {}, "web.replicas.bySource: typo is not the source"],
    [{ rootDisk: { type: "io1" } }, {}, "web.rootDisk.type: EC2 needs iops with io1"],
    [{ rootDisk: { type: "gp2", iops: 6000 } }, {}, "iops: 6000 has no effect on a gp2 disk"],
    [{ autoRepair: true }, {}, "web.autoRepair: the MachineHealthChecks"],
    [{}, { sets: [] }, "there is no MachineSet to clone"],
    [
      {},
      { sets: [worker("a"), copy(`${source("a")}-web`)].map(parsedSet) },
      "which exists and is not this stack's",
    ],
  ])("refuses %j, saying why", (pool, cluster, message) => {
    expect(run(sets, pool, cluster).errors).toEqual([expect.stringContaining(message)]);
  });

  it.each([
    [AUTO, { hasClusterAutoscaler: false }, "no ClusterAutoscaler named default"],
    [{ replicas: { total: 2 } }, { autoscalers: [rival] }, "Delete it, or remove the count"],
    [{ tags: { Name: "web" } }, {}, "workerPools.pools.web.tags.Name"],
  ])("warns of %j", (pool, cluster, message) => {
    expect(run(sets, pool, cluster)).toMatchObject({
      errors: [],
      warnings: [expect.stringContaining(message)],
    });
  });

  it("refuses to delete the autoscaler of a set that may be another stack's", () => {
    const name = rival.target;
    const cluster = {
      autoscalers: [{ metadata: ownMetadata(name, OWNER), target: name }],
      inherited: [name],
    };
    const live = [...sets, ...run(sets, AUTO).made];
    expect(run(live, AUTO, cluster).errors).toEqual([]);
    expect(run(live, {}, cluster).errors).toEqual([
      expect.stringContaining(`would stop autoscaling ${name}`),
    ]);
  });

  it("refuses a set that was migrated to Cluster API", () => {
    const [set] = run(sets, {}).made;
    expect(run([...sets, { ...set, status: { authoritativeAPI: "ClusterAPI" } }], {}).errors).toEqual([
      expect.stringContaining("has been migrated to Cluster API"),
    ]);
  });

  it.each([
    [
      (set) => (set.metadata.labels["hive.openshift.io/machine-pool"] = "a"),
      "its key hive.openshift.io/machine-pool",
    ],
    [
      (set) => (set.metadata.annotations = { "argocd.argoproj.io/tracking-id": "a" }),
      "another tool manages it",
    ],
    [(set) => (set.spec.authoritativeAPI = "ClusterAPI"), "Cluster API is in charge of it"],
    [(set) => (set.metadata.labels["shiftyard/owner"] = "other"), "which must release it first"],
    [(set) => (set.metadata.name = "other"), "there is no MachineSet mine"],
  ])("refuses to adopt a set that is not free (%#)", (edit, message) => {
    expect(() => run([copy("mine", edit)], { adopt: ["mine"] })).toThrow(message);
  });

  it("retires only the stack's own autoscalers", () => {
    const own = { metadata: ownMetadata(rival.target, OWNER), target: rival.target };
    expect(run(sets, {}, { autoscalers: [own, rival] }).retiredAutoscalers).toEqual([rival.target]);
    expect(run(sets, AUTO, { autoscalers: [own] })).toMatchObject({ retiredAutoscalers: [], errors: [] });
  });
});
