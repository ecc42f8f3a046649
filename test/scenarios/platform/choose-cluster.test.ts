// A component's choice between two real clusters, under Pulumi's mocks. KUBECONFIG leads to dev.
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { Provider } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import { DependencyProviderResource } from "@pulumi/pulumi/resource.js";
import { beforeAll, beforeEach, expect, test, vi } from "vitest";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { withChosenCluster } from "../../../components/platform/pulumi/cluster/choose-cluster.ts";
import { Component } from "../../../components/platform/pulumi/component.ts";
import { settingsOf } from "../../../components/platform/pulumi/cluster/given-provider.ts";
import * as sdkInternals from "../../../components/platform/pulumi/sdk-internals.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { useSite } from "../../support/site.ts";

const { knownValue } = sdkInternals;
const site = useSite();
let dev, prod;
let made = 0;

beforeAll(async () => {
  [dev, prod] = await Promise.all([borrowCluster(site), borrowCluster(site)]);
  const newResource = ({ name, inputs }) => ({ id: name, state: inputs });
  await pulumi.runtime.setMocks({ newResource, call: () => ({}) }, "project", "stack", true);
});
beforeEach(() => {
  // These mocks stand in for the engine alone, and the clusters are real.
  vi.spyOn(sdkInternals, "isMockMonitor").mockReturnValue(false);
  vi.stubEnv("KUBECONFIG", dev.kubeconfig);
  pulumi.runtime.setAllConfig({});
});

class Connecting extends Component {
  result;
  constructor(args, opts) {
    super("test:index:Connecting", `fleet-${++made}`, {}, opts);
    const result = this.fromClusterArgs("fleet", args, async ({ cluster = {} }, { secret }) => ({
      server: new KubeApi(cluster).server,
      cluster,
      secret,
    }));
    this.result = knownValue(result);
  }
}

const provider = (args) => new Provider(`provider-${++made}`, args);
const connect = (args, opts) => new Connecting(args, opts).result;

test("takes the cluster of a provider that it is given, and keeps the other settings of `cluster`", async () => {
  const providers = [provider({ kubeconfig: prod.kubeconfig, context: "admin" })];
  expect(await connect({ cluster: { requestTimeoutSeconds: 9 } }, { providers })).toEqual({
    server: prod.server,
    cluster: { kubeconfig: prod.kubeconfig, context: "admin", requestTimeoutSeconds: 9 },
    secret: false,
  });
});

test("takes the cluster of a provider that it inherits, also from a secret kubeconfig", async () => {
  const providers = [provider({ kubeconfig: pulumi.secret(readFileSync(prod.kubeconfig, "utf8")) })];
  const parent = new pulumi.ComponentResource("test:index:Parent", "parent", {}, { providers });
  expect(await connect({}, { parent })).toMatchObject({ server: prod.server, secret: false });
});

test("keeps a provider's secret context secret", async () => {
  const providers = [provider({ context: pulumi.secret("admin") })];
  expect(await connect({}, { providers })).toMatchObject({ server: dev.server, secret: true });
});

test("follows a provider with no settings to KUBECONFIG, also where that is a list", async () => {
  vi.stubEnv("KUBECONFIG", [prod.kubeconfig, dev.kubeconfig].join(delimiter));
  expect(await connect({}, { providers: [provider({})] })).toMatchObject({ server: prod.server });
});

test("keeps a login of its own to the provider's cluster", async () => {
  const cluster = { kubeconfig: prod.writeKubeconfig("second", prod.adminToken, prod.server) };
  const providers = [provider({ kubeconfig: prod.kubeconfig })];
  expect(await connect({ cluster }, { providers })).toMatchObject({ cluster });
});

test("goes by `cluster` where the stack's default provider is for another cluster", async () => {
  pulumi.runtime.setAllConfig({ "kubernetes:kubeconfig": prod.kubeconfig });
  expect(await connect({ cluster: { kubeconfig: dev.kubeconfig } })).toMatchObject({ server: dev.server });
});

// A component that fails leaves rejected Outputs behind, so the refusals are asked for directly.
const choose = async (args, given) =>
  withChosenCluster("fleet", args, given && (await knownValue(settingsOf(given))));

test("refuses a `cluster` that leads elsewhere than the provider", async () => {
  await expect(
    choose({ cluster: { context: "admin" } }, provider({ kubeconfig: prod.kubeconfig })),
  ).rejects.toThrow(
    `cluster: it leads to ${dev.server}, but the Kubernetes provider of "fleet" leads to ${prod.server}.`,
  );
});

test.each([
  ["sets `cluster`", () => provider({ cluster: "other" })],
  ["sets `renderYamlToDirectory`", () => provider({ renderYamlToDirectory: "out" })],
  [
    "was made outside this program",
    () => new DependencyProviderResource("urn:pulumi:stack::project::pulumi:providers:kubernetes::eks::1"),
  ],
])("refuses a provider that %s", async (problem, make) => {
  await expect(choose({}, make())).rejects.toThrow(`because it ${problem}`);
});

test("refuses KUBECONFIG's cluster if the stack configures its default provider for another", async () => {
  pulumi.runtime.setAllConfig({ "kubernetes:kubeconfig": prod.kubeconfig });
  await expect(choose({})).rejects.toThrow("with kubernetes:kubeconfig. Set cluster.kubeconfig as well.");
  pulumi.runtime.setAllConfig({ "kubernetes:context": "admin" });
  expect(await choose({})).toEqual({});
});

test("refuses KUBECONFIG's cluster if the stack names a cluster for its default provider", async () => {
  pulumi.runtime.setAllConfig({ "kubernetes:cluster": "prod" });
  await expect(choose({})).rejects.toThrow("chooses prod with kubernetes:cluster");
  const args = { cluster: { context: "admin" } };
  expect(await choose(args)).toEqual(args);
  pulumi.runtime.setAllConfig({});
});
