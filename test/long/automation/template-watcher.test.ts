// No container runs here: the pod's command runs as a process, with the pod's environment and the
// ServiceAccount's real token.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { kindOf } from "../../../sandbox/cluster.ts";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { observe, startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, kubevirt;

const live = (namespace, kind, apiVersion = "v1") =>
  cluster.api.get(kindOf({ apiVersion, kind }), { namespace, name: "shiftyard-watcher" });
const passphraseIn = async (namespace) => atob((await live(namespace, "Secret")).data.passphrase);

async function stackFor(namespace) {
  const project = new Project(site, cluster.env);
  const propagation = { rollout: { restart: "ifRequired", soakSeconds: 0 } };
  await project.configure({
    templateWatcher: { image: "shiftyard:test", namespace, propagation, waitForReady: false },
  });
  return project;
}

beforeAll(async () => {
  await ensureKubernetesPlugin();
  cluster = await startCluster(site);
  kubevirt = await KubeVirt.start(site, cluster);
});

it("fails in preview while its namespace is missing", async () => {
  const output = await (await stackFor("missing")).refused("preview");
  expect(output).toContain('templateWatcher.namespace: there is no namespace "missing"');
  expect(output).not.toMatch(/^\s+at /m);
});

it("installs what a plan showed, with no passphrase in clear, and drifts only when a role is widened", async () => {
  await cluster.namespace("planned");
  const project = await stackFor("planned");
  const planned = await project.run("shiftyard", "plan", "-s", "test", "--out", "plan.json");
  expect(planned.stdout).toContain("create Deployment watcher-deployment");
  const applied = await project.must("shiftyard", "apply", "--plan", "plan.json", "--format", "json");
  expect(applied.output + (await project.state())).not.toContain(await passphraseIn("planned"));
  expect((await project.must("shiftyard", "drift", "-s", "test")).stdout).toContain("no drift");

  const roles = { apiVersion: "rbac.authorization.k8s.io/v1", plural: "clusterroles" };
  const name = { name: "planned:shiftyard-watcher" };
  const { rules } = await cluster.api.get(roles, name);
  await cluster.api.patch(roles, name, { rules: rules.map((rule) => ({ ...rule, verbs: ["*"] })) });
  const { code, stdout } = await project.run("shiftyard", "drift", "-s", "test");
  expect(stdout).toContain("update ClusterRole watcher-cluster-role");
  expect(code).toBe(2);
});

it("has a pod whose command updates and restarts VMs, also when a new pod finds the old state", async () => {
  await cluster.namespace("pod");
  await (await stackFor("pod")).up();
  const web = await templateWithVms(cluster, "openshift/web", "team-a/web-1");
  await kubevirt.configure({ strategy: "Stage" });
  await web.start("team-a/web-1");
  const pod = new Project(site, {
    KUBECONFIG: cluster.writeKubeconfig("pod", await cluster.tokenOf("pod", "shiftyard-watcher")),
    STACK_FILE: (await live("pod", "ConfigMap")).data["stack.yaml"],
    PULUMI_CONFIG_PASSPHRASE: await passphraseIn("pod"),
  });
  mkdirSync(join(pod.dir, "stacks"));
  const [command, ...args] = (await live("pod", "Deployment", "apps/v1")).spec.template.spec.containers[0]
    .args;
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
  expect([...first.problems(), ...second.problems()]).toEqual([]);
  await second.stop();
});
