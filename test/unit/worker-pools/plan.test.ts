import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { awsOf, machineFrom, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { ARM, copy, run, STREAM } from "../../support/machine-api/pool-plans.ts";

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
    expect(run([worker("a")], { role: "infra" }).made[0].spec.template.metadata.annotations).toMatchObject({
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

describe("what a set takes from its source", () => {
  const APPS = "node-role.kubernetes.io/apps";
  const special = worker("a", 1, (set, aws) => {
    set.spec.template.spec.metadata = { labels: { [APPS]: "" } };
    Object.assign(aws, { networkInterfaceType: "EFA", placementGroupName: "close", keyName: "ops" });
    aws.placement.tenancy = "host";
  });
  const infra = { role: "infra", instanceType: "r6i.large" };

  it("lacks what the pool's role and instance type make wrong, with a note, unless the config gives it", () => {
    const { made, notes } = run([special], infra);
    expect(JSON.stringify(made[0].spec.template.spec)).not.toMatch(/apps|EFA|close|tenancy/);
    expect(notes).toEqual([
      expect.stringContaining(`${APPS}, networkInterfaceType, placementGroupName, placement.tenancy`),
    ]);
    expect(awsOf(run([special], {}).made[0])).toEqual(awsOf(special));
    const given = run([special], { ...infra, providerSpec: { placementGroupName: "own" } });
    expect(awsOf(given.made[0])).toMatchObject({ placementGroupName: "own", keyName: "ops" });
  });

  it("makes no Machine outdated that an earlier release made with those, and with no key pair", () => {
    const { made, clones } = run([special], infra);
    const { metadata, spec } = clones[0].asked;
    // What commit e7205e1 computes for this source and pool.
    const annotations = { "shiftyard/template": "829ec30303cd2e05" };
    const old = {
      ...made[0],
      spec: { ...made[0].spec, template: { metadata: { ...metadata, annotations }, spec } },
    };
    const cluster = { machines: [machineFrom(old)], mayPatch: true };
    expect(run([special, old], infra, cluster).updates).toMatchObject([{ outdated: [], order: undefined }]);
    const [relabelled] = run([special, old], { ...infra, nodeLabels: { a: "b" } }, cluster).updates;
    expect(relabelled).toMatchObject({ outdated: [], order: { changes: [{ to: { labels: { a: "b" } } }] } });
  });

  it("includes an AMI that is given by filters", () => {
    const ami = { filters: [{ name: "name", values: ["golden-*"] }] };
    const { made, errors } = run([worker("a", 1, (_set, aws) => (aws.ami = ami))], {});
    expect([awsOf(made[0]).ami, awsOf(run(made, {}).made[0]).ami, errors]).toEqual([ami, ami, []]);
  });
});

describe("an autoscaled set", () => {
  const sets = [worker("a")];

  it("is brought inside new limits, with the Nodes that it loses named", () => {
    const { made } = run(sets, { replicas: { total: 3 } });
    const machines = ["x", "y", "z"].map((name, day) => {
      const machine = machineFrom(made[0], name);
      return { ...machine, metadata: { ...machine.metadata, creationTimestamp: `2026-12-0${day + 1}` } };
    });
    const within = (autoscale) => run([...sets, ...made], { autoscale }, { machines, version: "4.18.1" });
    expect(within({ max: 1 })).toMatchObject({
      clones: [{ replicas: 1 }],
      removedNodes: [{ name: "x" }, { name: "y" }],
    });
    expect(within({ min: 5, max: 6 }).clones).toMatchObject([{ replicas: 5, countConfigured: true }]);
    expect(within({ max: 6 }).clones).toMatchObject([{ replicas: 3, countConfigured: false }]);
  });

  it("has the accelerator label if it has GPUs", () => {
    const labelsOf = (instanceType) =>
      run(sets, { instanceType, autoscale: { max: 1 } }).made[0].spec.template.spec.metadata.labels;
    expect(["g6.xlarge", "m6i.large"].map((type) => labelsOf(type)["cluster-api/accelerator"])).toEqual([
      "nvidia-gpu",
      undefined,
    ]);
  });
});

describe("an outdated Machine", () => {
  const { made } = run([worker("a")], {});
  const plan = (pool, cluster) =>
    run([worker("a"), ...made], pool, {
      machines: [machineFrom(made[0])],
      mayPatch: true,
      mayReplace: true,
      ...cluster,
    });

  it.each([
    [{ instanceType: "m7i.large" }, { kind: "instanceType", from: "m6i.xlarge", to: "m7i.large" }],
    [
      { spot: true, tags: { a: "b" } },
      { kind: "providerSpec", fields: ["spotMarketOptions", "tags"] },
    ],
    [{ role: "infra" }, { kind: "role" }],
    [{ taints: [{ key: "a", effect: "NoExecute" }] }, { kind: "noExecuteTaint", keys: ["a"] }],
  ])("comes of %j, which is never made in place", (pool, reason) => {
    expect(plan(pool).updates).toMatchObject([
      { outdated: [{ reasons: [reason] }], replaced: [], order: undefined },
    ]);
  });

  it("keeps a taint that turns into a NoExecute one", () => {
    const tainted = (effect) => ({ taints: [{ key: "dedicated", effect }] });
    const [set] = run([worker("a")], tainted("NoSchedule")).made;
    const cluster = { machines: [machineFrom(set)], mayPatch: true };
    expect(run([worker("a"), set], tainted("NoExecute"), cluster).updates).toMatchObject([
      { outdated: [{ reasons: [{ kind: "noExecuteTaint" }] }], order: undefined },
    ]);
  });

  it("comes of a label only if the login may not patch, with a note", () => {
    const { updates, notes } = plan({ nodeLabels: { a: "b" } }, { mayPatch: false });
    expect(updates).toMatchObject([{ outdated: [{ reasons: [{ kind: "cannotPatch" }] }], order: undefined }]);
    expect(notes).toEqual([expect.stringContaining("may not patch Machines and Nodes")]);
  });

  it("waits for the window", () => {
    const later = new Date(Date.now() + 2 * 86_400_000).toUTCString().slice(0, 3).toLowerCase();
    const window = { days: [later], from: "00:00", until: "24:00", timeZone: "UTC" };
    const { updates, standing } = plan({ spot: true, update: { strategy: "rolling", window } });
    const [update] = updates;
    expect(standing(["old"]).waiting).toEqual([
      { machine: "Machine old", until: new Date(update.waiting.opens).toISOString() },
    ]);
    expect(update).toMatchObject({
      replaced: [],
      order: undefined,
      waiting: { machines: [{ set: made[0].metadata.name }] },
    });
  });

  it("is replaced if it has failed, while a failed one that is current holds later stacks back", () => {
    const machines = [{ ...machineFrom(made[0]), node: undefined, status: { phase: "Failed" } }];
    expect(plan({ spot: true }, { machines }).standing([]).failed).toEqual([]);
    expect(plan({}, { machines }).standing([]).failed).toEqual([
      { machine: "Machine old", rolledBack: false },
    ]);
  });

  it("is not rolled by a login that cannot mark it", () => {
    expect(plan({ spot: true, update: { strategy: "rolling" } }, { mayReplace: false }).errors).toEqual([
      expect.stringContaining("must be able to patch machines"),
    ]);
  });
});

it("gives an adopted Machine the labels and taints of the config, and none that only its template had", () => {
  const taint = { key: "infra", effect: "NoSchedule" };
  const settings = (labels, taints) => (set) =>
    Object.assign(set.spec.template.spec, { metadata: { labels }, taints });
  const changesOf = (set, machine, pool) =>
    run([set], { adopt: ["mine"], ...pool }, { machines: [machine], mayPatch: true }).updates[0].order
      ?.changes;
  const edited = copy("mine", settings({ tier: "2", later: "1" }, [taint]));
  const machine = machineFrom(copy("mine", settings({ tier: "1" }, [])));
  const [{ from, to, metadata }] = changesOf(edited, machine);
  expect([from, to]).toEqual([
    { labels: {}, taints: [] },
    { labels: { "shiftyard/pool": "web" }, taints: [] },
  ]);

  const [adopted] = run([edited], { adopt: ["mine"] }).made;
  machine.metadata.annotations = metadata.annotations;
  Object.assign(machine.spec.metadata.labels, to.labels);
  expect(changesOf(adopted, machine)).toBeUndefined();
  expect(changesOf(adopted, machine, { nodeLabels: { tier: "2" }, taints: [taint] })).toMatchObject([
    { to: { labels: { tier: "2" }, taints: [taint] } },
  ]);
});

it.each([
  [{}, "workerPools.pools: has no pool"],
  [{ GPU: {} }, `the key "GPU" is not a pool's name`],
  [{ a: { replicas: 3 } }, "Write { perSet: 3 } or { total: 3 }"],
  [{ a: { replicas: { total: 1 }, autoscale: { max: 2 } } }, "pools.a: has both replicas and autoscale"],
  [{ a: { autoscale: { min: 3, max: 2 } } }, "min that is above its max"],
  [{ a: { role: "master" } }, "is for the control plane"],
  [{ a: { zones: ["a"] } }, "is not an availability zone"],
  [{ a: { nodeLabels: { "example..com/x": "" } } }, "is not a label key"],
  [{ a: { taints: [{ key: "-a.com/x", effect: "NoSchedule" }] } }, "is not a label key"],
  [{ a: { update: { maxSurge: 0 } } }, "has 0 for both maxSurge and maxUnavailable"],
  [{ a: { providerSpec: { tags: {} } } }, "pools.a.providerSpec.tags: "],
  [{ a: { adopt: ["x"] }, b: { adopt: ["x"] } }, "b.adopt: x is already adopted by the pool a"],
  [{ a: { labels: {} } }, "pools.a.labels: unknown key"],
  [
    { a: { architecture: "arm64", instanceType: "g6.xlarge" } },
    "arm64 does not fit the instanceType g6.xlarge",
  ],
])("refuses the pools %j", (pools, message) => {
  expect(() => resolveConfig({ pools })).toThrow(message);
});
