import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { changedKeys } from "../../../components/bootstrap-vm/plan/desired-vm.ts";
import { resolveConfig } from "../../../components/bootstrap-vm/config/resolve.ts";
import { MINIMAL, sampleVm } from "../../support/libvirt/bootstrap-samples.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("defaults to the installer's minimum, on KVM with the host's CPU", () => {
  expect(sampleVm()).toMatchObject({
    hardware: { domainType: "kvm", cpuMode: "host-passthrough", vcpus: 4, memoryMiB: 16384 },
    build: {
      diskGiB: 100,
      pool: "default",
      network: { name: "default" },
      mac: expect.stringMatching(/^52:54:00(:\w\w){3}$/),
    },
  });
});

test.each([
  [{ libvirtUri: undefined }, "bootstrapVm.libvirtUri: is required"],
  [{ libvirtUri: "hypervisor.example.com" }, "is not a URI of libvirt's QEMU driver"],
  [{ image: {} }, "bootstrapVm.image: set exactly one of stream, url, file and networkBoot"],
  [{ image: { url: "https://example.com/a" } }, "url needs sha256"],
  [{ image: { url: "/images/a.qcow2" } }, "For a path, use image.file"],
  [{ ignitionFile: undefined }, "bootstrapVm.ignitionFile: is required"],
  [{ network: { bridge: "br0", name: "default" } }, "set exactly one of bridge and name"],
  [{ ipAddress: undefined }, "bootstrapVm.ipAddress: is required, unless hostname"],
  [{ ipAddress: "192.0.2.31/24" }, "is not an IP address"],
  [{ netmask: "255.0.255.0" }, '"255.0.255.0" is not a mask or a prefix length'],
  [{ netmask: 33 }, "33 is not a mask"],
  [{ gateway: "192.0.2.1" }, "netmask: is required with gateway or dns"],
  [{ netmask: 24, gateway: "198.51.100.1" }, "is not in the subnet of 192.0.2.31/24"],
  [{ mac: "53:54:00:00:00:01" }, "is not a unicast MAC address"],
  [{ hostname: "a\nb" }, "is not a host name"],
  [{ timeZone: "../../etc/shadow" }, "is not a time zone"],
  [{ timeZone: "Europe/TALLINN" }, "is not a time zone"],
  [{ architecture: "s390x" }, '"s390x" is not allowed. Use x86_64, aarch64'],
  [{ jumpHost: { host: "root@example.com" } }, "The user and port have keys of their own"],
  [{ readiness: { stage: "mco-bootstrap.done" } }, "with no path and no .done"],
  [{ readiness: { stage: "a; reboot" } }, "is not a stage"],
  [{ memoryGb: 8 }, "Did you mean memoryGiB?"],
])("refuses %j", (config, message) => {
  expect(() => resolveConfig({ ...MINIMAL, ...config })).toThrow(message);
});

test("never quotes a login in a URL", () => {
  const image = { url: "https://me:hunter2@example.com/a", sha256: "a".repeat(64) };
  expect(() => resolveConfig({ ...MINIMAL, image })).toThrow(
    /^bootstrapVm.image: url may not hold a login[^2]*$/,
  );
});

test("builds the same VM from another spelling of the same values", () => {
  const a = sampleVm({
    mac: "52:54:00:00:FA:31",
    netmask: "255.255.255.0",
    dns: "192.0.2.1",
    diskGiB: "100",
  });
  const b = sampleVm({ mac: "52:54:00:00:fa:31", netmask: 24, dns: ["192.0.2.1"] });
  expect(changedKeys(a.build, b.build)).toEqual([]);
});

test.each([
  [{ diskGiB: 120 }, {}, ["diskGiB"]],
  [{ generation: 2 }, {}, ["generation"]],
  [{ network: { bridge: "br0" }, netmask: 24 }, {}, ["network", "netmask"]],
  [{}, { image: "c".repeat(64), ignition: "d".repeat(64) }, ["image", "ignitionFile"]],
  [{ memoryGiB: 8, vcpus: 2, identityFile: "key", libvirtUri: "qemu+ssh://host/system" }, {}, []],
])("after %j %j, rebuilds for %j", (config, resolved, keys) => {
  expect(changedKeys(sampleVm().build, sampleVm(config, resolved).build)).toEqual(keys);
});

describe("ansibleVars", () => {
  const VARS = `
zone: lab.example.com
net: 192.0.2
password: "{{ lookup('env', 'PASSWORD') }}"
vm_svc_add_interface: yes
vms:
  global: { netmask: 255.255.255.0, dns: "{{ net }}.21", gw: "{{ net }}.1", tz: Europe/Tallinn, mem_gb: 6, ncpus: 4 }
  bootstrap:
    hostname: bootstrap.{{ zone }}
    mac: 52:54:00:00:10:31
    ipaddr: "{{ net }}.31"
    mem_gb: 8
`;
  const specFrom = (yaml, config = {}) => {
    const ansibleVars = join(site.folder("vars"), "all.yml");
    writeFileSync(ansibleVars, yaml);
    return resolveConfig({ ...MINIMAL, ipAddress: undefined, ansibleVars, ...config });
  };

  test("takes vms.bootstrap over vms.global, on the playbook's bridge", () => {
    expect(specFrom(VARS)).toMatchObject({
      hostname: "bootstrap.lab.example.com",
      mac: "52:54:00:00:10:31",
      ipAddress: "192.0.2.31",
      prefixLength: 24,
      gateway: "192.0.2.1",
      dns: ["192.0.2.21"],
      timeZone: "Europe/Tallinn",
      memoryGiB: 8,
      vcpus: 4,
      network: { bridge: "privbr0" },
      behindVpn: true,
    });
  });

  test("takes the libvirt network when vm_use_bridge is no", () => {
    expect(specFrom(`${VARS}vm_use_bridge: no\nvm_network_name: lab`).network).toEqual({ name: "lab" });
  });

  test("names other Jinja in a needed value, unless the stack sets that key itself", () => {
    const yaml = VARS.replace("mem_gb: 8", 'mem_gb: "{{ 4 * 2 }}"');
    expect(() => specFrom(yaml)).toThrow('vms.bootstrap.mem_gb uses the Jinja "{{ 4 * 2 }}"');
    expect(specFrom(yaml, { memoryGiB: 16 }).memoryGiB).toBe(16);
  });

  test("says that a bad value came from the variables", () => {
    expect(() => specFrom(VARS.replace(":10:31", ""))).toThrow(
      'bootstrapVm.ansibleVars.mac: "52:54:00:00" is not',
    );
    expect(() => specFrom("zone: a")).toThrow("has no vms.bootstrap");
  });
});
