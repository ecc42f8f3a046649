// Does for a pod's container what a kubelet and its runtime would, with bubblewrap: a read-only root, its volumes
// and variables, its ServiceAccount's token, a real user without privileges, and no network but the API server.
import { once } from "node:events";
import { chmodSync, chownSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import { observe } from "../automation.ts";
import { relay } from "./relay.cjs";

const ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount";
const RELAY = "/run/relay";
const API_PORT = 6443;

/** A new volume's file system, which belongs to root. A kubelet gives it to the pod's `fsGroup`, if there is one. */
export function newVolume(site, { fsGroup }) {
  const folder = site.folder("volume");
  chownSync(folder, 0, fsGroup ?? 0);
  chmodSync(folder, fsGroup === undefined ? 0o755 : 0o2775);
  return folder;
}

/** Starts the first container of a Deployment's pod. `security` is the pod's context after admission. */
export async function startPod(site, cluster, image, deployment, { security, volume }) {
  const { namespace } = deployment.metadata;
  const { containers, volumes, serviceAccountName } = deployment.spec.template.spec;
  const [{ args, env, ports, volumeMounts }] = containers;
  const folder = (name, mode) => {
    const path = site.folder(name);
    chmodSync(path, mode);
    return path;
  };

  const account = folder("account", 0o755);
  writeFileSync(join(account, "token"), await cluster.tokenOf(namespace, serviceAccountName));
  writeFileSync(join(account, "ca.crt"), cluster.tls.cert);
  const sockets = folder("relay", 0o755);
  copyFileSync(join(import.meta.dirname, "relay.cjs"), join(sockets, "relay.cjs"));
  const api = relay(
    { path: join(sockets, "api.sock") },
    { host: "127.0.0.1", port: new URL(cluster.server).port },
  );
  site.defer(() => void api.close());

  const mounts = volumeMounts.flatMap(({ name, mountPath }) => {
    mkdirSync(join(image.root, mountPath), { recursive: true });
    const { emptyDir } = volumes.find((each) => each.name === name);
    return ["--bind", emptyDir ? folder(name, 0o777) : volume, mountPath];
  });
  for (const path of [ACCOUNT, RELAY]) mkdirSync(join(image.root, path), { recursive: true });

  const variables = Object.fromEntries([
    ...image.config.Env.map((line) => line.split(/=(.*)/s)),
    ["KUBERNETES_SERVICE_HOST", "127.0.0.1"],
    ["KUBERNETES_SERVICE_PORT", String(API_PORT)],
    ...(await Promise.all(env.map(async (each) => [each.name, await valueOf(cluster, namespace, each)]))),
  ]);
  const child = execa(
    "/usr/bin/bwrap",
    [
      ...["--die-with-parent", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1"],
      ...["--ro-bind", image.root, "/", "--proc", "/proc", "--dev", "/dev", ...mounts],
      ...["--ro-bind", account, ACCOUNT, "--bind", sockets, RELAY, "--chdir", image.config.WorkingDir],
      ...[
        "sh",
        "-c",
        `HOME=${RELAY} node ${RELAY}/relay.cjs ${API_PORT} ${ports[0].containerPort} & exec "$@"`,
        "sh",
      ],
      ...["setpriv", `--reuid=${security.runAsUser ?? image.config.User}`, "--regid=0"],
      security.fsGroup === undefined ? "--clear-groups" : `--groups=${security.fsGroup}`,
      ...["--no-new-privs", "--bounding-set=-all", "--inh-caps=-all", "--pdeathsig=KILL"],
      ...image.config.Entrypoint,
      ...args,
    ],
    { env: variables, extendEnv: false, reject: false },
  );
  site.defer(() => void child.kill("SIGKILL"));
  return {
    ...observe(child),
    async probe({ httpGet: { path } }) {
      const [response] = await once(
        get({ socketPath: join(sockets, "pod.sock"), path, agent: false }),
        "response",
      );
      return response.resume().statusCode;
    },
    /** Signals the container's first process, and gives its exit code. */
    async stop() {
      process.kill(Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8")), "SIGTERM");
      return (await child).exitCode;
    },
  };
}

async function valueOf(cluster, namespace, { value, valueFrom }) {
  if (!valueFrom) return value;
  const { name, key } = valueFrom.secretKeyRef ?? valueFrom.configMapKeyRef;
  const plural = valueFrom.secretKeyRef ? "secrets" : "configmaps";
  const { data } = await cluster.api.get({ apiVersion: "v1", plural }, { namespace, name });
  return valueFrom.secretKeyRef ? atob(data[key]) : data[key];
}
