import { beforeAll, expect, test } from "vitest";
import { openCrd } from "../../../sandbox/crd.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import {
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { specOf } from "../../support/template-propagation/merging.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, proxy;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site));
  proxy = await FaultProxy.start(site, cluster);
});

const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const object = (kind, namespace, name, rest = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { namespace, name },
  ...rest,
});
const service = (namespace, name, selector) =>
  object("Service", namespace, name, { spec: { selector, clusterIP: "None" } });
const podLabels = (vm) => vm.spec.template.metadata.labels;
const keysIn = (secretName) => [
  { sshPublicKey: { source: { secret: { secretName } }, propagationMethod: { noCloud: {} } } },
];

/** A VM and its Service from a Template that then moves to Secrets and another label. */
async function shop(namespace) {
  const scenario = await Scenario.create(cluster, namespace);
  const release = (file) => ({
    ...sharedDocuments(`cases/sibling-objects/${file}.yaml`)[0],
    metadata: { namespace, name: "shop" },
  });
  await cluster.apply((scenario.template = release("before")), service(namespace, "web", { app: "web" }));
  await scenario.add(["web"]);
  await scenario.up();
  await cluster.apply(release("after"));
  return scenario;
}

async function expectOnlyHarmlessChanges(scenario) {
  const vm = await scenario.vm("web");
  expect(podLabels(vm)).toEqual({ app: "web", "example.com/vm": "web" });
  expect(JSON.stringify(vm.spec)).not.toMatch(/web-init|web-keys/);
  expect(memory(specOf(vm).domain)).toBe("4Gi");
  expect((await scenario.preview()).changed).toEqual([]);
}

test.skipIf(!hasShared)(
  "a change waits for its Secret and its Service, by name, and then goes through",
  async () => {
    const scenario = await shop("shop");
    const { output } = await scenario.up();
    expect(output).toMatch(/volumes\[init\]\.source .* is missing: Secret shop\/web-init\n/);
    expect(output).toMatch(/accessCredentials .* is missing: Secret shop\/web-keys\n/);
    expect(output).toMatch(/labels\.app .* no longer be selected: Service shop\/web\n/);
    await expectOnlyHarmlessChanges(scenario);

    const secrets = ["web-init", "web-keys"].map((name) => object("Secret", "shop", name));
    await cluster.apply(...secrets, service("shop", "web", { "example.com/vm": "web" }));
    expect((await scenario.up()).templates["shop/shop"]).toMatchObject({ current: 1, held: 0 });
    const vm = await scenario.vm("web");
    expect(podLabels(vm)).toEqual({ "example.com/vm": "web" });
    expect(specOf(vm).accessCredentials).toEqual(keysIn("web-keys"));
    expect(specOf(vm).volumes[1].cloudInitNoCloud).toEqual({ secretRef: { name: "web-init" } });
  },
);

test.skipIf(!hasShared)(
  "with no right to look, only what the Template itself would have made is held",
  async () => {
    const scenario = await shop("blind");
    scenario.stack.login.kubeconfig = await cluster.user("blind", {
      blind: [
        rule("template.openshift.io", "templates", "list"),
        rule("kubevirt.io", "virtualmachines", "get", "list", "patch"),
      ],
    });
    const { output } = await scenario.up();
    expect(output).toContain("this login may not look for it: Secret blind/web-init");
    expect(output).toContain("may not look at the selector: Service blind/web");
    expect(output).toMatch(/This login may not list .*secrets, services in blind\./);
    await expectOnlyHarmlessChanges(scenario);

    await scenario.changeTemplate(({ spec }) => (spec.accessCredentials = keysIn("team-keys")));
    await scenario.up();
    expect(specOf(await scenario.vm("web")).accessCredentials).toEqual(keysIn("team-keys"));
  },
);

test("Secrets are listed once, by name alone, and only when a change needs one", async () => {
  const scenario = await Scenario.create(cluster, "many", {}, { kubeconfig: proxy.kubeconfig });
  const lookups = () => proxy.requests.filter(({ url }) => /secrets|services/.test(url.pathname));
  await scenario.add(["a", "b", "c"]);
  await scenario.up();
  await scenario.changeTemplate(moreMemory);
  await scenario.up();
  expect(lookups()).toEqual([]);

  await cluster.apply(object("Secret", "many", "b-keys"));
  await scenario.changeTemplate(({ spec }) => (spec.accessCredentials = keysIn("${NAME}-keys")));
  const { report } = await scenario.up();
  expect(lookups().map(({ url }) => [url.pathname, url.searchParams.get("includeObject")])).toEqual([
    ["/api/v1/namespaces/many/secrets", "None"],
  ]);
  expect(report.templates[0].groups.map(({ vms, changes }) => [vms, changes[0].objects])).toEqual([
    [
      ["many/a", "many/c"],
      ["Secret many/a-keys", "Secret many/c-keys"],
    ],
    [["many/b"], undefined],
  ]);
  expect(await scenario.each((_, vm) => "accessCredentials" in specOf(vm))).toEqual({
    a: false,
    b: true,
    c: false,
  });
});

test("a NIC waits for its network in another namespace, and a label for the NetworkPolicy that selects by it", async () => {
  const networks = { apiVersion: "k8s.cni.cncf.io/v1", plural: "network-attachment-definitions" };
  const crd = openCrd(networks.apiVersion, "NetworkAttachmentDefinition");
  crd.metadata.name = `${networks.plural}.k8s.cni.cncf.io`;
  crd.spec.names.plural = networks.plural;
  const podSelector = { matchExpressions: [{ key: "kubevirt.io/domain", operator: "Exists" }] };
  const policy = object("NetworkPolicy", "nets", "in", {
    apiVersion: "networking.k8s.io/v1",
    spec: { podSelector },
  });
  await cluster.apply(crd, policy);
  const scenario = await Scenario.create(cluster, "nets");
  await scenario.add(["web"]);
  await scenario.up();
  await scenario.changeTemplate(({ vm, spec, devices }) => {
    devices.interfaces.push({ name: "lan", bridge: {} });
    spec.networks.push({ name: "lan", multus: { networkName: "default/lan" } });
    vm.spec.template.metadata.labels = {};
  });
  const { output } = await scenario.up();
  expect(output).toContain("is missing: NetworkAttachmentDefinition default/lan");
  expect(output).toContain("no longer be selected: NetworkPolicy nets/in");

  const network = object("NetworkAttachmentDefinition", "default", "lan", {
    apiVersion: networks.apiVersion,
  });
  await cluster.api.create(networks, network);
  await scenario.up();
  const vm = await scenario.vm("web");
  expect([specOf(vm).networks.length, podLabels(vm)]).toEqual([2, { "kubevirt.io/domain": "web" }]);
});
