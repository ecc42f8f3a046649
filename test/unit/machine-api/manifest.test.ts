import { describe, expect, it } from "vitest";
import { AMI, awsOf, clone, clonesOf, planOf, worker } from "../../support/machine-api/rhel-objects.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

it("gives a source with only ami.filters an ami of exactly { id }", () => {
  const [made] = clonesOf([
    worker("a", 1, (_set, aws) => (aws.ami = { filters: [{ name: "name" }], arn: "x" })),
  ]);
  expect(awsOf(made).ami).toStrictEqual({ id: AMI });
});

it("carries nothing that belongs to the source's controllers", () => {
  const claims = {
    "argocd.argoproj.io/instance": "foreign",
    "app.kubernetes.io/instance": "foreign",
    "kustomize.toolkit.fluxcd.io/name": "foreign",
    "hive.openshift.io/machine-pool": "foreign",
    "autoscaling.openshift.io/machineautoscaler": "foreign",
    "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "foreign",
  };
  const claimed = worker("a", 1, ({ metadata, spec }) => {
    Object.assign(metadata, { uid: "foreign", annotations: claims, ownerReferences: [{ uid: "foreign" }] });
    for (const labels of [metadata.labels, spec.selector.matchLabels, spec.template.metadata.labels])
      Object.assign(labels, claims);
    spec.template.metadata.annotations = { ...claims, team: "kept" };
    Object.assign(spec.template.spec, {
      providerID: "foreign",
      lifecycleHooks: { preDrain: [{ owner: "foreign" }] },
    });
  });
  const [made] = clonesOf([claimed]);
  expect(JSON.stringify(made)).not.toContain("foreign");
  expect(made.spec.template.metadata.annotations).toEqual({ team: "kept" });
  expect(made.spec.selector.matchLabels["machine.openshift.io/cluster-api-machineset"]).toBe(clone("a"));
});

it("adds each override to what the source has", () => {
  const original = worker("a", 1, (set, aws) => {
    Object.assign(set.spec.template.spec, {
      metadata: { labels: { old: "1" } },
      taints: [
        { key: "a", effect: "NoSchedule" },
        { key: "b", effect: "NoSchedule" },
      ],
    });
    aws.tags.push({ name: "team", value: "old" });
    aws.blockDevices = [
      { deviceName: "/dev/sdb", ebs: { volumeSize: 9 } },
      { ebs: { volumeType: "io2", iops: 9000 } },
    ];
  });
  const [made] = clonesOf([original], {
    instanceType: "r6i.large",
    rootDisk: { sizeGiB: 200, type: "gp2", kmsKeyArn: "arn:key" },
    extraSecurityGroups: ["sg-0abc", "bastion-ssh", "sandbox-x7k2p-node"],
    tags: { team: "new" },
    nodeLabels: { os: "rhel" },
    taints: [{ key: "b", value: "x", effect: "NoSchedule" }],
    userDataSecret: "cloud-init",
  });
  const byName = (name) => ({ filters: [{ name: "tag:Name", values: [name] }] });
  expect(made.spec.template.spec).toEqual({
    metadata: { labels: { old: "1", os: "rhel" } },
    taints: [
      { key: "a", effect: "NoSchedule" },
      { key: "b", value: "x", effect: "NoSchedule" },
    ],
    providerSpec: {
      value: {
        ...awsOf(original),
        ami: { id: AMI },
        keyName: "ops",
        instanceType: "r6i.large",
        blockDevices: [
          { ebs: { volumeType: "gp2", volumeSize: 200, encrypted: true, kmsKey: { arn: "arn:key" } } },
          { deviceName: "/dev/sdb", ebs: { volumeSize: 9 } },
        ],
        securityGroups: [{ id: "sg-0abc" }, byName("bastion-ssh"), byName("sandbox-x7k2p-node")],
        tags: [awsOf(original).tags[0], { name: "team", value: "new" }],
        userDataSecret: { name: "cloud-init" },
      },
    },
  });
});

describe.skipIf(!hasShared)("real MachineSets", () => {
  // Why each file's sets are skipped by default, and the config that clones them when they are named.
  const CASES = {
    "infra-tainted-autoscaled.yaml": ["role is infra", {}],
    "worker-arm64-autoscaled.yaml": ["it is arm64", { ami: { id: AMI, architecture: "arm64" } }],
    "worker-gitops-placeholders.yaml": ["placeholder INFRANAME"],
    "worker-live-export.yaml": [undefined, {}],
    "worker-spot-autoscaled.yaml": ["it is spot", {}],
    "worker-tainted-long-names.yaml": [undefined, {}],
    "worker-two-disks.yaml": ["set rhelWorkers.rootDisk.sizeGiB", { rootDisk: { sizeGiB: 120 } }],
  };

  it.each(Object.keys(CASES))("%s is cloned rightly, or refused with a reason", (file) => {
    const [reason, config] = CASES[file];
    const sets = sharedDocuments(`machine-api/machinesets/${file}`).filter(
      ({ kind }) => kind === "MachineSet",
    );
    const sources = { names: sets.map((set) => set.metadata.name) };
    expect(planOf(sets).skipped.map((set) => set.reason)).toEqual(
      reason ? sets.map(() => expect.stringContaining(reason)) : [],
    );
    if (!config) return expect(planOf(sets, { sources }).errors).toEqual([expect.stringContaining(reason)]);

    const made = clonesOf(sets, { ...config, sources });
    expect(made.map((set) => set.metadata.name)).toEqual(sources.names.map((name) => `${name}-rhel`));
    sets.forEach((set, index) => {
      const { metadata, spec } = made[index];
      const { metadata: unset, blockDevices, ...aws } = awsOf(set);
      const root = config.rootDisk ? [{ ebs: { encrypted: true, volumeType: "gp3", volumeSize: 120 } }] : [];
      expect(awsOf(made[index])).toEqual({
        ...aws,
        metadata: {},
        blockDevices: [...root, ...blockDevices],
        ami: { id: AMI },
        keyName: "ops",
      });
      expect([spec.replicas, spec.template.spec.taints]).toEqual([
        set.spec.replicas ?? 1,
        set.spec.template.spec.taints,
      ]);
      expect(spec.template.metadata.labels).toEqual({
        ...set.spec.template.metadata.labels,
        "machine.openshift.io/cluster-api-machineset": metadata.name,
      });
      expect(Object.keys(metadata)).toEqual(["name", "namespace", "labels", "annotations"]);
      expect(Object.keys(metadata.annotations).join()).not.toMatch(/openshift|autoscaler/);
    });
  });
});
