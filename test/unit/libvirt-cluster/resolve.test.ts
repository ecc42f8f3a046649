import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { MINIMAL } from "../../support/libvirt/cluster-samples.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const rows = ({ hosts }) =>
  hosts.map((host) => `${host.label} ${host.ipAddress} ${host.vcpus} ${host.memoryGiB}`);

test("turns counts into hosts with fixed addresses and OpenShift's minimum sizes", () => {
  expect(rows(resolveConfig({ ...MINIMAL, workers: { count: 2 } }))).toEqual([
    "bootstrap 192.0.2.9 4 16",
    "master-0 192.0.2.10 4 16",
    "master-1 192.0.2.11 4 16",
    "master-2 192.0.2.12 4 16",
    "worker-0 192.0.2.20 2 8",
    "worker-1 192.0.2.21 2 8",
  ]);
});

test("lets a host's own sizes win over its group's", () => {
  const workers = { vcpus: 8, memoryGiB: 32, hosts: [{ hostname: "GPU.example.com", memoryGiB: 64 }] };
  expect(rows(resolveConfig({ ...MINIMAL, workers })).at(-1)).toBe("gpu 192.0.2.20 8 64");
});

test.each([
  [{ network: undefined }, "libvirtCluster.network: is required"],
  [{ network: { create: "192.0.2.0/30" } }, "is too small"],
  [{ network: { bridge: "br0" } }, "masters: on a network of your own, each VM needs its ipAddress and mac"],
  [
    { network: { create: "192.0.2.0/28" }, workers: { count: 1 } },
    "worker-0 would have the address 192.0.2.20",
  ],
  [{ masters: { count: 1 } }, "is a single-node installation"],
  [{ masters: { count: 2 } }, "2 masters are not a control plane"],
  [{ workers: { count: 1, hosts: [] } }, "set count or hosts, not both"],
  [{ workers: { hosts: [{ hostname: "master-0" }] } }, "the host name master-0 is also that of master-0"],
  [
    { workers: { hosts: [{ hostname: "a", ipAddress: "192.0.2.10" }] } },
    "192.0.2.10 is also that of master-0",
  ],
  [{ workers: { hosts: [{ hostname: "api" }] } }, "api is a name of the cluster itself"],
  [{ loadBalancer: "192.0.2.9" }, "is the address of bootstrap"],
  [{ image: { url: "https://example.com/a.qcow2" } }, "url needs sha256"],
])("refuses %j", (config, message) => {
  expect(() => resolveConfig({ ...MINIMAL, ...config })).toThrow(message);
});

test("reads vms.master and vms.workerN from the playbooks' variables, under what the stack sets", () => {
  const ansibleVars = join(site.dir, "all.yml");
  const vm = (name, n, more = "") =>
    `  ${name}: { hostname: ${name}.example.com, mac: "52:54:00:00:fa:${n}", ipaddr: "{{ net }}.${n}"${more} }`;
  const vms = [
    vm("services", 21),
    vm("bootstrap", 31),
    vm("master", 40, ", mem_gb: 8"),
    vm("worker1", 41),
    vm("worker2", 42),
  ];
  const global = '  global: { dns: "{{ net }}.21", tz: Europe/Tallinn, mem_gb: 6, ncpus: 4 }';
  writeFileSync(ansibleVars, ["net: 192.0.2", "vms:", global, ...vms].join("\n"));
  const spec = resolveConfig({ ...MINIMAL, network: undefined, ansibleVars, workers: { vcpus: 12 } });
  expect(rows(spec)).toEqual([
    "bootstrap 192.0.2.31 4 6",
    "master 192.0.2.40 4 8",
    "worker1 192.0.2.41 12 6",
    "worker2 192.0.2.42 12 6",
  ]);
  expect(spec).toMatchObject({
    network: { bridge: "privbr0" },
    loadBalancer: "192.0.2.21",
    dnsServer: "192.0.2.21",
  });
});
