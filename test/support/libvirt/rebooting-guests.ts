// Idle guests that can be shut down, and whose Nodes report again once they have been started anew.
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { PODS } from "../../../components/libvirt-cluster/maintenance/drain.ts";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { idleCluster } from "./idle-guests.ts";
import { reportPodReady, runPod } from "./pods.ts";
import { powerButtonImage } from "./power-button.ts";

export async function rebootingCluster(lab) {
  const idle = await idleCluster(lab);
  const { project, controlPlane, joinNode } = idle;
  const { cluster } = controlPlane;
  project.write("cluster/guest.qcow2", powerButtonImage(lab.site));
  await cluster.namespace("openshift-etcd");
  for (const { metadata } of await cluster.api.list(PODS)) await cluster.api.delete(PODS, metadata);

  async function report(label) {
    const name = `${label}.${DOMAIN}`;
    const etcd = label.startsWith("master") && `openshift-etcd/etcd-${name}`;
    if (!(await cluster.api.get(NODES, { name }))) {
      const metadata = { annotations: { "kubernetes.io/config.mirror": "etcd" } };
      if (etcd) await runPod(cluster, etcd, name, { metadata });
      return joinNode(label);
    }
    const conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }];
    await cluster.api.patch(NODES, { name }, { status: { conditions } }, { subresource: "status" });
    if (etcd) await reportPodReady(cluster, etcd);
  }

  /** Until the test ends, each start of a VM is followed by its Node's report, unless `boots` denies it. */
  function playKubelets(boots = async () => true) {
    const seen = new Set();
    let ended = false;
    const loop = (async () => {
      for (; !ended; await sleep(1000)) {
        const running = await lab.hypervisor.virsh(
          "list",
          "--id",
          "--name",
          "--state-running",
          "--persistent",
        );
        for (const [start, name, label] of running.matchAll(/\d+\s+(\S+-((?:master|worker)-\d+))/g)) {
          if (!seen.has(start) && (await boots(name))) await report(label);
          seen.add(start);
        }
      }
    })();
    onTestFinished(() => ((ended = true), loop));
  }

  return { ...idle, playKubelets };
}
