// A node with a real kubelet, containerd and sshd, beside the hypervisor's guests. It runs no pod.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { condaTools } from "../../toolchain/conda.ts";
import { type Site, until } from "../site.ts";
import { prepareSshd } from "../sshd.ts";
import { needPackages } from "../system-packages.ts";
import { DOMAIN } from "./cluster-files.ts";
import type { ControlPlane } from "./control-plane.ts";
import type { Hypervisor } from "./hypervisor.ts";

export interface RealNodeOptions {
  hostname: string;
  address: string;
  /** Where the hypervisor's namespace serves the API, on port 6443. */
  apiAddress: string;
  /** Of the user `core`. */
  publicKey: string;
}

export interface RealNode {
  /** Runs a script on the node, without SSH. It knows `systemctl start`, `stop` and `restart`, for the kubelet. */
  run(script: string): Promise<string>;
  log(): string;
}

const NAMESPACES = ["--net", "--mount", "--uts", "--pid"];

const KUBELET_CONFIG = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  rotateCertificates: true,
  serverTLSBootstrap: true,
  // The rest keeps it from changing, or minding, the machine that it runs on.
  protectKernelDefaults: true,
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failCgroupV1: false,
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
};

const SYSTEMCTL = `#!/bin/sh
if [ "$1" = stop ]; then touch /run/kubelet.stopped; else rm -f /run/kubelet.stopped; fi
[ "$1" != start ] && pid=$(cat /run/kubelet.pid 2>/dev/null) || exit 0
kill "$pid"
while [ -e "/proc/$pid" ]; do sleep 0.1; done
`;

/** Installs the kubelet and containerd, if they are missing, and gives the kubelet's path. */
export async function needKubelet(): Promise<string> {
  await needPackages("A real kubelet", { containerd: "/usr/bin/containerd" });
  return join(await condaTools("kubelet"), "kubelet");
}

export async function startRealNode(
  site: Site,
  { enterNetwork }: Hypervisor,
  controlPlane: ControlPlane,
  options: RealNodeOptions,
): Promise<RealNode> {
  const { hostname, address, publicKey } = options;
  const dir = site.folder("node");
  for (const [name, text] of Object.entries(await nodeFiles(dir, controlPlane, options)))
    writeFileSync(join(dir, name), text, { mode: 0o755 });
  const env = { PATH: `${dir}:/usr/sbin:/usr/bin:/sbin:/bin` };
  const sshd = await prepareSshd(site, { authorizedKeys: [publicKey.trim()], env });
  const script = [join(import.meta.dirname, "real-node.sh"), dir, await needKubelet(), hostname, address];
  const unshare = ["unshare", ...NAMESPACES, "--fork", "--kill-child", "--mount-proc"];
  const { process, log } = site.spawn(hostname, [...unshare, ...script, ...sshd.command], env);
  await until("the node's namespaces", () => process.exitCode !== null || log().includes("is confined"));
  if (process.exitCode !== null) throw new Error(`The node did not start:\n${log()}`);

  const pid = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").trim();
  const link = `node${pid}`;
  await execa`${enterNetwork} ip link add ${link} up type veth peer name eth0 netns ${pid}`;
  await execa`${enterNetwork} ip route add ${address}/32 dev ${link}`;
  return {
    log,
    run: async (text) => (await execa({ env })`nsenter --target ${pid} ${NAMESPACES} sh -ec ${text}`).stdout,
  };
}

async function nodeFiles(
  dir: string,
  controlPlane: ControlPlane,
  { apiAddress }: RealNodeOptions,
): Promise<Record<string, string>> {
  const cluster = {
    server: `https://api-int.${DOMAIN}:6443`,
    "certificate-authority": controlPlane.pki.caCert,
  };
  return {
    passwd: `${readFileSync("/etc/passwd", "utf8")}core:*:0:0::/:/bin/sh\n`,
    hosts: `127.0.0.1 localhost\n${apiAddress} api-int.${DOMAIN}\n`,
    sudo: readFileSync(join(import.meta.dirname, "guest/usr/bin/sudo"), "utf8"),
    systemctl: SYSTEMCTL,
    "kubelet.config": JSON.stringify(KUBELET_CONFIG),
    "bootstrap.kubeconfig": JSON.stringify({
      "current-context": "node",
      clusters: [{ name: "node", cluster }],
      users: [{ name: "node", user: { token: await controlPlane.bootstrapperToken() } }],
      contexts: [{ name: "node", context: { cluster: "node", user: "node" } }],
    }),
    "containerd.toml": [
      "version = 2",
      '[plugins."io.containerd.grpc.v1.cri".containerd]',
      'snapshotter = "native"',
      '[plugins."io.containerd.grpc.v1.cri".cni]',
      `conf_dir = ${JSON.stringify(dir)}`,
    ].join("\n"),
    "cni.conflist": JSON.stringify({ cniVersion: "0.4.0", name: "none", plugins: [{ type: "loopback" }] }),
  };
}
