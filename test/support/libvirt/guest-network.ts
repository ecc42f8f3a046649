// A network namespace that is plugged into a libvirt network as a guest is, for real requests without booting one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { until } from "../../../sandbox/site.ts";

export const HAPROXY = "/usr/sbin/haproxy";

/** Runs a program on the hypervisor's networks, until the test ends. */
export function onHypervisor({ site, hypervisor }, name, command) {
  const daemon = site.spawn(name, [...hypervisor.enterNetwork, ...command]);
  onTestFinished(daemon.stop);
  return daemon;
}

/** The namespace has all of `addresses`, in a /24, and `nameServer` as its only DNS. It lasts until the test ends. */
export async function plugIn(lab, { bridge, addresses, nameServer }) {
  const resolvConf = join(lab.site.folder("guests"), "resolv.conf");
  writeFileSync(resolvConf, `nameserver ${nameServer}\n`);
  const hold = 'mount --bind "$0" /etc/resolv.conf && echo ready && exec sleep inf';
  const holder = lab.site.spawn(`guests-${Date.now()}`, [
    "unshare",
    "--net",
    "--mount",
    "sh",
    "-c",
    hold,
    resolvConf,
  ]);
  onTestFinished(holder.stop);
  await until("the guests' namespace", () => holder.log().includes("ready"));
  const { pid } = holder.process;
  const enter = ["nsenter", "--target", String(pid), "--net", "--mount", "--"];
  const run = async (...command) => (await execa(enter[0], [...enter.slice(1), ...command])).stdout;
  const ip = ([file, ...args], lines) =>
    execa(file, [...args, "ip", "-batch", "-"], { input: lines.join("\n") });
  await ip(lab.hypervisor.enterNetwork, [
    `link add guest${pid} type veth peer name eth0 netns ${pid}`,
    `link set guest${pid} master ${bridge} up`,
  ]);
  await ip(enter, [
    ...addresses.map((address) => `address add ${address}/24 dev eth0`),
    "link set eth0 up",
    "link set lo up",
  ]);

  return {
    /** The sorted A records of each name. An AAAA query must not say that the name is unknown, which musl believes. */
    async resolve(...names) {
      const script = `
        const failure = (error) => (error.code === "ENODATA" ? [] : error.code);
        const ask = async (name) => ({
          a: await dns.promises.resolve4(name).then((found) => found.sort(), failure),
          aaaa: await dns.promises.resolve6(name).catch(failure),
        });
        Promise.all(process.argv.slice(1).map(ask)).then((all) => console.log(JSON.stringify(all)));`;
      return JSON.parse(await run(process.execPath, "-e", script, ...names));
    },
    /** The distinct answers to twelve requests, each on a connection of its own. One that fails throws. */
    async request(url) {
      const flags = ["-sSf", "--insecure", "--noproxy", "*", "-H", "Connection: close"];
      const answers = await run("curl", ...flags, "--fail-early", ...Array(12).fill(url));
      return [...new Set(answers.split("\n"))].sort();
    },
    /** Answers on each `[address, port]` with that address, by TLS but on port 80. Gives a daemon to stop. */
    async serve({ serverCert, serverKey }, sockets) {
      const script = `
        const [cert, key, sockets] = process.argv.slice(1);
        const tls = { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
        const listen = ([address, port]) => {
          const server = (port === 80 ? http : https).createServer(tls, (_, reply) => reply.end(address + "\\n"));
          return events.once(server.listen(port, address), "listening");
        };
        Promise.all(JSON.parse(sockets).map(listen)).then(() => console.log("ready"));`;
      const args = [serverCert, serverKey, JSON.stringify(sockets)];
      const servers = lab.site.spawn(`servers-${Date.now()}`, [
        ...enter,
        process.execPath,
        "-e",
        script,
        ...args,
      ]);
      onTestFinished(servers.stop);
      await until("the servers", () => servers.log().includes("ready"));
      return servers;
    },
  };
}
