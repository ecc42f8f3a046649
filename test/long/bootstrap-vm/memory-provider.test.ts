// What a stack remembers of its hypervisor and its installation. The VMs run, but boot nothing.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openCrd } from "../../../sandbox/crd.ts";
import { startHypervisor } from "../../../sandbox/hypervisor/hypervisor.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { ETCD_STATUS } from "../../support/libvirt/bootstrap-samples.ts";

const lab = useLab();
const VM = "test-bootstrap";

describe.skipIf(noHypervisor)("a stack", () => {
  test("whose VM is gone leaves that of a stack of the same name on destroy, even with force", async () => {
    const stack = await lab.withoutGuest({ force: true });
    await stack.up();
    const first = structuredClone(stack.runs.state);
    await stack.runs.destroy();
    stack.writeIgnition({ "/etc/another-installation": "yes" });
    await stack.up();
    const [second, contents] = [stack.runs.state, await lab.contents()];

    stack.runs.state = first;
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual(contents);
    stack.runs.state = second;
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("stays on the hypervisor that has its VM", async () => {
    const stack = await lab.withoutGuest();
    await stack.up();
    const { uri } = await startHypervisor(lab.site);
    await expect(stack.preview({ libvirtUri: uri })).rejects.toThrow("does not have it. To move on purpose");
  });

  test("learns from the cluster that the installation is complete, and then starts or builds no VM", async () => {
    const cluster = await borrowCluster(lab.site);
    const stack = await lab.withoutGuest();
    stack.writeIgnition({ "/opt/openshift/auth/kubeconfig": readFileSync(cluster.kubeconfig, "utf8") });
    await stack.up();
    await cluster.apply(
      openCrd("operator.openshift.io/v1", "Etcd", { clusterScoped: true }),
      {
        apiVersion: "operator.openshift.io/v1",
        kind: "Etcd",
        metadata: { name: "cluster" },
        status: ETCD_STATUS,
      },
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { namespace: "kube-system", name: "bootstrap" },
        data: { status: "complete" },
      },
    );
    await lab.hypervisor.virsh("destroy", VM);
    expect((await stack.up()).output).toContain("The installation is complete");
    expect(await lab.hypervisor.virsh("domstate", VM)).toBe("shut off");
    await lab.hypervisor.virsh("undefine", VM);
    expect((await stack.up()).output).toContain("its bootstrap VM is gone, so none is built");
    expect(await lab.contents()).toEqual([]);

    // Without the Ignition file the cluster cannot be asked, so this is what the stack remembers.
    await stack.up({ retired: true });
    expect((await stack.up({ ignitionFile: "absent.ign" })).plan.action).toBe("none");
  });
});
