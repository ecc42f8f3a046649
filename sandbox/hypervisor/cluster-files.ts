// Plays `openshift-install create ignition-configs` for a whole cluster, and the configs that its servers hand out.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { stringify } from "yaml";
import { bootstrapIgnition, dataUrl, EARLY_STAGES, ignitionConfig } from "./installer.ts";

export const DOMAIN = "ocp.sandbox.example.com";
/** Where the hypervisor passes connections on to the real API server. */
export const RELAY_PORT = 16443;

/** The paths of a CA, of a certificate from it for `api` and `api-int`, and of the routers' own CA. */
export type Pki = Record<"caCert" | "caKey" | "serverCert" | "serverKey" | "routerCaCert", string>;

export interface InstallOptions {
  pki: Pki;
  publicKey: string;
  adminToken: string;
  bootstrapperToken: string;
  masters?: number;
  /** `compute[0].replicas` of the install config, which need not be the number of workers that are booted. */
  computeReplicas?: number;
  mastersSchedulable?: boolean;
  machineNetwork?: string;
}

// The machine config server, and the API server that the bootstrap VM and each master would run.
const SERVE = `
(cd /etc/mcs && exec openssl s_server -quiet -HTTP -accept 22623 -cert server.pem) &
nc -ll -p 6443 -e nc "$(sed -n '1s/nameserver //p' /etc/resolv.conf)" ${RELAY_PORT} &`;

// api-int names the masters too, so a late master may ask an early one for its config. No config can hold itself.
const COPY_MASTER_CONFIG = `
[ -s /etc/mcs/config/master ] || curl -sSf --include --retry 30 --retry-all-errors --cacert /etc/kubernetes/ca.crt \\
  -o /etc/mcs/config/master https://api-int.${DOMAIN}:22623/config/master`;

export async function makePki(cwd: string): Promise<Pki> {
  const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365".split(" ");
  const run = execa({ cwd });
  await run`openssl ${common} -subj /CN=root-ca -keyout ca.key -out ca.crt`;
  const names = `subjectAltName=DNS:api.${DOMAIN},DNS:api-int.${DOMAIN}`;
  await run`openssl ${common} -subj /CN=api -CA ca.crt -CAkey ca.key -addext ${names} -addext basicConstraints=CA:FALSE -keyout server.key -out server.crt`;
  await run`openssl ${common} -subj /CN=ingress-operator -keyout router-ca.key -out router-ca.crt`;
  const at = (name: string) => join(cwd, name);
  return {
    caCert: at("ca.crt"),
    caKey: at("ca.key"),
    serverCert: at("server.crt"),
    serverKey: at("server.key"),
    routerCaCert: at("router-ca.crt"),
  };
}

/** The files of the installer's folder, by their path in it. */
export function installFiles(options: InstallOptions): Record<string, string> {
  const { pki, publicKey } = options;
  const read = (path: string) => readFileSync(path, "utf8");
  const ca = read(pki.caCert);
  const node = {
    "/usr/local/bin/kubelet.sh": read(join(import.meta.dirname, "kubelet.sh")),
    "/etc/kubernetes/ca.crt": ca,
    "/etc/kubernetes/server": `https://api-int.${DOMAIN}:6443`,
    "/etc/kubernetes/bootstrapper.header": `Authorization: Bearer ${options.bootstrapperToken}\n`,
  };
  const serving = (role: string, config: string) => ({
    "/etc/mcs/server.pem": read(pki.serverCert) + read(pki.serverKey),
    [`/etc/mcs/config/${role}`]: `HTTP/1.0 200 OK\r\nContent-Length: ${config.length}\r\n\r\n${config}`,
  });
  // As in OpenShift, the bootstrap VM serves only masters.
  const worker = ignitionConfig(publicKey, node);
  const master = ignitionConfig(publicKey, {
    ...node,
    ...serving("worker", worker),
    "/etc/kubernetes/serve.sh": `${COPY_MASTER_CONFIG}${SERVE}`,
  });
  return {
    "bootstrap.ign": bootstrapIgnition(publicKey, {
      ...serving("master", master),
      "/usr/local/bin/bootkube.sh": `${EARLY_STAGES}${SERVE}\ntouch mco-bootstrap.done`,
      "/opt/openshift/tls/root-ca.crt": ca,
      "/opt/openshift/auth/kubeconfig": kubeconfig("api-int", ca, options.adminToken),
      ...manifests(options),
    }),
    "master.ign": pointerConfig("master", ca),
    "worker.ign": pointerConfig("worker", ca),
    "auth/kubeconfig": kubeconfig("api", ca, options.adminToken),
  };
}

/** The manifests that say what kind of cluster this is, as the installer derives them for `platform: none`. */
export function manifests(options: Omit<InstallOptions, "pki" | `${string}Token`>): Record<string, string> {
  const { masters = 3, computeReplicas = 1, mastersSchedulable = false } = options;
  const topologyOf = (replicas: number) => (replicas === 1 ? "SingleReplica" : "HighlyAvailable");
  const installConfig = {
    controlPlane: { replicas: masters, architecture: "amd64" },
    compute: [{ replicas: computeReplicas }],
    networking: {
      clusterNetwork: [{ cidr: "10.128.0.0/14" }],
      serviceNetwork: ["172.30.0.0/16"],
      machineNetwork: [{ cidr: options.machineNetwork ?? "203.0.113.0/24" }],
    },
    sshKey: options.publicKey,
  };
  const objects = {
    "cluster-config.yaml": { data: { "install-config": stringify(installConfig) } },
    "cluster-scheduler-02-config.yml": { spec: { mastersSchedulable } },
    "cluster-ingress-02-config.yml": {
      status: { defaultPlacement: masters === 1 ? "ControlPlane" : "Workers" },
    },
    "cluster-infrastructure-02-config.yml": {
      status: {
        controlPlaneTopology: topologyOf(masters),
        infrastructureTopology: topologyOf(computeReplicas || masters),
      },
    },
  };
  return Object.fromEntries(
    Object.entries(objects).map(([name, object]) => [`/opt/openshift/manifests/${name}`, stringify(object)]),
  );
}

function pointerConfig(role: string, ca: string): string {
  return JSON.stringify({
    ignition: {
      version: "3.2.0",
      config: { merge: [{ source: `https://api-int.${DOMAIN}:22623/config/${role}` }] },
      security: { tls: { certificateAuthorities: [{ source: dataUrl(ca) }] } },
    },
  });
}

function kubeconfig(host: string, ca: string, token: string): string {
  const cluster = { server: `https://${host}.${DOMAIN}:6443`, "certificate-authority-data": btoa(ca) };
  return stringify(
    {
      "current-context": "admin",
      clusters: [{ cluster, name: "ocp" }],
      contexts: [{ context: { cluster: "ocp", user: "admin" }, name: "admin" }],
      users: [{ name: "admin", user: { token } }],
    },
    { lineWidth: 0 },
  );
}
