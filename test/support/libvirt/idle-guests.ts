// Booting a guest under emulation costs more than a run of Pulumi. These VMs have a blank image, and what their
// guests would answer is served from the hypervisor's network namespace, by a real sshd and a real API server.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { REQUESTS } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { ControlPlane } from "../../../sandbox/hypervisor/control-plane.ts";
import { prepareCluster } from "../../../sandbox/parts/libvirt-cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { prepareSshd } from "../../../sandbox/sshd.ts";
import { kubeletRequest } from "./certificate-requests.ts";

const BOOTSTRAP_ADDRESS = "203.0.113.9";
const MASTER_ADDRESSES = ["203.0.113.10", "203.0.113.11", "203.0.113.12"];

function changeAddresses({ enterNetwork: [nsenter, ...args] }, verb, addresses) {
  return Promise.all(
    addresses.map((address) =>
      execa(nsenter, [...args, "ip", "address", verb, `${address}/32`, "dev", "lo"]),
    ),
  );
}

/** Makes these addresses the hypervisor's own, until the test ends. */
async function takeAddresses(hypervisor, addresses) {
  await changeAddresses(hypervisor, "add", addresses);
  onTestFinished(() => changeAddresses(hypervisor, "delete", addresses));
}

/**
 * Answers SSH at a bootstrap VM's address, as a guest that has passed its stages. The function that it gives sets
 * what `oc get --raw` answers there, by path.
 */
export async function playBootstrapGuest({ site, hypervisor }, address, publicKey) {
  await takeAddresses(hypervisor, [address]);
  const dir = site.folder("guest");
  writeFileSync(join(dir, "passwd"), `${readFileSync("/etc/passwd", "utf8")}core:*:0:0::/:/bin/sh\n`);
  const tools = join(import.meta.dirname, "../../../sandbox/hypervisor/guest/usr/bin");
  const setUp = `
    mount --bind "$0/passwd" /etc/passwd
    mkdir -p "$0/lib" "$0/opt/openshift"
    touch "$0/opt/openshift/mco-bootstrap.done" "$0/opt/openshift/cb-bootstrap.done"
    cp "$1/oc" "$1/sudo" "$0" && chmod +x "$0/oc" "$0/sudo"
    mount --bind "$0/lib" /var/lib
    mount --bind "$0/opt" /opt
    shift && exec "$@"`;
  const enter = [...hypervisor.enterNetwork, "unshare", "--mount", "sh", "-ec", setUp, dir, tools];
  const env = { PATH: `${dir}:/usr/bin:/bin` };
  const { command } = await prepareSshd(site, { authorizedKeys: [publicKey.trim()], enter, env });
  const sshd = site.spawn(`guest-${address}`, [...command, "-D", "-o", `ListenAddress=${address}`]);
  onTestFinished(sshd.stop);
  await until("the guest's sshd", () => sshd.log().includes("Server listening"));
  return (objects) => {
    rmSync(join(dir, "lib/api"), { recursive: true, force: true });
    for (const [path, object] of Object.entries(objects)) {
      const file = join(dir, "lib/api", path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, JSON.stringify(object));
    }
  };
}

/** A bootstrap VM that is built in this process. `answer` is that of `playBootstrapGuest`. */
export async function idleBootstrap(lab) {
  const stack = await lab.withoutGuest();
  stack.config.jumpHost.port = lab.hypervisor.jump.port;
  const answer = await playBootstrapGuest(lab, stack.config.ipAddress, stack.project.read("keys/core.pub"));
  const { plan } = await stack.up();
  return { stack, answer, plan, id: await lab.hypervisor.virsh("domid", "test-bootstrap") };
}

/** A project for three masters and a worker, and the API server that their addresses lead to. */
export async function idleCluster(lab) {
  const { site, hypervisor } = lab;
  if (!lab.controlPlane) {
    lab.controlPlane = await ControlPlane.start(site);
    await lab.controlPlane.serveTo(hypervisor, 6443);
  }
  const { controlPlane } = lab;
  const { pki, cluster } = controlPlane;
  const project = new Project(site);
  const config = await prepareCluster(hypervisor, project, {
    pki,
    adminToken: cluster.adminToken,
    bootstrapperToken: "unused",
  });
  project.write("cluster/guest.qcow2", lab.blankImage("1G"));
  await takeAddresses(hypervisor, MASTER_ADDRESSES);
  await playBootstrapGuest(lab, BOOTSTRAP_ADDRESS, project.read("cluster/keys/core.pub"));
  for (const { metadata } of await cluster.api.list(NODES)) await cluster.api.delete(NODES, metadata);
  await cluster.api.delete(
    { apiVersion: "v1", plural: "configmaps" },
    { namespace: "kube-system", name: "bootstrap" },
  );

  /** Registers a Ready Node, and approves its serving certificate. */
  async function joinNode(label) {
    const name = `${label}.${DOMAIN}`;
    const request = kubeletRequest(`${label}-${Date.now()}`, name, `DNS:${name}`);
    const conditions = [{ type: "Approved", status: "True", reason: "Test" }];
    const { metadata } = await cluster.api.create(REQUESTS, request);
    await cluster.api.patch(REQUESTS, metadata, { status: { conditions } }, { subresource: "approval" });
    const ready = { type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() };
    await cluster.api.create(NODES, { metadata: { name }, status: { conditions: [ready] } });
  }

  /** Until the test ends, each new VM joins. With `completes`, the operators then finish the installation. */
  function playCluster({ completes = true } = {}) {
    const seen = new Set();
    let ended = false;
    const loop = (async () => {
      for (; !ended; await sleep(1000)) {
        const running = await hypervisor.virsh("list", "--id", "--name", "--state-running", "--persistent");
        for (const [domain, label] of running.matchAll(/\d+\s+\S+-((?:master|worker)-\d+)/g)) {
          if (seen.has(domain)) continue;
          await joinNode(label);
          if (seen.add(domain).size === MASTER_ADDRESSES.length && completes) {
            await controlPlane.completeBootstrap();
            await controlPlane.completeInstallation();
          }
        }
      }
    })();
    onTestFinished(() => ((ended = true), loop));
  }

  /** Does `work` while no address leads to the API. */
  async function whileSilent(work) {
    const addresses = [BOOTSTRAP_ADDRESS, ...MASTER_ADDRESSES];
    await changeAddresses(hypervisor, "delete", addresses);
    return work().finally(() => changeAddresses(hypervisor, "add", addresses));
  }

  return { project, config, controlPlane, joinNode, playCluster, whileSilent };
}
