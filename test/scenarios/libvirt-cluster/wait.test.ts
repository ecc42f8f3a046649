// The real API server and signer, reached by address and through a real sshd. No guest runs.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { REQUESTS } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { NODES, withClusterApi } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { askCluster } from "../../../components/libvirt-cluster/api/read-cluster.ts";
import { waitForGoal } from "../../../components/libvirt-cluster/api/wait.ts";
import { ShiftyardError } from "../../../components/platform/errors.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { DOMAIN, installFiles } from "../../../sandbox/hypervisor/cluster-files.ts";
import { ControlPlane } from "../../../sandbox/hypervisor/control-plane.ts";
import { generateKey, startSshd } from "../../../sandbox/sshd.ts";
import { kubeletRequest } from "../../support/libvirt/certificate-requests.ts";
import { startPlainServer } from "../../support/login-servers.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let controlPlane, access;

beforeAll(async () => {
  controlPlane = await ControlPlane.start(site);
  const { pki, cluster } = controlPlane;
  const kubeconfigFile = join(site.dir, "kubeconfig");
  const kubeconfig = installFiles({ pki, adminToken: cluster.adminToken })["auth/kubeconfig"];
  writeFileSync(kubeconfigFile, kubeconfig.replace(":6443", `:${new URL(cluster.server).port}`));
  // Nothing listens at the first address, as when the bootstrap VM is gone.
  access = {
    kubeconfigFile,
    addresses: ["127.0.0.2", "127.0.0.1"],
    knownHostsFile: join(site.dir, "known_hosts"),
  };
});

const expected = (label) => ({
  label,
  hostname: `${label}.${DOMAIN}`,
  address: "192.0.2.20",
  builtAt: Date.now(),
  startedAt: Date.now(),
});
const wait = (goal, options = {}, changes = {}) =>
  withClusterApi({ ...access, ...changes }, (api) =>
    waitForGoal(api, {
      goal,
      timeoutSeconds: 0,
      nodes: [],
      report() {},
      async onJoined() {},
      shellOf() {},
      ...options,
    }),
  );

test("approves a host's request, and at the deadline names a stranger's and what each node waits for", async () => {
  const { cluster } = controlPlane;
  const nodes = [expected("a"), expected("b")];
  const kubeconfig = cluster.writeKubeconfig("bootstrapper", await controlPlane.bootstrapperToken());
  for (const name of ["a", "stranger"])
    await new KubeApi({ kubeconfig }).create(REQUESTS, kubeletRequest(name, `${name}.${DOMAIN}`));
  await expect(wait("nodes", { nodes })).rejects.toThrow(
    /\n {2}b has not asked to join\nThe certificate request stranger is left pending: .* not a host of this stack\.\n.*nodesTimeoutSeconds/,
  );
  const conditions = async (name) => (await cluster.api.get(REQUESTS, { name })).status.conditions;
  expect([await conditions("a"), await conditions("stranger")]).toMatchObject([
    [{ type: "Approved" }],
    undefined,
  ]);
});

test("tells an API that is silent from one that cannot be asked, and says how to go on if it stays so", async () => {
  const dead = { addresses: ["127.0.0.2"] };
  expect((await askCluster({ ...access, ...dead })).isSilent).toBe(true);
  expect((await askCluster({ ...access, kubeconfigFile: join(site.dir, "gone") })).isSilent).toBe(false);
  await expect(wait("nodes", {}, dead)).rejects.toThrow(
    /does not answer[^]*set libvirtCluster.running: false/,
  );
});

test("takes no report from before the API's silence for a sign that a node is back", async () => {
  const daysAgo = (days) => Date.now() - days * 86_400_000;
  const node = { ...expected("booting"), builtAt: daysAgo(40), startedAt: daysAgo(40) };
  const ready = { type: "Ready", status: "True", lastHeartbeatTime: new Date(daysAgo(35)).toISOString() };
  const stale = { metadata: { name: node.hostname }, status: { conditions: [ready] } };
  await controlPlane.cluster.api.create(NODES, stale);
  const nodes = [{ ...node, joined: true }];
  const shellOf = () => () => Promise.reject(new ShiftyardError("no answer"));
  await expect(wait("nodes", { nodes, shellOf, unheard: ["booting"] })).rejects.toThrow(
    "booting has not reported since",
  );
});

test("reaches the API through a jump host, and says what ssh said when it cannot", async () => {
  const identityFile = join(site.dir, "key");
  const { host, port, user } = await startSshd(site, { authorizedKeys: [await generateKey(identityFile)] });
  await controlPlane.completeInstallation();
  const lines = [];
  await wait(
    "install",
    { timeoutSeconds: 120, report: (line) => lines.push(line) },
    { jump: { host, port, user, identityFile } },
  );
  expect(lines.at(-1)).toMatch(/^The cluster is installed/);
  await generateKey(`${identityFile}-other`);
  await expect(
    wait("install", {}, { jump: { host, port, user, identityFile: `${identityFile}-other` } }),
  ).rejects.toThrow("Permission denied");
});

test("reaches the nodes directly, whatever HTTPS_PROXY says", async ({ onTestFinished }) => {
  const proxy = await startPlainServer(site);
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("HTTPS_PROXY", proxy.address);
  vi.stubEnv("NO_PROXY", "example.com");
  // Linux connects to loopback for this address, but a proxy's rules do not take it for loopback.
  const nodes = withClusterApi({ ...access, addresses: ["0.0.0.0"] }, (api) => api.list(NODES));
  await expect(nodes).resolves.toBeInstanceOf(Array);
});

test("verifies the server under the cluster's name", async () => {
  const kubeconfigFile = join(site.dir, "other");
  writeFileSync(
    kubeconfigFile,
    readFileSync(access.kubeconfigFile, "utf8").replace(DOMAIN, "other.example.com"),
  );
  await expect(wait("bootstrap", {}, { kubeconfigFile })).rejects.toThrow(
    /does not answer .*127.0.0.1: .*certificate/,
  );
});
