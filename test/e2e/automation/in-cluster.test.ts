// The TemplateWatcher component, and the manifests and workflow in examples/. No container runs here: the
// pod's command runs as a process, with the pod's environment and the ServiceAccount's real token.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, describe, expect, it } from "vitest";
import { LEASES } from "../../../automation/watch/lease.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { NAMESPACES } from "../../../components/platform/kube/objects.ts";
import { readDocuments } from "../../../components/platform/yaml.ts";
import { TEMPLATES, VMS } from "../../../components/template-propagation/kinds.ts";
import { Cluster, kindOf } from "../../../sandbox/cluster.ts";
import { installKubeVirtCrds } from "../../../sandbox/kubevirt/crds.ts";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { family, observe } from "../../support/automation-fleet.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const NAME = { namespace: "shiftyard", name: "shiftyard-watcher" };
const core = (plural) => ({ apiVersion: "v1", plural });
let cluster, kubevirt, project;

const live = (kind, apiVersion = "v1") => cluster.api.get(kindOf({ apiVersion, kind }), NAME);
const passphrase = async () => atob((await live("Secret")).data.passphrase);

beforeAll(async () => {
  await ensureKubernetesPlugin();
  cluster = await Cluster.start(site);
  await installKubeVirtCrds(cluster);
  kubevirt = await KubeVirt.start(site, cluster);
  project = new Project(site, cluster.env);
  const propagation = { rollout: { restart: "ifRequired" } };
  await project.configure({ templateWatcher: { image: "shiftyard:test", propagation, waitForReady: false } });
});

describe("TemplateWatcher", () => {
  it("fails in preview while its namespace is missing", async () => {
    const output = await project.refused("preview");
    expect(output).toContain('templateWatcher.namespace: there is no namespace "shiftyard"');
    expect(output).not.toMatch(/^\s+at /m);
  });

  it("installs what a plan showed, after which nothing drifts and no passphrase is in clear", async () => {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await cluster.api.create(NAMESPACES, { metadata: { name: "shiftyard", labels } });
    const planned = await project.run("shiftyard", "plan", "-s", "test", "--out", "plan.json");
    expect(planned.stdout).toContain("create Deployment watcher-deployment");
    const applied = await project.must("shiftyard", "apply", "--plan", "plan.json", "--format", "json");
    const drifted = await project.must("shiftyard", "drift", "-s", "test");
    expect(drifted.stdout).toContain("no drift");
    expect(await project.outputs()).toEqual({ templateWatcher: NAME });
    expect(applied.output + (await project.state())).not.toContain(await passphrase());
  });

  it("has a pod that the restricted security level admits", async () => {
    const { spec } = (await live("Deployment", "apps/v1")).spec.template;
    const create = (podSpec) =>
      cluster.api.create(core("pods"), { metadata: NAME, spec: podSpec }, { dryRun: true, strict: true });
    await expect(create(spec)).resolves.toMatchObject({ kind: "Pod" });
    await expect(create({ ...spec, securityContext: {} })).rejects.toThrow("violates PodSecurity");
  });

  it("gives a token with which the pod's command updates and restarts VMs, and can do no more", async () => {
    const web = await family(cluster, "web", "team-a/web-1");
    kubevirt.strategy = "Stage";
    await web.start("team-a/web-1");
    const kubeconfig = cluster.writeKubeconfig("pod", await cluster.tokenOf(NAME.namespace, NAME.name));
    const pod = new Project(site, {
      KUBECONFIG: kubeconfig,
      STACK_FILE: (await live("ConfigMap")).data["stack.yaml"],
      PULUMI_CONFIG_PASSPHRASE: await passphrase(),
    });
    mkdirSync(join(pod.dir, "stacks"));
    const [command, ...args] = (await live("Deployment", "apps/v1")).spec.template.spec.containers[0].args;
    const start = () => observe(pod.start(command, [...args, "--host=127.0.0.1", "--port=0"]));

    const first = start();
    await first.next("run finished");
    expect((await first.get("/readyz")).status).toBe(200);
    expect(await first.stop()).toBe(0);

    // A new pod has the old state, and a stack file without Pulumi's salt.
    await web.setMemory("4Gi");
    const second = start();
    expect(await second.next("run finished")).toMatchObject({ updated: 1 });
    expect(await web.memoryOf()).toBe("4Gi");
    expect(kubevirt.restarts).toEqual(["team-a/web-1"]);
    expect(await cluster.api.list(core("events"), { namespace: "team-a" })).toHaveLength(1);
    expect([...first.log, ...second.log].filter(({ level }) => level !== "info")).toEqual([]);
    await second.stop();

    const api = new KubeApi({ kubeconfig });
    for (const attempt of [
      () => api.get(core("secrets"), NAME),
      () => api.delete(VMS, { namespace: "team-a", name: "web-1" }),
      () => api.patch(TEMPLATES, web.template.metadata, {}),
      () => api.patch(LEASES, { ...NAME, name: "another" }, {}),
    ])
      await expect(attempt()).rejects.toMatchObject({ status: 403 });
  });

  it("reports a widened role as drift", async () => {
    const roles = { apiVersion: "rbac.authorization.k8s.io/v1", plural: "clusterroles" };
    const name = { name: "shiftyard:shiftyard-watcher" };
    const { rules } = await cluster.api.get(roles, name);
    await cluster.api.patch(roles, name, { rules: rules.map((rule) => ({ ...rule, verbs: ["*"] })) });
    const { code, stdout } = await project.run("shiftyard", "drift", "-s", "test");
    expect(stdout).toContain("update ClusterRole watcher-cluster-role");
    expect(code).toBe(2);
  });

  it("leaves nothing behind when it is destroyed", async () => {
    const rbac = ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
    const kinds = [
      ...["ServiceAccount", "ConfigMap", "Secret", "PersistentVolumeClaim"].map((kind) => kindOf({ kind })),
      ...rbac.map((kind) => kindOf({ apiVersion: "rbac.authorization.k8s.io/v1", kind })),
      kindOf({ apiVersion: "apps/v1", kind: "Deployment" }),
      LEASES,
    ];
    // The sandbox has no controllers to take finalizers off.
    const finalize = async (kind) => {
      const objects = await cluster.api.list(kind, {
        labelSelector: "app.kubernetes.io/name=shiftyard-watcher",
      });
      for (const { metadata } of objects.filter((object) => object.metadata.deletionTimestamp))
        await cluster.api.patch(kind, metadata, { metadata: { finalizers: null } });
      return objects;
    };
    const gone = async () => (await Promise.all(kinds.map(finalize))).flat().length === 0;
    expect(await gone()).toBe(false);
    await Promise.all([project.destroy(), until("every object to go", gone)]);
  });
});

describe("examples/", () => {
  it("has a workflow that actionlint passes", async () => {
    const bin = await condaTools("linters");
    const flags = ["-shellcheck", join(bin, "shellcheck"), join(CHECKOUT, "examples/github-workflow.yml")];
    const { stdout, exitCode } = await execa(join(bin, "actionlint"), flags, { reject: false });
    expect({ stdout, exitCode }).toEqual({ stdout: "", exitCode: 0 });
  });

  it.skipIf(!hasShared)(
    "has a Stack that the operator's real CRD accepts, with no unknown field",
    async () => {
      await cluster.apply(...sharedDocuments("pulumi-operator/pulumi.com_stacks.yaml"));
      await cluster.namespace("shiftyard");
      const objects = readDocuments(join(CHECKOUT, "examples/operator-stack.yaml"), "example");
      const create = (object) => cluster.api.create(kindOf(object), object, { strict: true, dryRun: true });
      const stack = objects.at(-1);
      await Promise.all(objects.map(create));
      await expect(create({ ...stack, spec: { ...stack.spec, resync: 1 } })).rejects.toThrow("unknown field");
    },
  );
});
