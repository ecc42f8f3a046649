// Real queries to the network's dnsmasq, and real requests through HAProxy. Small servers stand in for the routers.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { haproxyConfig } from "../../../components/libvirt-cluster/network/haproxy-config.ts";
import { removeNetwork } from "../../../components/libvirt-cluster/network/network-actions.ts";
import cleanup from "../../../components/libvirt-cluster/resources/cleanup-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { DOMAIN, installFiles } from "../../../sandbox/hypervisor/cluster-files.ts";
import { until } from "../../../sandbox/site.ts";
import { needPackages } from "../../../sandbox/system-packages.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { create, newSecrets, newStack } from "../../support/libvirt/cluster-in-process.ts";
import { HAPROXY, onHypervisor, plugIn } from "../../support/libvirt/guest-network.ts";
import { stopDaemon } from "../../support/libvirt/modular-daemons.ts";
import { readFixture, savedState } from "../../support/saved-state.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);
const at = (...offsets) => offsets.map((offset) => `203.0.113.${offset}`);
const [GATEWAY] = at(1);
const APPS = `apps.${DOMAIN}`;
const NEEDED = ["console-openshift-console", "oauth-openshift", "canary-openshift-ingress-canary"];
const ROUTES = [...NEEDED, "shop", "a.b"].map((route) => `${route}.${APPS}`);
const leadingTo = (addresses, names = ROUTES) => names.map(() => ({ a: addresses, aaaa: [] }));
const dnsmasqPid = () => readFileSync(join(lab.hypervisor.poolDir, "../../../run/network/lab.pid"), "utf8");

/** A stack with the installer's files for `options`. Its `up` makes or updates the network, and no VM. */
async function stackOf(options, { masters = 3, workers }, owner = "aaaaaaaaaaaaaaaa") {
  const { project, config, preview } = await newStack(lab, owner);
  const secrets = await newSecrets(lab);
  const publicKey = project.read("cluster/keys/core.pub");
  for (const [path, text] of Object.entries(installFiles({ ...secrets, ...options, masters, publicKey })))
    project.write(`cluster/${path}`, text, 0o600);
  config.masters.count = masters;
  config.workers.count = workers;
  onTestFinished(() =>
    cleanup.delete("", { access: { libvirtUri: config.libvirtUri, cluster: owner }, owners: [] }),
  );
  async function up(changes) {
    const run = await preview(changes);
    expect(run.said).not.toContain("error:");
    await create(network, props.networkProps(run.plan));
    expect((await preview(changes)).plan.network.changes).toEqual([]);
    return run;
  }
  return { project, config, preview, up, pki: secrets.pki };
}

async function guests() {
  const [, bridge] = /Bridge:\s+(\S+)/.exec(await virsh("net-info", "lab"));
  return plugIn(lab, { bridge, addresses: at(9, 10, 11, 12, 20, 21, 22), nameServer: GATEWAY });
}

/** Runs a guest that boots nothing on the network, so that the network is in use. */
async function runGuest(project) {
  const xml = `<domain type="qemu"><name>guest</name><memory>65536</memory><os><type>hvm</type></os>
    <devices><interface type="network"><source network="lab"/></interface></devices></domain>`;
  await virsh("create", "--paused", project.write("guest.xml", xml));
  const stop = () => virsh("destroy", "guest");
  onTestFinished(() => stop().catch(() => undefined));
  return stop;
}

describe.skipIf(noHypervisor)("*.apps", () => {
  beforeAll(() => needPackages("This test", { haproxy: HAPROXY, curl: "/usr/bin/curl" }));

  // In each, the first address that may have a router has none if there are more addresses than routers.
  test.each([
    [
      "unschedulable masters and three workers",
      { computeReplicas: 0 },
      { workers: 3 },
      at(20, 21, 22),
      at(21, 22),
    ],
    [
      "unschedulable masters and one worker for one router",
      { computeReplicas: 1 },
      { workers: 1 },
      at(20),
      at(20),
    ],
    [
      "schedulable masters",
      { computeReplicas: 0, mastersSchedulable: true },
      { workers: 0 },
      at(10, 11, 12),
      at(11, 12),
    ],
    [
      "schedulable masters and workers",
      { computeReplicas: 0, mastersSchedulable: true },
      { workers: 2 },
      at(10, 11, 12, 20, 21),
      at(11, 12),
    ],
    ["one master and workers", { computeReplicas: 0 }, { masters: 1, workers: 2 }, at(10), at(10)],
  ])(
    "reaches the routers of %s, directly and through HAProxy",
    async (_name, options, counts, candidates, routers) => {
      const { project, up, pki } = await stackOf(options, counts);
      const { plan } = await up();
      const guest = await guests();
      const api = at(9, 10, 11, 12).slice(0, 1 + (counts.masters ?? 3));
      await guest.serve(pki, [
        ...routers.flatMap((address) => [80, 443].map((port) => [address, port])),
        ...api.flatMap((address) => [6443, 22623].map((port) => [address, port])),
      ]);
      expect(await guest.resolve(...ROUTES)).toEqual(leadingTo(candidates));
      for (const url of [`https://${ROUTES[0]}`, `http://shop.${APPS}`])
        expect(routers).toEqual(expect.arrayContaining(await guest.request(url)));

      const { said } = await up({ loadBalancer: GATEWAY });
      expect(said).toContain("firewall-cmd --permanent --zone=libvirt --add-port=6443/tcp");
      const file = project.write("haproxy.cfg", haproxyConfig(plan.topology));
      const name = `haproxy-${Date.now()}`;
      onHypervisor(lab, name, [HAPROXY, "-db", "-f", file]);
      const idle = plan.nodes.length - routers.length;
      const down = () =>
        new Set(readFileSync(join(lab.site.dir, `${name}.log`), "utf8").match(/ingress-\S+(?= is DOWN)/g));
      await until("HAProxy to listen", () => guest.request(`https://api.${DOMAIN}:6443`));
      await until("HAProxy to find the routers", () => down().size === 2 * idle);
      expect(await guest.resolve(...ROUTES)).toEqual(leadingTo([GATEWAY]));
      for (const url of [`https://${ROUTES[0]}`, `http://shop.${APPS}`])
        expect(await guest.request(url)).toEqual(routers);
      for (const port of [6443, 22623])
        expect(await guest.request(`https://api-int.${DOMAIN}:${port}`)).toEqual(api.toSorted());
    },
  );

  test("is refused where three unschedulable masters have one worker for two routers", async () => {
    const { preview } = await stackOf({ computeReplicas: 0 }, { workers: 1 });
    expect((await preview()).said).toMatch(/error: libvirtCluster.workers: .* would never complete/);
  });

  test("follows a worker that is added or removed, on a network that keeps running", async () => {
    const { project, config, up } = await stackOf({ computeReplicas: 2 }, { workers: 2 });
    await up();
    await runGuest(project);
    const [guest, started] = [await guests(), dnsmasqPid()];
    for (const workers of [at(20, 21, 22), at(20, 21)]) {
      await up({ workers: { ...config.workers, count: workers.length } });
      expect(await guest.resolve(...ROUTES)).toEqual(leadingTo(workers));
    }
    expect(dnsmasqPid()).toBe(started);
  });

  test("is put right in place on the second release's network, and wholly once no guest runs", async () => {
    const { owner } = savedState("format-2/libvirt-cluster.state.json", "cluster")("memory").outputs.kept;
    const { project, up } = await stackOf({ mastersSchedulable: true }, { workers: 1 }, owner);
    const edited = readFixture("format-2/libvirt-cluster.network.xml").replace(
      "</dnsmasq:options>",
      "<dnsmasq:option value='no-resolv'/>$&",
    );
    await virsh("net-define", project.write("network.xml", edited));
    await virsh("net-start", "lab");
    const stopGuest = await runGuest(project);
    const [guest, started] = [await guests(), dnsmasqPid()];

    const { said } = await up();
    expect(said).toMatch(/warning: \*\.apps\S+ still leads to 203.0.113.20, /);
    const found = await guest.resolve(...ROUTES, `api-int.${DOMAIN}`);
    const nodes = at(10, 11, 12, 20);
    expect(found.map(({ a }) => a)).toEqual([nodes, nodes, nodes, at(20), at(20), at(10, 11, 12, 9)]);
    expect(dnsmasqPid()).toBe(started);

    await stopGuest();
    expect((await up()).said).toContain("restart it while no guest uses it");
    expect(await virsh("net-dumpxml", "lab")).toMatch(/name='master-0\.[^]*no-resolv/);
    expect(await (await guests()).resolve(...ROUTES)).toEqual(leadingTo(nodes));
  });

  test("does not take its network for gone while the network daemon is down, which a bridge does without", async () => {
    const { preview, up } = await stackOf({}, { workers: 1 });
    const { spec, plan } = await up();
    const startDaemon = stopDaemon(lab.site, "net");
    const DOWN = { message: expect.stringContaining("Cannot tell whether the network") };
    await expect(preview()).rejects.toMatchObject(DOWN);
    await expect(removeNetwork(new Virsh(spec.libvirtUri), plan.access.cluster)).rejects.toMatchObject(DOWN);
    await expect(cleanup.delete("", props.cleanupProps(plan))).rejects.toMatchObject(DOWN);

    const host = (n) => ({ hostname: `m${n}`, mac: `52:54:00:00:00:0${n}`, ipAddress: at(n + 10)[0] });
    const hosts = { bootstrap: host(0), masters: { hosts: [1, 2, 3].map(host) }, workers: {} };
    const bridged = await preview({ ...hosts, network: { bridge: "br0" }, dnsServer: "127.83.72.89" });
    await cleanup.delete("", props.cleanupProps(bridged.plan));

    startDaemon();
    expect(await virsh("net-list", "--name")).toContain("lab");
  });
});
