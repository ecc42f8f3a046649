import { describe, expect, it } from "vitest";
import { ownMetadata } from "../../../components/machine-api/clones/manifest.ts";
import { messagesAt } from "../../../components/platform/findings.ts";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { checkPlan } from "../../../components/worker-pools/plan/preflight.ts";
import { awsOf, parsedSet, source, worker } from "../../support/machine-api/rhel-objects.ts";

const OWNER = "shiftyard/test/pools";
const ARM = { instanceType: "m7g.large" };
const STREAM = "machineconfiguration.openshift.io/osstream";
const releaseImages = { aarch64: { images: { aws: { regions: { "us-east-1": { image: "ami-arm" } } } } } };

function run(sets, pool, { sources, ...cluster } = {}) {
  const spec = resolveConfig({ pools: { web: pool }, sources });
  const healthy = {
    machines: [],
    autoscalers: [],
    hasClusterAutoscaler: true,
    releaseArchitecture: "Multi",
    releaseImages,
  };
  const current = { owner: OWNER, sets: sets.map(parsedSet), ...healthy, ...cluster };
  const plan = makePlan(spec, current);
  const findings = checkPlan(spec, current, plan);
  return {
    ...plan,
    made: plan.clones.map((set) => poolManifest(set, OWNER)),
    errors: messagesAt("error", findings),
    warnings: messagesAt("warning", findings),
  };
}

const copy = (name, edit = () => undefined) =>
  worker("a", 1, (set, aws) => {
    set.metadata.name = name;
    edit(set, aws);
  });

describe("sources", () => {
  it.each([
    ["it is spot", (_set, aws) => (aws.marketType = "Spot")],
    ["it is a GPU set", (_set, aws) => (aws.instanceType = "g5.xlarge")],
    ["it has taints", (set) => (set.spec.template.spec.taints = [{ key: "a", effect: "NoSchedule" }])],
  ])("are only taken on request if %s", (reason, edit) => {
    const sets = [worker("a", 0), worker("b", 1, edit)];
    expect(run(sets, {}).skipped).toEqual([{ name: source("b"), reason }]);
    expect(run(sets, {}, { sources: { names: [source("b")] } }).clones).toMatchObject([
      { zone: "us-east-1b" },
    ]);
  });

  it("are one for each zone: of the pool's architecture, else the installer's, and never another later", () => {
    const graviton = copy("graviton", (_set, aws) => Object.assign(aws, { ...ARM, ami: { id: "ami-own" } }));
    const sets = [copy("a-copy"), worker("a"), graviton];
    expect(run(sets, {}).clones).toMatchObject([{ name: `${source("a")}-web` }]);
    expect(run(sets, ARM).clones).toMatchObject([{ name: "graviton-web", amiId: "ami-own" }]);
    expect(run([...sets, ...run([sets[0]], {}).made], {}).clones).toMatchObject([{ name: "a-copy-web" }]);
  });
});

describe("a set", () => {
  const sources = [worker("a", 9, (set) => (set.metadata.labels[STREAM] = "rhel-10"))];

  it("comes out the same with its source and without, and keeps its stream of boot images", () => {
    const pool = { ...ARM, role: "infra", spot: true, rootDisk: { sizeGiB: 200 }, nodeLabels: { a: "b" } };
    const { made } = run(sources, pool);
    expect(made).toMatchObject([{ metadata: { labels: { [STREAM]: "rhel-10" } }, spec: { replicas: 1 } }]);
    expect([run([...sources, ...made], pool).made, run(made, pool).made]).toEqual([made, made]);
  });

  it("is told from a copy that was made by hand, whether or not its annotations were edited too", () => {
    const [set] = run(sources, {}).made;
    const { name } = set.metadata;
    const renamed = { ...set, metadata: { ...set.metadata, name: "mine" } };
    for (const copied of [renamed, JSON.parse(JSON.stringify(set).replaceAll(name, "mine"))]) {
      expect(() => run([...sources, set, copied], {})).toThrow(
        `MachineSet mine has this stack's label, but seems to be a copy of ${name}`,
      );
    }
  });

  it("gets another image only when its architecture changes", () => {
    const { made } = run(sources, {});
    const upgraded = worker("a", 1, (_set, aws) => (aws.ami.id = "ami-newer"));
    expect(run([upgraded, ...made], {}).clones).toMatchObject([
      { amiId: awsOf(sources[0]).ami.id, keepsImage: true },
    ]);
    expect(run([upgraded, ...made], ARM).clones).toMatchObject([{ amiId: "ami-arm", keepsImage: false }]);
  });

  // Machines on clusters hold this. If it changed, an upgrade of Shiftyard would call them all outdated.
  it("has the template digest that it has always had", () => {
    expect(run([worker("a")], { role: "infra" }).made[0].spec.template.metadata.annotations).toEqual({
      "shiftyard/template": "fa6c3d1abb107582",
    });
  });

  it("keeps that digest when a controller adds zero values to its source, and not when it turns spot", () => {
    const digestOf = (added, pool = {}) =>
      run([worker("a", 1, (_set, aws) => Object.assign(aws, added))], pool).made[0].spec.template.metadata
        .annotations;
    expect(digestOf({ capacityReservationId: "", deviceIndex: 0, metadataServiceOptions: {} })).toEqual(
      digestOf({}),
    );
    expect(digestOf({}, { spot: true })).not.toEqual(digestOf({}));
  });

  it("keeps a capacity reservation only for the same on-demand instances, and then warns", () => {
    const reserved = [worker("a", 1, (_set, aws) => (aws.capacityReservationId = "cr-1"))];
    const reservations = [{}, { spot: true }, { instanceType: "r6i.large" }].map((pool) => {
      const { made, warnings } = run(reserved, pool);
      return [awsOf(made[0]).capacityReservationId, warnings.length];
    });
    expect(reservations).toEqual([
      ["cr-1", 1],
      [undefined, 0],
      [undefined, 0],
    ]);
  });

  it("is on-demand with `spot: false`, in either way that its source asks for spot", () => {
    const spot = worker("a", 1, (_set, aws) =>
      Object.assign(aws, { marketType: "Spot", spotMarketOptions: {} }),
    );
    expect(awsOf(run([spot], { spot: false }, { matching: [source("a")] }).made[0])).toEqual(
      awsOf(worker("a")),
    );
  });
});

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
    [
      { autoscale: { min: 2, max: 4 } },
      { sets: run([sets[0]], AUTO).made.map(parsedSet) },
      "below its minimum of 2",
    ],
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

  it("retires only the stack's own autoscalers", () => {
    const own = { metadata: ownMetadata(rival.target, OWNER), target: rival.target };
    expect(run(sets, {}, { autoscalers: [own, rival] }).retiredAutoscalers).toEqual([rival.target]);
    expect(run(sets, AUTO, { autoscalers: [own] })).toMatchObject({ retiredAutoscalers: [], errors: [] });
  });
});

it.each([
  [{}, "workerPools.pools: has no pool"],
  [{ GPU: {} }, `the key "GPU" is not a pool's name`],
  [{ a: { replicas: 3 } }, "Write { perSet: 3 } or { total: 3 }"],
  [{ a: { replicas: { total: 1 }, autoscale: { max: 2 } } }, "pools.a: has both replicas and autoscale"],
  [{ a: { autoscale: { min: 3, max: 2 } } }, "min that is above its max"],
  [{ a: { role: "master" } }, "is for the control plane"],
  [{ a: { zones: ["a"] } }, "is not an availability zone"],
  [{ a: { labels: {} } }, "pools.a.labels: unknown key"],
  [
    { a: { architecture: "arm64", instanceType: "g6.xlarge" } },
    "arm64 does not fit the instanceType g6.xlarge",
  ],
])("refuses the pools %j", (pools, message) => {
  expect(() => resolveConfig({ pools })).toThrow(message);
});
