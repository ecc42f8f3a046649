// `plan`, `apply` and `drift` on stacks in which a mistake would destroy machines.
import { describe, expect, it } from "vitest";
import { MACHINE_SETS } from "../../../components/machine-api/objects.ts";
import { sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { clone, source } from "../../support/machine-api/rhel-objects.ts";
import { named, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const lab = useLab();

describe("RHEL workers", () => {
  it("lose a MachineSet only by a plan that showed it first, and that still holds", async () => {
    await world.reset(sampleSet("a", 1), sampleSet("b", 1));
    const { project, configure } = await world.stack({ waitForSsh: false });
    const shiftyard = (...args) => project.run("shiftyard", ...args, "--stack", "test");
    await project.up();
    await configure({ sources: { names: [source("a")] }, tags: { team: "a" } });

    const refused = await shiftyard("apply");
    expect(refused.stdout).toMatch(new RegExp(`destroy machines:\n +delete MachineSet rhel-${clone("b")}\n`));
    expect(refused.code).toBe(1);

    // As in a pull request, the plan is made by a login that can only read.
    const reader = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }];
    project.env.KUBECONFIG = await world.cluster.user("reader", { "*": reader });
    const planned = await shiftyard("plan", "--out", "plan.json");
    project.env.KUBECONFIG = world.cluster.kubeconfig;
    expect(planned).toMatchObject({ code: 2 });
    expect(planned.stdout).toMatch(/^Replacements and deletions\n {2}- {2}test: delete MachineSet/);
    expect(planned.stdout).toContain("1 RHEL MachineSet, 1 Machine");

    const setKey = (keyName) =>
      world.cluster.api.patch(MACHINE_SETS, named(clone("a")), {
        spec: { template: { spec: { providerSpec: { value: { keyName } } } } },
      });
    await setKey("by-hand");
    const stale = await shiftyard("apply", "--plan", "plan.json");
    expect(stale.stdout).toContain(
      `update MachineSet rhel-${clone("a")}: its values differ from the plan's.`,
    );
    expect(await world.clones()).toEqual([clone("a"), clone("b")]);

    await setKey("ops");
    expect(await shiftyard("apply", "--plan", "plan.json")).toMatchObject({ code: 0 });
    expect(await world.clones()).toEqual([clone("a")]);
  });

  it("lose Nodes to a lower count only by a plan that named them first", async () => {
    await world.reset(sampleSet("a", 1));
    const { project, configure, groups } = await world.stack({ waitForSsh: false });
    const shiftyard = (...args) => project.run("shiftyard", ...args, "--stack", "test");
    await project.up();
    await world.ec2.joinAll();
    await configure({ replicas: { perSet: 0 } });

    const deletion = `delete Node ${groups().new_workers[0]} (from ${clone("a")})`;
    expect((await shiftyard("apply")).stdout).toMatch(/destroy machines:\n +delete Node/);
    expect((await shiftyard("plan", "--out", "plan.json")).stdout.split("\n")[1]).toContain(deletion);
    expect(await shiftyard("apply", "--plan", "plan.json")).toMatchObject({ code: 0 });
    await world.untilMachines(0);
  });
});

describe.skipIf(noHypervisor)("a bootstrap VM", () => {
  it("drifts when it is stopped by hand, and is retired only with --allow-delete", async () => {
    const stack = await lab.stack();
    const shiftyard = (...args) => stack.project.run("shiftyard", ...args, "--stack", "test");
    expect((await shiftyard("apply")).stdout).toContain("Masters may now start.");

    await lab.hypervisor.virsh("destroy", "test-bootstrap");
    const drifted = await shiftyard("drift");
    expect(drifted.stdout).toContain("update Domain bootstrap-domain");
    expect(drifted.code).toBe(2);

    await stack.set({ retired: true, force: true });
    expect((await shiftyard("apply")).stdout).toMatch(/destroy machines:\n +delete Domain bootstrap-domain/);
    expect(await lab.contents()).toContain("test-bootstrap");
    expect(await shiftyard("apply", "--allow-delete")).toMatchObject({ code: 0 });
    expect(await lab.contents()).toEqual([]);
  });
});
