// TemplateWatcher's checks, roles and pod, judged by a real API server.
import { beforeAll, expect, it } from "vitest";
import { leadUntilStopped } from "../../../automation/watch/leader-loop.ts";
import { Lease, LEASES } from "../../../automation/watch/lease.ts";
import { Telemetry } from "../../../automation/watch/telemetry.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { NAMESPACES } from "../../../components/platform/kube/objects.ts";
import { TEMPLATES, VMS } from "../../../components/template-propagation/contract.ts";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";
import { readCurrentState } from "../../../components/template-watcher/plan/current-state.ts";
import { labelsOf } from "../../../components/template-watcher/plan/installed.ts";
import { makePlan } from "../../../components/template-watcher/plan/plan.ts";
import { checkPlan } from "../../../components/template-watcher/plan/preflight.ts";
import { deploymentSpec } from "../../../components/template-watcher/resources/pod.ts";
import { until } from "../../../sandbox/site.ts";
import { capturedLog, startCluster, templateWithVms, watcherLogin } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const NAME = { namespace: "shiftyard", name: "shiftyard-watcher" };
const core = (plural) => ({ apiVersion: "v1", plural });
let cluster;

const specOf = (args, kubeconfig = cluster.kubeconfig) =>
  resolveConfig({ image: "shiftyard:test", cluster: { kubeconfig }, ...args });
const errorsOf = async (spec) => checkPlan(spec, await readCurrentState(spec)).map(({ message }) => message);
const podOf = async (spec) =>
  deploymentSpec(spec, makePlan(spec, await readCurrentState(spec))).template.spec;

beforeAll(async () => {
  cluster = await startCluster(site);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await cluster.api.create(NAMESPACES, { metadata: { name: NAME.namespace, labels } });
  await cluster.api.create(core("serviceaccounts"), { metadata: { ...NAME, labels: labelsOf(NAME) } });
});

it("names each missing namespace, unless the login may not read namespaces", async () => {
  const args = { namespace: "nowhere", propagation: { namespaces: ["openshift", "typo"] } };
  expect(await errorsOf(specOf(args))).toEqual([
    expect.stringContaining('templateWatcher.propagation: there is no namespace "typo"'),
    expect.stringContaining('templateWatcher.namespace: there is no namespace "nowhere"'),
  ]);
  expect(await errorsOf(specOf({}))).toEqual([]);
  expect(await errorsOf(specOf(args, await cluster.user("nobody", {})))).toEqual([]);
});

it("refuses a name that something other than a watcher has", async () => {
  await cluster.api.create(core("configmaps"), { metadata: { ...NAME, name: "settings" } });
  expect(await errorsOf(specOf({ name: "settings" }))).toEqual([
    expect.stringContaining(
      'templateWatcher.name: "settings" is taken among the configmaps of namespace shiftyard',
    ),
  ]);
});

it("has a pod that the restricted security level admits", async () => {
  const spec = await podOf(specOf({}));
  const create = (podSpec) =>
    cluster.api.create(core("pods"), { metadata: NAME, spec: podSpec }, { dryRun: true, strict: true });
  await expect(create(spec)).resolves.toMatchObject({ kind: "Pod" });
  await expect(create({ ...spec, securityContext: {} })).rejects.toThrow("violates PodSecurity");
});

it("names a group for its volume, except where OpenShift would refuse any but its own", async () => {
  const spec = specOf({}, await cluster.user("installer", {}));
  expect((await podOf(spec)).securityContext.fsGroup).toBe(1001);
  const [group, plural] = ["security.openshift.io", "securitycontextconstraints"];
  await cluster.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Cluster",
      names: { plural, kind: "SecurityContextConstraints" },
      versions: [
        { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } },
      ],
    },
  });
  await until("the group to be listed", () => cluster.api.servesGroup(group));
  expect((await podOf(spec)).securityContext.fsGroup).toBeUndefined();
});

it.each([
  ["global", "openshift", {}, true],
  ["own", "own", { namespaces: ["own"] }, false],
  ["narrowed", "openshift", { vms: { namespaces: ["narrowed"] } }, false],
])(
  "gives roles with which the watcher follows %s VMs, and can do no more",
  async (name, templateNamespace, propagation, isClusterWide) => {
    const web = await templateWithVms(cluster, `${templateNamespace}/${name}`, `${name}/web-1`);
    const [leaseName, vm] = [
      { ...NAME, name },
      { namespace: name, name: "web-1" },
    ];
    await cluster.api.create(LEASES, { metadata: leaseName });
    const kubeconfig = await watcherLogin(cluster, name, { name, propagation });
    const api = new KubeApi({ kubeconfig });

    const [{ log, next, problems }, stop] = [capturedLog(), new AbortController()];
    const runner = { check: async () => {}, update: async () => ({ errors: [], propagation: [] }) };
    const ended = leadUntilStopped(
      {
        config: { spec: specOf({ propagation }).propagation, cluster: { kubeconfig } },
        resyncSeconds: 0,
        lease: new Lease(api, leaseName, log),
        log,
        telemetry: new Telemetry(),
        createRunner: () => runner,
      },
      stop.signal,
    );
    await next("run finished");
    await web.add(`${name}/web-2`);
    await next("run finished");
    stop.abort();
    await ended;
    expect(problems()).toEqual([]);
    await api.patch(VMS, vm, { metadata: { labels: { patched: "yes" } } });

    for (const attempt of [
      () => api.get(core("secrets"), NAME),
      () => api.delete(VMS, vm),
      () => api.patch(TEMPLATES, web.template.metadata, {}),
      () => api.patch(LEASES, { ...NAME, name: "another" }, {}),
      ...(isClusterWide ? [] : [() => api.list(VMS, { namespace: "default" })]),
    ])
      await expect(attempt()).rejects.toMatchObject({ status: 403 });
  },
);
