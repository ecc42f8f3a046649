import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Cluster } from "../../../sandbox/cluster.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();

test.skipIf(noHypervisor)("no secret reaches output or state of a VM that gets ready", async () => {
  const cluster = await Cluster.start(lab.site);
  const stack = await lab.stack({ netmask: 24 });
  const { project } = stack;
  stack.writeIgnition({
    "/opt/openshift/auth/kubeconfig": readFileSync(cluster.kubeconfig, "utf8"),
    "/root/.docker/config.json": "MARKER-pull-secret",
  });
  for (const [key, value] of [
    ["readiness.commands[0]", "echo MARKER-command"],
    ["libvirtUri", `${lab.hypervisor.uri}&note=MARKER-uri`],
    ["hostname", "MARKER-hostname"],
  ]) {
    await project.must("pulumi", "config", "set", "--secret", "--path", `bootstrapVm.${key}`, value);
  }
  const texts = [(await project.preview("--diff")).output, (await project.up("--diff")).output];
  texts.push((await project.up("--refresh", "--diff", "--expect-no-changes")).output, await project.state());
  const keys = ["keys/core", "keys/hypervisor"].map((file) => project.read(file).split("\n")[3]);
  for (const secret of ["MARKER", btoa("MARKER-pull-secret"), "base64,", cluster.adminToken, ...keys]) {
    expect(texts.join("\n")).not.toContain(secret);
  }
});
