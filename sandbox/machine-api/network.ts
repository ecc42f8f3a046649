import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { type Site, Unavailable, until } from "../site.ts";
import { needOpenSsh, prepareSshd, type Sshd, startSshd } from "../sshd.ts";
import { needPackages } from "../system-packages.ts";

const PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
const UID = 1000;

// 198.18.0.0/15 is set aside for tests, and this part of it exists only in the namespace.
// With no groups, sshd does not try to give a terminal to the group `tty`, which it may not do here.
const SET_UP = `
ip link set lo up
ip route add local 198.18.0.0/16 dev lo
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
mount --bind "$1" /etc/passwd
mount --bind /dev/null /etc/group`;

const COMMANDS = {
  // Root in a user namespace of its own, which is all that Ansible's `become` asks for.
  sudo: 'while case $1 in -u) shift ;; -*) ;; *) false ;; esac; do shift; done\nexec unshare --map-root-user "$@"',
  // Stands in for openshift-ansible's scale-up. ec2.ts registers the Node, and removes the file.
  "join-cluster": 'touch "$HOME/joining"\nwhile [ -e "$HOME/joining" ]; do sleep 0.1; done',
};

export interface Instance extends Sshd {
  home: string;
}

/**
 * A private network, as a VPC is: real sshds on port 22 of addresses that only its bastion can reach.
 * Its users, `core` and `ec2-user`, exist only inside it.
 */
export class PrivateNetwork {
  readonly #site: Site;
  readonly #enter: string[];
  readonly #path: string;

  /** `tools` is a folder that the hosts have on their PATH, for the Python that Ansible needs. */
  static async start(site: Site, tools: string): Promise<PrivateNetwork> {
    if (process.platform !== "linux")
      throw new Unavailable("The RHEL hosts need Linux's network namespaces.");
    await needOpenSsh();
    await needPackages("The RHEL hosts' network", { iproute2: "/sbin/ip", "util-linux": "/usr/bin/nsenter" });
    const dir = site.folder("vpc");
    const users = [
      ["root", 0],
      ["ec2-user", UID],
      ["core", UID],
    ] as const;
    writeFileSync(
      join(dir, "passwd"),
      users.map(([name, id]) => `${name}:*:${id}:${id}::${dir}:/bin/sh\n`).join(""),
    );
    for (const [name, script] of Object.entries(COMMANDS)) {
      writeFileSync(join(dir, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    }
    const inNamespaces = (script: string) => [
      "--map-root-user",
      "--net",
      "--mount",
      "sh",
      "-ec",
      script,
      "sh",
      join(dir, "passwd"),
    ];
    const trial = await execa("unshare", inNamespaces(SET_UP), { env: { PATH }, reject: false });
    if (trial.failed) {
      throw new Unavailable(
        `The RHEL hosts need user and network namespaces, which this system refuses: ${trial.stderr}`,
      );
    }
    const holder = site.spawn(
      "vpc",
      ["unshare", ...inNamespaces(`${SET_UP}\necho ready\nexec sleep infinity`)],
      { PATH },
    );
    await until("the private network", () => holder.log().includes("ready"));
    return new PrivateNetwork(site, Number(holder.process.pid), [dir, tools, PATH].join(delimiter));
  }

  private constructor(site: Site, holder: number, path: string) {
    this.#site = site;
    this.#path = path;
    // As an ordinary user, sshd needs no privilege separation, and lets in every name of its own uid.
    this.#enter = [
      ...["nsenter", `--target=${holder}`, "--user", "--net", "--mount", "--preserve-credentials", "--"],
      ...["unshare", `--map-user=${UID}`, `--map-group=${UID}`, "--"],
    ];
  }

  static address(index: number): string {
    return `198.18.${Math.floor(index / 200)}.${10 + (index % 200)}`;
  }

  async startInstance(address: string, authorizedKey: string): Promise<Instance> {
    const home = this.#site.folder("instance");
    const env = { HOME: home, PATH: this.#path };
    const options = { address, port: 22, authorizedKeys: [authorizedKey], enter: this.#enter, env };
    return { ...(await startSshd(this.#site, options)), home };
  }

  /** Gives the loopback port of a bastion. Each connection goes to an sshd inside, as inetd would pass it. */
  async startBastion(authorizedKey: string): Promise<number> {
    const { command } = await prepareSshd(this.#site, {
      authorizedKeys: [authorizedKey],
      enter: this.#enter,
    });
    const [file = "", ...args] = command;
    const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
      const sshd = spawn(file, [...args, "-i"], { stdio: [socket, socket, "ignore"], detached: true });
      const stop = () => process.kill(-Number(sshd.pid), "SIGKILL");
      this.#site.signal.addEventListener("abort", stop);
      sshd.on("exit", () => this.#site.signal.removeEventListener("abort", stop));
      socket.destroy();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#site.defer(() => server.close());
    return (server.address() as AddressInfo).port;
  }
}
