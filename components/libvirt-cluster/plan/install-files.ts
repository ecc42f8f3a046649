// The installer's folder. Its files hold the cluster's keys: no part of them may reach a message or the state.
import { existsSync } from "node:fs";
import { posix } from "node:path";
import type { Membership, Role } from "../../libvirt/domains/vm-definition.ts";
import { certificatesIn } from "../../libvirt/ignition/checks.ts";
import { inlineText } from "../../libvirt/ignition/config.ts";
import { type IgnitionFile, inlineFile, readIgnition } from "../../libvirt/ignition/file.ts";
import { readInstallConfig } from "../../libvirt/ignition/install-config.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { readText, resolvePath } from "../../platform/files.ts";
import { collectError, type Finding } from "../../platform/findings.ts";
import type { Context } from "../../platform/kube/kubeconfig.ts";
import { readAdminContext } from "../api/cluster-api.ts";
import { PLACE } from "../config/resolve.ts";
import { type RouterNodes, type Routers, routersIn } from "../network/routers.ts";

/** A file that was read, or else why not. A running cluster can do without its files. */
export interface InstallFile<Content> {
  path: string;
  content: Content | undefined;
  isAbsent: boolean;
  errors: Finding[];
}

/** Which installation a file belongs to. */
export interface Origin {
  domain: string;
  /** The SHA-256 fingerprints of the authorities behind it. */
  authorities: string[];
}

export interface InstallFiles {
  bootstrap: InstallFile<{ ignition: IgnitionFile } & BootstrapFacts>;
  master: InstallFile<{ ignition: IgnitionFile } & Origin>;
  worker: InstallFile<{ ignition: IgnitionFile } & Origin>;
  kubeconfig: InstallFile<Origin>;
}

/** What bootstrap.ign says of the cluster. Whatever it does not say is unset or empty. */
export interface BootstrapFacts {
  rootAuthorities: string[];
  apiAuthorities: string[];
  masterReplicas: number | undefined;
  routers: Routers | undefined;
}

export const FILES_PLACE = `${PLACE}.installDir`;

export function ignitionPath(installDir: string, role: Role): string {
  return posix.join(installDir, `${role}.ign`);
}

export function kubeconfigPath(installDir: string): string {
  return posix.join(installDir, "auth/kubeconfig");
}

export async function readInstallFiles(installDir: string): Promise<InstallFiles> {
  const ignitionFile = <Facts>(role: Role, factsIn: (file: IgnitionFile) => Facts) =>
    read(ignitionPath(installDir, role), (path) => {
      const ignition = readIgnition(path, FILES_PLACE);
      return { ignition, ...factsIn(ignition) };
    });
  return {
    bootstrap: await ignitionFile("bootstrap", bootstrapFacts),
    master: await ignitionFile("master", (file) => pointerOrigin(file, "master")),
    worker: await ignitionFile("worker", (file) => pointerOrigin(file, "worker")),
    kubeconfig: await read(kubeconfigPath(installDir), (path) =>
      kubeconfigOrigin(path, readAdminContext(path)),
    ),
  };
}

/** The root CAs that master.ign and worker.ign name, as far as those can be read. */
export async function readRootCas(installDir: string): Promise<string[]> {
  const files = await Promise.all(
    (["master", "worker"] as const).map((role) =>
      read(ignitionPath(installDir, role), (path) => pointerOrigin(readIgnition(path, FILES_PLACE), role)),
    ),
  );
  return files.flatMap(({ content }) => content?.authorities ?? []);
}

/** Where bootstrap.ign puts the routers, by the root CA of its installation. The stack remembers it. */
export async function readRouterNodes(installDir: string): Promise<Record<string, RouterNodes> | undefined> {
  const { content } = await read(ignitionPath(installDir, "bootstrap"), (path) =>
    bootstrapFacts(readIgnition(path, FILES_PLACE)),
  );
  const nodes = content?.routers?.nodes;
  return nodes && Object.fromEntries(content.rootAuthorities.map((rootCa) => [rootCa, nodes]));
}

/** A running cluster can do without its bootstrap.ign, or have another installation's in its place. */
export function routerNodesOf(
  { rootCa }: Pick<Membership, "rootCa">,
  { bootstrap: { content } }: InstallFiles,
  remembered: Record<string, RouterNodes> | undefined,
): RouterNodes | undefined {
  return content?.routers && content.rootAuthorities.includes(rootCa)
    ? content.routers.nodes
    : remembered?.[rootCa];
}

async function read<Content>(path: string, parse: (path: string) => Content): Promise<InstallFile<Content>> {
  const errors: Finding[] = [];
  const content = await collectError(errors, () => parse(path));
  return { path, content, errors, isAbsent: !existsSync(resolvePath(path)) };
}

/** A node's file only points to the machine config server, and names the authority to trust there. */
export function pointerOrigin(file: IgnitionFile, role: Role): Origin {
  const pointer = new RegExp(`^https://api-int\\.([a-z0-9][a-z0-9.-]*[a-z0-9]):22623/config/${role}$`);
  const domain = file.remoteConfigs.map((address) => pointer.exec(address)?.[1]).find(Boolean);
  const authorities = file.certificateAuthorities.flatMap((source) => fingerprints(inlineText(source)));
  if (domain && authorities.length > 0) return { domain, authorities };
  throw new ShiftyardError(
    `${file.source} does not point to https://api-int.DOMAIN:22623/config/${role} with the cluster's root CA. Use the ${role}.ign that \`openshift-install create ignition-configs\` writes for \`platform: none\`, from 4.6 on.`,
  );
}

export function isOfInstallation(
  { domain, authorities }: Origin,
  installation: Pick<Membership, "domain" | "rootCa">,
): boolean {
  return domain === installation.domain && authorities.includes(installation.rootCa);
}

function kubeconfigOrigin(path: string, { cluster }: Context): Origin {
  const { hostname, port } = new URL(cluster.server);
  const domain = /^api\.(.+)/.exec(cluster["tls-server-name"] || hostname)?.[1];
  if (!domain || !port) {
    throw new ShiftyardError(
      `${FILES_PLACE}: ${path} does not lead to https://api.DOMAIN:6443. Use the installer's own.`,
    );
  }
  const file = cluster["certificate-authority"];
  const pem = file ? readText(file, FILES_PLACE) : fromBase64(cluster["certificate-authority-data"]);
  return { domain, authorities: fingerprints(pem) };
}

function bootstrapFacts(file: IgnitionFile): BootstrapFacts {
  const textAt = (path: string) => inlineFile(file, `/opt/openshift/${path}`);
  const authority = /certificate-authority-data"?: *"?([\w+/=]+)/.exec(textAt("auth/kubeconfig") ?? "")?.[1];
  return {
    rootAuthorities: fingerprints(textAt("tls/root-ca.crt")),
    apiAuthorities: fingerprints(fromBase64(authority)),
    masterReplicas: readInstallConfig(file)?.controlPlane.replicas,
    routers: routersIn(file),
  };
}

function fingerprints(pem = ""): string[] {
  return certificatesIn(pem).map(({ fingerprint256 }) => fingerprint256.replaceAll(":", "").toLowerCase());
}

function fromBase64(data: string | null | undefined): string {
  return Buffer.from(data ?? "", "base64").toString();
}
