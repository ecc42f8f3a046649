// A unit test of a program's components. Run it with `node --test`. It needs no cluster, and no `pulumi`.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as pulumi from "@pulumi/pulumi";
import { TemplatePropagation, WorkerPools } from "shiftyard";
import { declared, mockCluster, planOf } from "shiftyard/testing";

const resources: pulumi.runtime.MockResourceArgs[] = [];
await pulumi.runtime.setMocks({
  newResource(resource) {
    resources.push(resource);
    return { id: resource.name, state: resource.inputs };
  },
  call: ({ inputs }) => inputs,
});
mockCluster(join(import.meta.dirname, "cluster.yaml"));

test("the infra pool has a MachineSet of large instances in the cluster's zone", async () => {
  await declared(
    new WorkerPools("pools", { pools: { infra: { instanceType: "m7i.2xlarge", replicas: { perSet: 2 } } } }),
  );

  const [set] = resources.filter(({ type }) => type.endsWith(":MachineSet")).map(({ inputs }) => inputs);
  assert.equal(set.spec.replicas, 2);
  assert.equal(set.spec.template.spec.providerSpec.value.instanceType, "m7i.2xlarge");
  assert.equal(set.spec.template.spec.providerSpec.value.placement.availabilityZone, "eu-west-1a");
});

test("the web server follows its Template", async () => {
  const plan = await planOf(new TemplatePropagation("fleet", { namespaces: ["team-a"] }));

  assert.deepEqual(plan.leftAlone, []);
  assert.deepEqual(
    plan.templates.map(({ template, counts }) => [template, counts.vms]),
    [["team-a/web", 1]],
  );
});
