import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeEach, expect, test } from "vitest";
import { haproxyConfig } from "../../../components/libvirt-cluster/network/haproxy-config.ts";
import { forwardZone, reverseZone } from "../../../components/libvirt-cluster/network/zone-files.ts";
import { Unavailable } from "../../../sandbox/site.ts";
import { needPackages } from "../../../sandbox/system-packages.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const [HAPROXY, CHECKZONE] = ["/usr/sbin/haproxy", "/usr/bin/named-checkzone"];
const domain = "ocp.example.com";
const machine = (role, n) => ({ role, hostname: `${role}-${n}.${domain}`, address: `192.0.2.${n}` });
const COMPACT = [
  machine("bootstrap", 9),
  machine("master", 10),
  machine("master", 11),
  machine("master", 12),
];
const machines = [...COMPACT, machine("worker", 20)];

beforeEach(({ skip }) =>
  needPackages("This test", { haproxy: HAPROXY, "bind9-utils": CHECKZONE }).catch((error) => {
    if (!(error instanceof Unavailable)) throw error;
    skip(error.message);
  }),
);

function saved(text) {
  const file = join(site.folder("file"), "file");
  writeFileSync(file, text);
  return file;
}

/** The zone's records as BIND reads them. */
async function loaded(origin, text) {
  const { stdout } = await execa(CHECKZONE, [
    "-q",
    "-i",
    "local",
    "-k",
    "fail",
    "-o",
    "-",
    origin,
    saved(text),
  ]);
  return stdout.replace(/\s+60 IN /g, " ").replace(/[ \t]+/g, " ");
}

test("HAProxy accepts the config, whose ingress leads to every node", async () => {
  const config = haproxyConfig({ domain, machines, routers: "workers" });
  expect((await execa(HAPROXY, ["-c", "-f", saved(config)], { all: true })).all).not.toMatch(/warning/i);
  const backends = (port) =>
    [...config.matchAll(new RegExp(`\\.(\\d+):${port} check`, "g"))].map(([, n]) => Number(n));
  expect([6443, 22623, 80, 443].map(backends)).toEqual([
    [9, 10, 11, 12],
    [9, 10, 11, 12],
    [10, 11, 12, 20],
    [10, 11, 12, 20],
  ]);
});

test("BIND accepts the zones, whose names lead to the nodes or to the load balancer", async () => {
  const direct = await loaded(domain, forwardZone({ domain, machines, routers: "workers" }));
  expect(direct.match(/^api-int\./gm)).toHaveLength(4);
  expect(direct.match(/^.*apps.*/gm)).toEqual([`*.apps.${domain}. A 192.0.2.20`]);
  const balanced = await loaded(domain, forwardZone({ domain, machines, loadBalancer: "192.0.2.2" }));
  expect(balanced.match(/^\S+(?= A 192.0.2.2$)/gm)).toEqual(
    ["api", "api-int", "*.apps"].map((name) => `${name}.${domain}.`),
  );
  expect(await loaded("2.0.192.in-addr.arpa", reverseZone({ domain, machines }))).toContain(
    `10.2.0.192.in-addr.arpa. PTR master-10.${domain}.`,
  );
});
