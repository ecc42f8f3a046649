// A whole installation with emulated guests, on a bridge whose DHCP, DNS and load balancer are the user's. Those
// two are given the files that `up` writes. One master and one worker keep it to three guests.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { ControlPlane } from "../../../sandbox/hypervisor/control-plane.ts";
import { BRIDGE } from "../../../sandbox/hypervisor/hypervisor.ts";
import { prepareCluster } from "../../../sandbox/parts/libvirt-cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { needPackages } from "../../../sandbox/system-packages.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { HAPROXY, onHypervisor } from "../../support/libvirt/guest-network.ts";

const lab = useLab();
const WORK = ".shiftyard/test/cluster";
const host = (hostname, n) => ({ hostname, mac: `52:54:00:00:fa:${n}`, ipAddress: `198.51.100.${n}` });
const HOSTS = [host("bootstrap", 31), host("alpha", 40), host("beta", 50)];

/** dnsmasq's options for the A records of a zone file. */
function recordsOf(zone) {
  return [...zone.matchAll(/^(\S+)\.\s+IN A (\S+)$/gm)].map(([, name, address]) =>
    name.startsWith("*.") ? `--address=/${name.slice(2)}/${address}` : `--host-record=${name},${address}`,
  );
}

test.skipIf(noHypervisor)(
  "one up installs a cluster on a bridge, behind the generated haproxy.cfg and zone",
  { timeout: 30 * 60_000 },
  async () => {
    await needPackages("This test", { haproxy: HAPROXY });
    const { site, hypervisor } = lab;
    const project = new Project(site);
    const controlPlane = await ControlPlane.start(site);
    await controlPlane.serveTo(hypervisor);
    const { jumpHost: _, ...config } = await prepareCluster(hypervisor, project, {
      pki: controlPlane.pki,
      adminToken: controlPlane.cluster.adminToken,
      bootstrapperToken: await controlPlane.bootstrapperToken(),
      masters: 1,
      machineNetwork: "198.51.100.0/24",
    });
    controlPlane.playOperators(1, 1).catch((error) => site.signal.aborted || console.error(error));
    const [bootstrap, master, worker] = HOSTS.map((each) => ({ ...config.bootstrap, ...each }));
    const own = { network: { bridge: BRIDGE.name }, loadBalancer: BRIDGE.gateway, dnsServer: BRIDGE.gateway };
    const vms = { bootstrap, masters: { hosts: [master] }, workers: { hosts: [worker] } };
    await project.configure({ libvirtCluster: { ...config, ...own, ...vms, deleteJoined: true } });
    // As from a machine on that bridge.
    const onBridge = (...command) => project.must(...hypervisor.enterNetwork, ...command);

    const up = onBridge("pulumi", "up", "--yes", "--skip-preview");
    const isWritten = () => existsSync(join(project.dir, WORK, "reverse.zone"));
    await Promise.race([up, until("the files of `up`", isWritten, 600)]);
    onHypervisor(lab, "own-haproxy", [HAPROXY, "-db", "-f", join(project.dir, WORK, "haproxy.cfg")]);
    onHypervisor(lab, "own-dnsmasq", [
      ...[
        "/usr/sbin/dnsmasq",
        "--no-daemon",
        "--conf-file=/dev/null",
        "--no-resolv",
        "--no-hosts",
        "--leasefile-ro",
      ],
      ...["--bind-interfaces", `--interface=${BRIDGE.name}`, "--except-interface=lo", `--local=/${DOMAIN}/`],
      "--dhcp-range=198.51.100.0,static",
      ...HOSTS.map(({ mac, ipAddress }) => `--dhcp-host=${mac},${ipAddress}`),
      ...recordsOf(project.read(`${WORK}/forward.zone`)),
    ]);
    const { output } = await up;
    expect(output).toMatch(/api-int\S+ does not resolve/);
    expect(output).toMatch(
      /mco-bootstrap done[^]*alpha has joined[^]*Bootstrap is complete[^]*beta: approved its client[^]*is installed/,
    );
    expect(output).toContain("Take it out of your load balancer and DNS");
    for (const file of ["haproxy.cfg", "forward.zone", "reverse.zone"])
      expect(project.read(`${WORK}/${file}`)).not.toContain("bootstrap");

    const script = `hostname; getent hosts api-int.${DOMAIN}; getent hosts shop.apps.${DOMAIN}`;
    expect((await onBridge("ssh", "-F", `${WORK}/ssh_config`, "beta", script)).stdout).toMatch(
      /^beta\..*\n198.51.100.1 .*\n198.51.100.1 /,
    );
    await onBridge("pulumi", "preview", "--expect-no-changes");

    await onBridge("pulumi", "destroy", "--yes", "--skip-preview");
    expect([await lab.contents(), readdirSync(hypervisor.poolDir)]).toEqual([[], []]);
  },
);
