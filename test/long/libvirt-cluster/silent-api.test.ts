// Through the engine, an installed cluster whose VMs run while its API does not answer. The VMs boot nothing.
import { expect, test } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { until } from "../../../sandbox/site.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const UP = ["up", "--yes", "--skip-preview"];

test.skipIf(noHypervisor)(
  "a silent API is drift, up waits for it, and a stack whose API stays dead can be changed and destroyed",
  { timeout: 20 * 60_000 },
  async () => {
    const { project, config, controlPlane, playCluster, whileSilent } = await idleCluster(lab);
    const { api } = controlPlane.cluster;
    await project.configure({ libvirtCluster: config });
    playCluster();
    await project.up();

    // As while the nodes boot with the hypervisor.
    let printed = "";
    const { waiting } = await whileSilent(async () => {
      expect(await project.run("shiftyard", "drift", "--stack", "test")).toMatchObject({
        code: 2,
        output: expect.stringContaining("4 unhealthy"),
      });
      const waiting = project.start("pulumi", UP);
      waiting.all.on("data", (chunk) => (printed += chunk));
      await until("the wait", () => printed.includes("Waiting for every Node"), 600);
      return { waiting };
    });
    const conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }];
    for (const { metadata } of await api.list(NODES))
      await api.patch(NODES, metadata, { status: { conditions } }, { subresource: "status" });
    expect(await waiting).toMatchObject({ exitCode: 0, all: expect.stringContaining("Every Node is Ready") });
    expect(await project.state()).toContain("unheard");

    await whileSilent(async () => {
      const readiness = { nodesTimeoutSeconds: 1 };
      await project.configure({ libvirtCluster: { ...config, deleteJoined: true, readiness } });
      expect(await project.refused(...UP)).toMatch(/API does not answer[^]*running: false/);
      await project.destroy();
    });
    expect(await lab.contents()).toEqual([]);
  },
);
