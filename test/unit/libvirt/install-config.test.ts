import { expect, test } from "vitest";
import { stringify } from "yaml";
import { parseIgnition } from "../../../components/libvirt/ignition/file.ts";
import { checkInstallConfig } from "../../../components/libvirt/ignition/install-config.ts";
import { bootstrapIgnition } from "../../../sandbox/hypervisor/installer.ts";

const NETWORKING = {
  clusterNetwork: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }, { cidr: "fd01::/48" }],
  serviceNetwork: ["172.30.0.0/16"],
  machineNetwork: [{ cidr: "10.0.0.0/16" }],
};

function said(range, changes = {}) {
  const config = { controlPlane: { architecture: "amd64" }, networking: NETWORKING, ...changes };
  const files = {
    "/opt/openshift/manifests/cluster-config.yaml": stringify({
      data: { "install-config": stringify(config) },
    }),
  };
  const file = parseIgnition(bootstrapIgnition("", files), "bootstrap.ign");
  const machines = { architecture: "x86_64", ranges: [{ place: "subnet", range }] };
  return checkInstallConfig(file, machines).map(({ level, message }) => `${level}: ${message}`);
}

test.each([
  ["10.0.0.0/16", {}],
  ["10.0.5.0/24", {}],
  ["10.0.255.254", {}],
  ["192.168.1.0/24", { networking: { machineNetwork: [{ cidr: "nonsense" }] } }],
  ["192.168.1.0/24", { networking: null, controlPlane: null }],
])("passes %s with %j", (range, changes) => {
  expect(said(range, changes)).toEqual([]);
});

test.each([
  ["10.128.0.0/24", {}, /^error: subnet: 10.128.0.0\/24 overlaps 10.128.0.0\/14, .* gives to pods/],
  ["172.16.0.0/12", {}, /^error: .* overlaps 172.30.0.0\/16, .* gives to services/],
  ["fd01::31", {}, /^error: .* overlaps fd01::\/48/],
  ["192.0.2.128/25", {}, /^error: .* is for documentation, like all of 192.0.2.0\/24/],
  ["2001:db8::31", {}, /^error: .* is for documentation/],
  [
    "10.0.0.5",
    { networking: { machineNetwork: [{ cidr: "192.0.2.0/24" }] } },
    /^error: .* OpenShift refuses/,
  ],
  [
    "10.0.0.5",
    { controlPlane: { architecture: "arm64" } },
    /^error: .* is for arm64, and the guests are x86_64/,
  ],
  [
    "192.168.1.0/24",
    {},
    /^warning: subnet: 192.168.1.0\/24 is outside networking.machineNetwork .*10.0.0.0\/16/,
  ],
  ["10.0.0.0/15", {}, /^warning: .* is outside/],
])("of %s with %j, says %s", (range, changes, message) => {
  expect(said(range, changes)).toEqual([expect.stringMatching(message)]);
});
