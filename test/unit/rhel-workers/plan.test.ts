import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { sum } from "../../../components/platform/collections.ts";
import { configuredReplicas } from "../../../components/machine-api/clones/replicas.ts";
import {
  awsOf,
  clone,
  clonesOf,
  planOf,
  playbookClone,
  source,
  worker,
} from "../../support/machine-api/rhel-objects.ts";

const ROLE = "machine.openshift.io/cluster-api-machine-role";
const counts = ({ clones }) => Object.fromEntries(clones.map(({ name, replicas }) => [name, replicas]));

describe("sources", () => {
  const onRequest = [
    ["it is empty", (set) => (set.spec.replicas = 0)],
    ["its role is infra", (set) => (set.spec.template.metadata.labels[ROLE] = "infra")],
    ["it is spot", (_set, aws) => (aws.spotMarketOptions = {})],
  ];
  const never = [
    ["not a valid AWS", (_set, aws) => (aws.kind = "GCPMachineProviderSpec")],
    ["not a valid AWS", (_set, aws) => (aws.blockDevices = "none")],
    ["it is arm64", (_set, aws) => (aws.instanceType = "c7gn.large")],
    ["Cluster API", (set) => (set.spec.authoritativeAPI = "ClusterAPI")],
    ["Cluster API", (set) => (set.status = { authoritativeAPI: "Migrating" })],
    ["being deleted", (set) => (set.metadata.deletionTimestamp = "2026-01-01T00:00:00Z")],
    ["control plane", (set) => (set.spec.template.metadata.labels[ROLE] = "master")],
    ["for Windows", (set) => (set.spec.template.metadata.labels["machine.openshift.io/os-id"] = "Windows")],
    ["several block devices", (_set, aws) => aws.blockDevices.push({ ebs: {} })],
    ["a clone itself", (set) => (set.metadata.labels["shiftyard/owner"] = "another")],
  ];

  it.each([...onRequest, ...never])("skips a set by default, saying: %s", (reason, edit) => {
    const plan = planOf([worker("a"), worker("b", 1, edit)]);
    expect(counts(plan)).toEqual({ [clone("a")]: 1 });
    expect(plan.skipped).toEqual([{ name: source("b"), reason: expect.stringContaining(reason) }]);
  });

  it.each(onRequest)("clones a set by name or selector though %s", (_reason, edit) => {
    const sets = [worker("a"), worker("b", 1, edit)];
    const byName = planOf(sets, { sources: { names: [source("b")] } });
    const bySelector = planOf(sets, { sources: { selector: "x=y" } }, { matching: [source("b")] });
    for (const plan of [byName, bySelector]) expect(Object.keys(counts(plan))).toEqual([clone("b")]);
  });

  it.each(never)("refuses a named set, saying: %s", (reason, edit) => {
    const { errors } = planOf([worker("b", 1, edit)], { sources: { names: [source("b")] } });
    expect(errors).toEqual([expect.stringContaining(reason)]);
  });

  it("names what the cluster has when a name is wrong", () => {
    const config = { sources: { names: [source("a"), "typo"] }, replicas: { bySource: { other: 1 } } };
    expect(planOf([worker("a")], config).errors).toEqual([
      expect.stringMatching(/names: there is no MachineSet typo .* It has: sandbox/),
      expect.stringMatching(/bySource: other is not the source of a clone/),
    ]);
  });

  it("refuses an empty listing, and sets of two regions", () => {
    const far = worker("b", 1, (_set, aws) => (aws.placement.region = "eu-west-1"));
    expect(planOf([]).errors).toEqual([expect.stringContaining("no MachineSet to clone")]);
    expect(planOf([worker("a"), far]).errors).toEqual([expect.stringContaining("us-east-1 and eu-west-1")]);
  });
});

describe("existing clones", () => {
  const sources = [worker("a", 2), worker("b", 3)];
  const made = clonesOf(sources);

  it("come out the same with their sources, and from themselves alone", () => {
    expect(clonesOf([...sources, ...made])).toEqual(made);
    expect(clonesOf(made)).toEqual(made);
    expect(clonesOf(made, { sources: { names: [source("a"), source("b")] }, suffix: "new" })).toEqual(made);
  });

  it("follow their source's template, but not its count or its AMI", () => {
    const [resized] = clonesOf([worker("a", 9, (_set, aws) => (aws.instanceType = "m7i.large")), made[0]]);
    expect([resized.spec.replicas, awsOf(resized).instanceType]).toEqual([2, "m7i.large"]);
    expect(clonesOf([worker("a", 0, (_set, aws) => (aws.ami.id = "ami-11111111")), made[0]])).toEqual([
      made[0],
    ]);
  });

  it("lose an override that leaves the config, even without their source", () => {
    const overridden = clonesOf(sources, {
      instanceType: "r6i.large",
      tags: { a: "b" },
      rootDisk: { sizeGiB: 50 },
    });
    expect(clonesOf(overridden)).toEqual(made);
  });

  it("are retired by names or exclude, and never by a selector", () => {
    const retired = (config, options) =>
      planOf([...sources, ...made], config, options).retired.map((set) => set.metadata.name);
    expect(retired({ sources: { names: [source("a")] } })).toEqual([clone("b")]);
    expect(retired({ sources: { exclude: [source("a")] } })).toEqual([clone("a")]);
    expect(retired({ sources: { selector: "x=y" } }, { matching: [] })).toEqual([]);
  });

  it("are not deleted because one is named in place of its source", () => {
    const { errors } = planOf(made, { sources: { names: [source("a"), clone("b")] } });
    expect(errors).toEqual([expect.stringContaining(`is a clone. Name its source, ${source("b")}`)]);
  });

  it("of another stack are refused, even with adopt, and avoided by a suffix", () => {
    const other = (config) => planOf([sources[0], made[0]], config, { stack: "shiftyard/other/rhel" });
    expect(other({ adopt: true }).errors).toEqual([
      expect.stringContaining("it belongs to shiftyard/test/rhel"),
    ]);
    expect(counts(other({ suffix: "gpu" }))).toEqual({ [`${source("a")}-gpu`]: 2 });
  });

  it.each([
    ["{", /damaged or gone/],
    ['{"format":2}', /format 2.*Upgrade Shiftyard/],
  ])("stop the run if their record reads %s", (record, message) => {
    const damaged = structuredClone(made[0]);
    damaged.metadata.annotations["shiftyard/source"] = record;
    expect(() => planOf([damaged])).toThrow(message);
  });
});

describe("the playbook's clones", () => {
  const made = playbookClone(
    worker("a", 5, (set) => (set.spec.selector.matchLabels = { ...set.spec.selector.matchLabels, x: "y" })),
  );

  it("are refused without adopt, and never cloned again", () => {
    const { errors, skipped } = planOf([worker("a"), made]);
    expect(errors).toEqual([expect.stringContaining("set rhelWorkers.adopt to true")]);
    expect(skipped.map(({ name }) => name)).toEqual([clone("a")]);
  });

  it("are adopted with their count and their immutable selector, with or without their source", () => {
    for (const sets of [[worker("a"), made], [made]]) {
      const [adopted, ...others] = clonesOf(sets, { adopt: true });
      expect(others).toEqual([]);
      expect(adopted.spec).toMatchObject({ replicas: 5, selector: made.spec.selector });
      expect(adopted.spec.template.metadata.labels).toMatchObject(made.spec.selector.matchLabels);
    }
  });
});

describe("replicas", () => {
  it("takes bySource over perSet, and out of total", () => {
    const sets = [worker("a"), worker("b"), worker("c")];
    const planned = (replicas) => Object.values(counts(planOf(sets, { replicas })));
    expect(planned({ perSet: 2, bySource: { [source("b")]: 0 } })).toEqual([2, 0, 2]);
    expect(planned({ total: 7, bySource: { [source("a")]: 4 } })).toEqual([4, 2, 1]);
    expect(planOf(sets, { replicas: { total: 3, bySource: { [source("a")]: 4 } } }).errors).toHaveLength(1);
  });

  it("spreads a total evenly over zones, and takes from no set when it grows", async () => {
    const zones = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 7 });
    const spreads = (list, total) => {
      const placed = list.map((zone, index) => ({ source: `set-${index}`, zone }));
      const [now, next] = [total, total + 1].map((n) =>
        configuredReplicas(placed, { total: n, bySource: {} }),
      );
      const perZone = Object.values(Object.groupBy(placed, ({ zone }) => zone)).map((sets) =>
        sum(sets.map((set) => now.get(set.source))),
      );
      expect(sum(perZone)).toBe(total);
      expect(Math.max(...perZone) - Math.min(...perZone)).toBeLessThanOrEqual(1);
      for (const [name, count] of now) expect(next.get(name)).toBeGreaterThanOrEqual(count);
    };
    await fc.assert(fc.property(zones, fc.nat(40), spreads), { seed: 1 });
  });
});
