// `pulumi up --plan` prints each stack output that differs from the plan, and `connections` holds the SSH key.
import { expect, it } from "vitest";
import { worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

it("a saved plan prints no SSH key after the key's file has changed, or a host has joined", async () => {
  await world.reset(worker("a"));
  const { project, refused, groups } = await world.stack();
  project.env.PULUMI_EXPERIMENTAL = "true";
  await project.up();
  await project.preview("--save-plan", "plan.json");
  await project.up("--plan", "plan.json");

  const key = project.read("keys/ops");
  const expectQuietRefusal = async () => {
    const output = await refused(...UP, "--plan", "plan.json");
    expect(output).toContain("violates plan");
    expect(output).not.toContain(key.split("\n")[3]);
  };
  project.write("keys/ops", `${key}\n`, 0o600);
  await expectQuietRefusal();

  project.write("keys/ops", key, 0o600);
  const [host] = groups().new_workers;
  await project.must("ssh", "-F", ".shiftyard/test/rhel/ssh_config", host, "join-cluster");
  await expectQuietRefusal();
});
