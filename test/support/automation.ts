import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { pino } from "pino";
import { expect } from "vitest";
import { LEASES } from "../../automation/watch/lease.ts";
import { TEMPLATES, VMS } from "../../components/template-propagation/contract.ts";
import { resolveConfig } from "../../components/template-watcher/config/resolve.ts";
import { rolesOf } from "../../components/template-watcher/plan/roles.ts";
import { kindOf } from "../../sandbox/cluster.ts";
import { installKubeVirtCrds } from "../../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../../sandbox/kubevirt/samples.ts";
import { until } from "../../sandbox/site.ts";
import { borrowCluster } from "./cluster.ts";

const nameOf = (key) => ({ namespace: key.split("/")[0], name: key.split("/")[1] });

/** A cluster that serves Templates and VMs. */
export async function startCluster(site) {
  const cluster = await borrowCluster(site);
  await installKubeVirtCrds(cluster);
  return cluster;
}

/** The kubeconfig of a new user that has exactly the roles which TemplateWatcher gives for these args. */
export function watcherLogin(cluster, user, args) {
  const roles = rolesOf(resolveConfig({ image: "shiftyard:test", ...args }));
  return cluster.user(
    user,
    Object.fromEntries(roles.map(({ namespace = "*", rules }) => [namespace, rules])),
  );
}

/** Whether a request that a FaultProxy saw would change something. */
export const isWrite = ({ method, url }) => method !== "GET" && !url.searchParams.has("dryRun");

/** Makes a Template and VMs from it, each given as `namespace/name`, and gives ways to change and read them. */
export async function templateWithVms(cluster, key, ...vms) {
  const { namespace, name } = nameOf(key);
  const template = sampleTemplate(name, namespace);
  await cluster.apply(template, ...vms.map((vm) => vmFrom(template, vm)));
  const vm = (key): Promise<{ metadata; spec; status? }> => cluster.api.get(VMS, nameOf(key));
  const memoryOf = async (key = vms[0]) => (await vm(key)).spec.template.spec.domain.memory.guest;
  return {
    template,
    vm,
    memoryOf,
    config: { templatePropagation: { namespaces: [namespace], names: [name], rollout: { soakSeconds: 0 } } },
    add: (key) => cluster.apply(vmFrom(template, key)),
    async start(key) {
      await cluster.api.patch(VMS, nameOf(key), { spec: { runStrategy: "Always" } });
      await until(`${key} to run`, async () => (await vm(key)).status?.ready);
    },
    annotate: (annotations) => cluster.api.patch(TEMPLATES, template.metadata, { metadata: { annotations } }),
    reaches: (guest, key = vms[0]) =>
      until(`${key} to get ${guest}`, async () => (await memoryOf(key)) === guest),
    async setMemory(guest) {
      template.objects[0].spec.template.spec.domain.memory.guest = guest;
      await cluster.api.patch(TEMPLATES, template.metadata, { objects: template.objects });
    },
  };
}

/** Every file of a project's state backend, with its content. */
export function backendFiles(project) {
  const entries = readdirSync(fileURLToPath(project.env.PULUMI_BACKEND_URL), {
    recursive: true,
    withFileTypes: true,
  });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [path, readFileSync(path, "utf8")]));
}

export const locksOf = (project) =>
  Object.keys(backendFiles(project)).filter((path) => /\/locks\/.*\.json$/.test(path));

/** Collects a watcher's log. `details` adds to the error if an awaited line never comes. */
function logReader(details = () => "") {
  const lines = [];
  let read = 0;
  return {
    lines,
    write: (line) => void (line.startsWith("{") && lines.push(JSON.parse(line))),
    all: (msg) => lines.filter((line) => line.msg === msg),
    problems: () => lines.filter(({ level }) => level !== "info"),
    /** The next line with this message, after the one that the last call gave. */
    async next(msg, matches = (line) => Boolean(line)) {
      const line = await until(`"${msg}"`, () => {
        const found = lines.slice(read).find((each) => each.msg === msg && matches(each));
        if (found) return found;
        throw new Error([...lines.slice(-12).map((each) => JSON.stringify(each)), details()].join("\n"));
      });
      read = lines.indexOf(line) + 1;
      return line;
    },
  };
}

/** A logger for parts of a watcher that run in the test's own process, and the means to read it. */
export function capturedLog() {
  const reader = logReader();
  return { ...reader, log: pino({ formatters: { level: (level) => ({ level }) } }, reader) };
}

/** Reads the log of a running `shiftyard watch`. */
export function observe(child) {
  let stderr = "";
  const reader = logReader(() => stderr);
  createInterface({ input: child.stdout }).on("line", reader.write);
  child.stderr.on("data", (chunk) => (stderr += chunk));
  return {
    ...reader,
    child,
    get: (path) => fetch(`http://127.0.0.1:${reader.lines[0].port}${path}`),
    async stop() {
      child.kill("SIGTERM");
      return (await child).exitCode;
    },
  };
}

/** Destroys a TemplateWatcher stack, and waits until none of its objects is left. */
export async function destroyWatcher(cluster, project) {
  const kinds = [
    ...["ServiceAccount", "ConfigMap", "Secret", "PersistentVolumeClaim"].map((kind) => kindOf({ kind })),
    ...["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"].map((kind) =>
      kindOf({ apiVersion: "rbac.authorization.k8s.io/v1", kind }),
    ),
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
  const isGone = async () => (await Promise.all(kinds.map(finalize))).flat().length === 0;
  expect(await isGone()).toBe(false);
  await Promise.all([project.destroy(), until("every object to be deleted", isGone)]);
}
