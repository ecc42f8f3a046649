import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { networkXml } from "../../../components/libvirt-cluster/network/network-xml.ts";
import { routersIn } from "../../../components/libvirt-cluster/network/routers.ts";
import { checkFiles } from "../../../components/libvirt-cluster/plan/check-files.ts";
import { checkFirewall, checkWildcard } from "../../../components/libvirt-cluster/plan/check-network.ts";
import { readInstallFiles, readRouterNodes } from "../../../components/libvirt-cluster/plan/install-files.ts";
import { makePlan } from "../../../components/libvirt-cluster/plan/plan.ts";
import memory from "../../../components/libvirt-cluster/resources/memory-provider.ts";
import { parseIgnition } from "../../../components/libvirt/ignition/file.ts";
import { installFiles, makePki, manifests } from "../../../sandbox/hypervisor/cluster-files.ts";
import { bootstrapIgnition } from "../../../sandbox/hypervisor/installer.ts";
import { wrapped } from "../../support/libvirt/bootstrap-samples.ts";
import { MINIMAL } from "../../support/libvirt/cluster-samples.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const IDENTITY = { owner: "0123456789abcdef", defaultName: "lab", libvirtUri: "test:///default" };
const said = (findings) => findings.map(({ level, message }) => `${level}: ${message}`);
let pki, otherPki;

beforeAll(async () => {
  pki = await makePki(site.folder("pki"));
  otherPki = await makePki(site.folder("pki"));
});

const filesOf = (options) =>
  installFiles({ pki, publicKey: "ssh-ed25519 AAAAC3Nz", adminToken: "a", ...options });

/** The plan of a new installation from these files. */
async function planned(texts, config = {}, identity = IDENTITY) {
  const installDir = site.folder("install");
  mkdirSync(join(installDir, "auth"));
  for (const [path, text] of Object.entries(texts))
    writeFileSync(join(installDir, path), text, { mode: 0o600 });
  const spec = resolveConfig({ ...MINIMAL, installDir, network: { create: "203.0.113.0/24" }, ...config });
  const current = {
    now: Date.now(),
    identity,
    architecture: "x86_64",
    members: [],
    volumes: [],
    files: await readInstallFiles(installDir),
    image: { sha256: "a".repeat(64) },
    cluster: {},
  };
  return { spec, current, plan: makePlan(spec, current) };
}

const controller = (spec, name = "default") => ({
  "/opt/openshift/openshift/ingress.yaml": JSON.stringify({
    kind: "IngressController",
    metadata: { name },
    spec,
  }),
});

test.each([
  [{ computeReplicas: 0 }, {}, "workers", 2],
  [{ computeReplicas: 1 }, {}, "workers", 1],
  [{ computeReplicas: 0, mastersSchedulable: true }, {}, "all", 2],
  [{ masters: 1, computeReplicas: 2, mastersSchedulable: true }, {}, "masters", 1],
  [{ computeReplicas: 2 }, controller({ replicas: 3 }), "workers", 3],
  [{ computeReplicas: 2 }, controller({ nodePlacement: { tolerations: [] } }), "all", 2],
  [{ computeReplicas: 2 }, controller({ replicas: 3 }, "shard"), "workers", 2],
])("with %j and %j, the routers run on %s, %i of them", (options, more, nodes, replicas) => {
  const file = parseIgnition(bootstrapIgnition("", { ...manifests(options), ...more }), "bootstrap.ign");
  expect(routersIn(file)).toEqual({ nodes, replicas });
});

test("two routers and one worker are refused with what works, unless the installation has begun", async () => {
  const { spec, current, plan } = await planned(filesOf({ computeReplicas: 0 }), { workers: { count: 1 } });
  expect(said(await checkFiles(spec, current, plan))).toEqual([
    expect.stringMatching(
      /^error: .* never complete. Use 2 workers. .* compute\[0\].replicas: 1 .* mastersSchedulable/,
    ),
  ]);
  const begun = { ...plan, bootstrap: { ...plan.bootstrap, action: "keep" } };
  expect(await checkFiles(spec, current, begun)).toMatchObject([{ level: "warning" }]);
});

test.each([
  [{ computeReplicas: 0 }, { workers: { count: 2 } }],
  [{ computeReplicas: 1 }, { workers: { count: 1 } }],
  [{ computeReplicas: 0, mastersSchedulable: true }, { workers: { count: 1 } }],
  [
    { masters: 1, computeReplicas: 0 },
    { masters: { count: 1 }, workers: { count: 1 } },
  ],
])("the files of %j suit %j", async (options, config) => {
  const { spec, current, plan } = await planned(filesOf(options), config);
  expect(await checkFiles(spec, current, plan)).toEqual([]);
});

test("a subnet that cannot work stops a new installation, and not a new worker of one that runs", async () => {
  const config = { network: { create: "192.0.2.0/24" }, workers: { count: 1 } };
  const { spec, current, plan } = await planned(filesOf(), config);
  expect(said(await checkFiles(spec, current, plan))).toEqual([
    expect.stringMatching(/^error: libvirtCluster.network.create: 192.0.2.0\/24 is for documentation/),
  ]);
  const nodes = plan.nodes.map((vm) => (vm.host.role === "master" ? { ...vm, joinState: "joined" } : vm));
  expect(await checkFiles(spec, current, { ...plan, nodes })).toEqual([]);
});

test("wrapped files are checked like plain ones", async () => {
  const texts = { ...filesOf(), "bootstrap.ign": filesOf({ pki: otherPki, masters: 5 })["bootstrap.ign"] };
  for (const role of ["bootstrap", "master", "worker"]) texts[`${role}.ign`] = wrapped(texts[`${role}.ign`]);
  const { spec, current, plan } = await planned(texts, { workers: { count: 1 } });
  expect(said(await checkFiles(spec, current, plan))).toEqual([
    expect.stringMatching(/^error: .*bootstrap.ign .* not of the same installation/),
    expect.stringMatching(/^error: .* had controlPlane.replicas: 5/),
  ]);
});

test("the stack remembers where the routers run when bootstrap.ign is gone, or is another installation's", async () => {
  const { "bootstrap.ign": _, ...rest } = filesOf();
  const another = { ...rest, "bootstrap.ign": filesOf({ pki: otherPki, masters: 1 })["bootstrap.ign"] };
  let inputs = {};
  for (const texts of [filesOf(), rest, another]) {
    const routers = await readRouterNodes((await planned(texts)).spec.installDir);
    ({ inputs } = await memory.check(inputs, { offered: { ...IDENTITY, rootCas: [], routers } }));
    const { plan } = await planned(texts, {}, inputs.kept);
    expect(plan.topology.routers).toBe("workers");
  }
  expect((await planned(another)).plan.topology.routers).toBeUndefined();
});

test.each([
  [{ workers: { count: 2 } }, 0],
  [{ workers: { count: 3 } }, 1],
  [{ workers: { count: 3 }, loadBalancer: "203.0.113.1" }, 0],
])("with %j, says %i times that *.apps leads to more nodes than have a router", async (config, times) => {
  const { current, plan } = await planned(filesOf({ computeReplicas: 0 }), config);
  expect(checkWildcard(current, plan)).toHaveLength(times);
});

test.each([
  ["203.0.113.1", 1],
  ["198.51.100.7", 1],
  ["203.0.113.2", 0],
  [undefined, 0],
])("with the load balancer at %s, names firewalld's ports %i times", (loadBalancer, times) => {
  const spec = { loadBalancer, libvirtUri: "qemu+ssh://root@198.51.100.7/system" };
  const command =
    "--zone=libvirt --add-port=6443/tcp --add-port=22623/tcp --add-port=80/tcp --add-port=443/tcp";
  expect(said(checkFirewall(spec, { subnets: [{ address: "203.0.113.1" }] }))).toEqual(
    Array(times).fill(expect.stringContaining(command)),
  );
});

test("the network's auth-server names an interface, without which the dnsmasq of RHEL 8 does not start", () => {
  const settings = { name: "lab", subnet: "192.168.126.1/24", domain: "ocp.example.com", hosts: [] };
  expect(networkXml("0123456789abcdef", settings, {})).toMatch(/auth-server=apps\.ocp\.example\.com,\w/);
});
