import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { killTree, seededRandom, SEEDS } from "../../support/faults.ts";
import { awsOf, clone, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

describe.each(SEEDS)("seed %i", (seed) => {
  it("converges on a changed input after kill -9 at a random point", async () => {
    const random = seededRandom(seed);
    await world.reset(worker("a"), worker("b"), worker("c"));
    const stack = await world.stack({ joinCommand: "true" });
    const steps = ["rhel-memory", "MachineSet rhel-", "rhel-guard", "Machines have", "rhel-ssh", "rhel-join"];
    // Odd seeds kill the first `up`, and even ones an update.
    if (seed % 2 === 0) {
      await stack.project.up();
      await stack.configure({ replicas: { perSet: 2 } });
    }
    const step = steps[Math.floor(random() * steps.length)];
    const up = stack.project.start("pulumi", UP);
    for await (const line of up.iterable({ from: "all" })) {
      if (!line.includes(step)) continue;
      await sleep(random() * 100);
      killTree(up.pid);
      break;
    }
    await stack.project.must("pulumi", "cancel", "--yes");

    await stack.configure({
      joinCommand: undefined,
      sources: { exclude: [source("b")] },
      replicas: { total: 3 },
      tags: { run: "last" },
    });
    await stack.project.up();
    await world.expectConverged(stack, [clone("a"), clone("c")]);
    expect(await world.machines()).toHaveLength(3);
    expect(awsOf(await world.set(clone("a"))).tags).toContainEqual({ name: "run", value: "last" });
  });
});
