// Two releases of the stock instancetypes, and the watcher's part in following them.
import { beforeAll, expect, test } from "vitest";
import { leadUntilStopped } from "../../../automation/watch/leader-loop.ts";
import { Lease } from "../../../automation/watch/lease.ts";
import { Telemetry } from "../../../automation/watch/telemetry.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import {
  INSTANCETYPE_KINDS,
  templatePropagationSchema,
} from "../../../components/template-propagation/contract.ts";
import { REVISIONS, VM_TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { asVmTemplate, sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { capturedLog, isWrite, watcherLogin } from "../../support/automation.ts";
import {
  InstancetypeScenario,
  startWithInstancetypes,
} from "../../support/template-propagation/instancetypes.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startWithInstancetypes(site));
});

const create = (namespace, settings, login) =>
  InstancetypeScenario.create(cluster, namespace, settings, login);
const changesIn = ({ report }) =>
  report.templates.flatMap(({ groups }) => groups.flatMap(({ changes }) => changes));

async function behindProxy(namespace, settings) {
  const proxy = await FaultProxy.start(site, cluster);
  return { proxy, scenario: await create(namespace, settings, { kubeconfig: proxy.kubeconfig }) };
}

test.skipIf(!hasShared)(
  "VMs go from the older stock objects to the newer, windows.11 is held, and a second run writes nothing",
  async () => {
    const [older, newer] = ["v1.1.0", "v1.7.0"].map((release) =>
      sharedDocuments(`kubevirt/instancetypes/common-instancetypes.${release}.yaml`),
    );
    const { proxy, scenario } = await behindProxy("stock");
    await cluster.apply(...older);
    const preferences = ["rhel.9", "fedora", "windows.10", "windows.11"];
    for (const name of preferences)
      await scenario.add([name], ({ spec }) =>
        Object.assign(spec, { instancetype: { name: "cx1.large" }, preference: { name } }),
      );
    expect((await scenario.stack.up()).report.templates).toMatchObject([
      { pending: false, counts: { current: 4 } },
    ]);

    await cluster.apply(...newer);
    const result = await scenario.stack.up();
    const rows = changesIn(result).map(
      ({ source, outcome, path }) => `${source.split("/")[1]} ${outcome} ${path}`,
    );
    expect([...new Set(rows)].sort()).toEqual([
      "cx1.large apply domain.cpu.maxSockets",
      "fedora apply domain.devices.networkInterfaceMultiqueue",
      "rhel.9 apply spec.preference",
      "windows.10 apply spec.preference",
      "windows.11 held domain.devices.tpm.persistent",
      "windows.11 held domain.firmware.bootloader",
    ]);
    expect(result.output).toMatch(/allow: \[(tpm, firmware|firmware, tpm)\]/);
    const specOf = (release, name) => release.find(({ metadata }) => metadata.name === name).spec;
    for (const name of preferences) {
      expect((await scenario.revision(name)).data.spec).toEqual(specOf(newer, "cx1.large"));
      expect((await scenario.revision(name, "preference")).data.spec).toEqual(
        specOf(name === "windows.11" ? older : newer, name),
      );
    }

    proxy.requests.length = 0;
    expect((await scenario.stack.up()).changed).toEqual([]);
    expect(proxy.requests.filter(isWrite)).toEqual([]);
    const reads = proxy.requests.filter(({ url }) => url.pathname.includes("controllerrevisions"));
    expect(reads.map(({ url }) => url.searchParams.has("limit"))).toEqual([true]);

    scenario.configure({
      policies: [{ templates: ["VirtualMachineClusterPreference/windows.11"], allow: ["tpm", "firmware"] }],
    });
    await scenario.stack.up();
    expect((await scenario.revision("windows.11", "preference")).data.spec).toEqual(
      specOf(newer, "windows.11"),
    );
  },
);

test("the watcher follows the new kinds with its own roles, which grow only when those are turned on", async ({
  onTestFinished,
}) => {
  const scenario = await create("watched", { kinds: ["VirtualMachineTemplate"], namespaces: ["watched"] });
  await scenario.add(["run-a"]);
  const propagation = scenario.stack.args;
  const login = (user, settings) =>
    watcherLogin(cluster, user, { namespace: "watched", propagation: settings });
  const plain = new KubeApi({ kubeconfig: await login("plain", { namespaces: ["watched"] }) });
  for (const kind of [
    REVISIONS,
    VM_TEMPLATES[0],
    ...INSTANCETYPE_KINDS.filter(({ clusterWide }) => !clusterWide),
  ])
    await expect(plain.list(kind, { namespace: "watched" })).rejects.toMatchObject({ status: 403 });

  const kubeconfig = await login("watcher", propagation);
  scenario.stack.login = { kubeconfig };
  const [{ log, next, problems }, stop] = [capturedLog(), new AbortController()];
  const update = async () => ({ errors: [], propagation: [(await scenario.stack.up()).report] });
  const watcher = {
    config: { spec: templatePropagationSchema.parse(propagation), cluster: { kubeconfig } },
    resyncSeconds: 0,
    lease: new Lease(cluster.api, scenario.key("watcher"), log),
    log,
    telemetry: new Telemetry(),
    createRunner: () => ({ check: async () => {}, update }),
  };
  const ended = leadUntilStopped(watcher, stop.signal);
  onTestFinished(() => (stop.abort(), ended));
  const runFor = async (reason) => {
    while (!(await next("run finished")).reasons.includes(reason));
  };
  await runFor("start");
  await scenario.setSize("4Gi");
  await runFor("VirtualMachineInstancetype/watched/small changed");
  expect(await scenario.memory("run-a")).toBe("4Gi");
  await cluster.apply(asVmTemplate(sampleTemplate("new", "watched")));
  await runFor("VirtualMachineTemplate watched/new created");
  expect(problems()).toEqual([]);
});
