import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { release } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { join as shellJoin } from "shlex";
import { sshArguments } from "../../components/platform/ssh/config.ts";
import { cached } from "../../toolchain/cache.ts";
import { type Site, Unavailable, until } from "../site.ts";
import { generateKey, prepareSshd } from "../sshd.ts";
import { needPackages } from "../system-packages.ts";

/** libvirt's network `default`, with DHCP. Like the bridge, it exists only in the hypervisor's namespace. */
export const NETWORK = { name: "default", gateway: "198.18.2.1" };
export const BRIDGE = { name: "br0", gateway: "198.51.100.1" };

const NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
const LIBVIRTD = "/usr/sbin/libvirtd";
const QEMU = "/usr/bin/qemu-system-x86_64";

const CONFIG = {
  "etc/libvirtd.conf": 'auth_unix_rw = "none"\nauth_unix_ro = "none"\n',
  "etc/qemu.conf": [
    'user = "root"',
    'group = "root"',
    'security_driver = "none"',
    "remember_owner = 0",
    "cgroup_controllers = []",
    "namespaces = []\n",
  ].join("\n"),
  "network.xml": `<network><name>${NETWORK.name}</name><bridge stp="off"/><dns enable="no"/>
    <ip address="${NETWORK.gateway}" prefix="24"><dhcp><range start="198.18.2.100" end="198.18.2.199"/></dhcp></ip>
  </network>`,
};

export interface Hypervisor {
  /** Reaches libvirt's socket, from any network namespace. */
  uri: string;
  /** Reaches it through sshd, as a remote hypervisor is reached. */
  sshUri: string;
  /** That sshd, which also reaches the guests. */
  jump: { host: string; port: number; user: string; identityFile: string };
  /** A command prefix that runs a program on the guests' networks. */
  enterNetwork: string[];
  /** The folder of the pool `default`, as seen from outside. */
  poolDir: string;
  virsh(...args: string[]): Promise<string>;
}

/** Real libvirtd and QEMU, in namespaces of their own. */
export async function startHypervisor(site: Site): Promise<Hypervisor> {
  await checkHost();
  const dir = site.folder("hypervisor");
  for (const name of ["run", "etc", "lib/libvirt/images", "log/libvirt/qemu", "cache"]) {
    mkdirSync(join(dir, name), { recursive: true });
  }
  for (const [name, content] of Object.entries(CONFIG)) writeFileSync(join(dir, name), content);
  const script = [join(import.meta.dirname, "libvirtd.sh"), dir, BRIDGE.name, `${BRIDGE.gateway}/24`];
  const daemon = site.spawn("libvirtd", ["unshare", ...NAMESPACES, ...script], {
    PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
  });

  const uri = `qemu+unix:///system?socket=${encodeURI(join(dir, "run/libvirt-sock"))}`;
  const virsh = async (...args: string[]) => (await execa("virsh", ["-q", "-c", uri, ...args])).stdout;
  await until("libvirtd", async () => daemon.process.exitCode !== null || (await virsh("uri")));
  try {
    await virsh("pool-create-as", "default", "dir", "--target", "/var/lib/libvirt/images");
    await virsh("net-define", join(dir, "network.xml"));
    await virsh("net-start", NETWORK.name);
    await shareCapabilities(join(dir, "cache/libvirt/qemu/capabilities"), virsh);
  } catch (error) {
    throw new Unavailable(`libvirt does not work on this host: ${String(error)}\n${daemon.log()}`);
  }

  const { pid } = daemon.process;
  const target = ["nsenter", "--target", readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim()];
  const identityFile = join(dir, "key");
  const keys = [await generateKey(identityFile)];
  const port = await serveSsh(site, [...target, "--net", "--mount", "--pid", "--"], keys);
  const jump = { host: "127.0.0.1", port, user: "root", identityFile };

  // libvirt runs the system's ssh, which would use the user's own ~/.ssh.
  const ssh = join(dir, "ssh");
  const options = sshArguments({ ...jump, knownHostsFile: join(dir, "known_hosts") });
  writeFileSync(ssh, `#!/bin/sh\nexec ssh ${shellJoin(options)} "$@"\n`, { mode: 0o755 });
  return {
    uri,
    sshUri: `qemu+ssh://root@127.0.0.1:${port}/system?command=${encodeURI(ssh)}`,
    jump,
    enterNetwork: [...target, "--net", "--"],
    poolDir: join(dir, "lib/libvirt/images"),
    virsh,
  };
}

/**
 * Before its first VM, libvirtd starts each emulator twice to learn what it can do. The toolchain's cache keeps the
 * answers for the next hypervisor, whose libvirtd checks that they still hold.
 */
async function shareCapabilities(folder: string, virsh: Hypervisor["virsh"]): Promise<void> {
  const recipe = [release(), ...[LIBVIRTD, QEMU].map((program) => statSync(program).ctimeMs)];
  const known = await cached("qemu-capabilities", recipe, async (draft) => {
    await virsh("capabilities");
    cpSync(folder, draft, { recursive: true });
  });
  cpSync(known, folder, { recursive: true, dereference: true });
}

/** Why this host cannot run the hypervisor, if it cannot. */
export async function whyNoHypervisor(): Promise<string | undefined> {
  if (process.platform !== "linux" || process.arch !== "x64") return "The hypervisor needs Linux on x86_64.";
  const { failed } = await execa("unshare", [...NAMESPACES, "true"], { reject: false });
  return failed
    ? "The hypervisor needs root, with the right to make network and mount namespaces."
    : undefined;
}

async function checkHost(): Promise<void> {
  const reason = await whyNoHypervisor();
  if (reason) throw new Unavailable(reason);
  await needPackages("The hypervisor", {
    "dnsmasq-base": "/usr/sbin/dnsmasq",
    iproute2: "/bin/ip",
    iptables: "/usr/sbin/iptables",
    "libvirt-clients": "/usr/bin/virsh",
    "libvirt-daemon": LIBVIRTD,
    "libvirt-daemon-driver-qemu":
      "/usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_qemu.so",
    "libxml2-utils": "/usr/bin/xmllint",
    "qemu-system-x86": QEMU,
    "qemu-utils": "/usr/bin/qemu-img",
  });
  mkdirSync("/etc/libvirt", { recursive: true });
}

/** Listens on this namespace's loopback, and gives each connection to an sshd inside the hypervisor's. */
async function serveSsh(site: Site, enter: string[], authorizedKeys: string[]): Promise<number> {
  const [file = "", ...args] = (await prepareSshd(site, { authorizedKeys, enter })).command;
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    spawn(file, [...args, "-i"], { stdio: [socket, socket, "ignore"], detached: true }).unref();
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close());
  return (server.address() as AddressInfo).port;
}
