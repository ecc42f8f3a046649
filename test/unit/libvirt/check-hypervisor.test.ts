import { expect, test } from "vitest";
import { checkHypervisor } from "../../../components/libvirt/check-hypervisor.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";

const GIB = 2 ** 30;
const MAC = "52:54:00:00:fa:31";
const POOL = { type: "dir", path: "/var/lib/libvirt/images", active: true, freeBytes: 500 * GIB };
const NETWORK = {
  active: true,
  persistent: true,
  subnets: [{ address: "192.0.2.1", prefixLength: 24, hasDhcp: true }],
  reservations: [],
  leases: [],
};
const HEALTHY = {
  host: { architecture: "x86_64", guests: { x86_64: ["qemu", "kvm"] } },
  version: "10.0.0",
  pool: POOL,
  poolNames: ["default"],
  network: NETWORK,
  networkNames: ["default"],
  interfaces: ["br0"],
  otherDomains: [],
};

const said = (findings) => findings.map(({ level, message }) => `${level}: ${message}`);
const check = (hypervisor, config = {}, resolved = {}) =>
  said(
    checkHypervisor(
      sampleVm({ mac: MAC, ...config }, resolved),
      { ...HEALTHY, ...hypervisor },
      "bootstrapVm",
    ),
  );
const network = (changes) => ({ network: { ...NETWORK, ...changes } });
const elsewhere = { mac: MAC, ip: "192.0.2.9" };

test.each([
  ["a healthy hypervisor", {}, {}],
  ["the same reservation, made by hand", network({ reservations: [{ mac: MAC, ip: "192.0.2.31" }] }), {}],
  [
    "its own old reservation",
    { ...network({ reservations: [elsewhere] }), ownReservation: { ...elsewhere, network: "default" } },
    {},
  ],
  ["a network that has no DHCP of its own", network({ subnets: [] }), {}],
  ["a static address outside the network's subnet", {}, { ipAddress: "198.51.100.31", netmask: 24 }],
  [
    "an unlisted bridge that another domain uses",
    { otherDomains: [{ name: "a", macs: [], bridges: ["br1"] }] },
    { network: { bridge: "br1" } },
  ],
])("passes %s", (_name, hypervisor, config) => {
  expect(check(hypervisor, config)).toEqual([]);
});

test.each([
  [{ host: { guests: { x86_64: ["qemu"] } } }, {}, /^error: bootstrapVm.domainType: .* no kvm/],
  [{ host: { guests: { aarch64: ["kvm"] } } }, {}, /^error: .* cannot run x86_64, only: aarch64/],
  [{ version: "6.0.0" }, {}, /^error: .* libvirt 6.0.0.* Use 6.5 or later/],
  [{ version: "7.0.0" }, { domainType: "qemu" }, /^error: bootstrapVm.cpuMode: .* maximum needs 7.1/],
  [{ pool: { ...POOL, type: "rbd", path: "" } }, {}, /^error: bootstrapVm.pool: default is of type rbd/],
  [{ pool: { ...POOL, active: false } }, {}, /^error: .* `virsh pool-start default`/],
  [network({ active: false }), {}, /^error: .* `virsh net-start default`/],
  [
    network({ reservations: [elsewhere] }),
    {},
    /^error: .* clashes with the DHCP entry "52:54:00:00:fa:31 192.0.2.9"/,
  ],
  [network({ leases: [{ mac: "52:54:00:00:00:01", ip: "192.0.2.31" }] }), {}, /^error: .* still leased to/],
  [{}, { ipAddress: "192.0.2.1" }, /^error: .* the hypervisor's own address/],
  [{}, { ipAddress: "198.51.100.31" }, /^error: .* cannot be reserved .* set netmask/],
  [{ version: undefined }, {}, /^note: .* does not report its version/],
  [{ otherDomains: undefined }, {}, /^note: .* the name and the MAC were not checked/],
  [{ interfaces: undefined }, { network: { bridge: "br0" } }, /^note: .* br0 was not checked/],
])("on %j with %j, says %s", (hypervisor, config, message) => {
  expect(check(hypervisor, config)).toEqual([expect.stringMatching(message)]);
});

test.each(["s390x", "ppc64le"])("refuses a hypervisor that is %s", (architecture) => {
  const host = { architecture, guests: { [architecture]: ["kvm"] } };
  expect(check({ host }, {}, { architecture })).toEqual([
    expect.stringMatching(/^error: .* Use an x86_64 or aarch64/),
  ]);
});
