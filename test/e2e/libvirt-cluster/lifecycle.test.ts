// No guest boots here. long/libvirt-cluster/lifecycle.test.ts has the installation with emulated guests.
import { expect, test } from "vitest";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();

test.skipIf(noHypervisor)(
  "one up installs a cluster, the next has nothing to do, and destroy leaves nothing",
  async () => {
    const { project, config, playCluster } = await idleCluster(lab);
    await project.configure({ libvirtCluster: { ...config, deleteJoined: true } });
    playCluster();

    const { output } = await project.up();
    expect(output).toMatch(
      /mco-bootstrap done[^]*Bootstrap is complete[^]*Every Node is Ready[^]*is installed/,
    );
    expect(output).toContain(`https://api.${DOMAIN}:6443`);
    expect((await lab.contents()).filter((name) => name.startsWith("test-cluster-")).sort()).toEqual(
      ["master-0", "master-1", "master-2", "worker-0"].map((label) => `test-cluster-${label}`),
    );
    await project.preview("--expect-no-changes");

    await project.destroy();
    expect([
      await lab.contents(),
      (await lab.hypervisor.virsh("net-list", "--all", "--name")).trim(),
    ]).toEqual([[], "default"]);
  },
);
