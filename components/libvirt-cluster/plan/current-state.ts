// Reads the hypervisor, the installer's files and the cluster. It runs in preview too, and changes nothing.
import { existsSync } from "node:fs";
import type { Architecture } from "../../libvirt/domains/vm-definition.ts";
import type { ImageSource } from "../../libvirt/image/read.ts";
import { resolveImage } from "../../libvirt/image/source.ts";
import { imageVolume, type StackIdentity } from "../../libvirt/names.ts";
import { type HostCapabilities, type Pool, readHost, readPool } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { listVolumes, uploadedImageBytes, type Volume } from "../../libvirt/volumes.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { resolvePath } from "../../platform/files.ts";
import { collectError, type Finding } from "../../platform/findings.ts";
import type { ApiAccess } from "../api/cluster-api.ts";
import type { ClusterAnswer } from "../api/read-cluster.ts";
import { type NodeCertificates, readCertificates } from "../certificates/lifetimes.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { readClusterNetwork } from "../network/network-actions.ts";
import type { LiveNetwork } from "../network/network-xml.ts";
import type { RouterNodes } from "../network/routers.ts";
import { type Member, readMembers } from "../vms/members.ts";
import { askRunning } from "../vms/guard.ts";
import { type InstallFiles, kubeconfigPath, readInstallFiles } from "./install-files.ts";

/** What the stack remembers. A stored format. */
export interface ClusterMemory extends StackIdentity {
  /** Of every installation whose files this state has been given. The second release kept no such list. */
  rootCas?: string[] | undefined;
  /** Where the bootstrap.ign of each installation put the routers, by its root CA. */
  routers?: Record<string, RouterNodes> | undefined;
}

export interface CurrentImage {
  source: ImageSource | undefined;
  /** Of `source`. If that cannot be read, of the image that the newest VM was built on. */
  sha256: string | undefined;
  /** Its virtual size, if the hypervisor has it already. */
  uploadedBytes: number | undefined;
  isAbsent: boolean;
  errors: Finding[];
}

export interface CurrentState {
  now: number;
  identity: ClusterMemory;
  host: HostCapabilities;
  architecture: Architecture;
  pool: Pool | undefined;
  volumes: Volume[];
  members: Member[];
  /** The network that this stack has created. */
  network: LiveNetwork | undefined;
  files: InstallFiles;
  image: CurrentImage;
  api: ApiAccess;
  cluster: ClusterAnswer;
  certificates: NodeCertificates;
}

export async function connect({ libvirtUri }: Spec): Promise<HostCapabilities> {
  const findings: Finding[] = [];
  const host = await collectError(findings, () => readHost(new Virsh(libvirtUri)));
  if (host) return host;
  throw new ShiftyardError(`${PLACE}.libvirtUri: ${findings[0]?.message}`);
}

export async function readCurrentState(
  spec: Spec,
  identity: ClusterMemory,
  { host, knownHostsFile }: { host: HostCapabilities; knownHostsFile: string },
): Promise<CurrentState> {
  const virsh = new Virsh(spec.libvirtUri);
  // The preflight refuses a host of any other architecture.
  const architecture = spec.architecture ?? (host.architecture as Architecture);
  const api = {
    kubeconfigFile: kubeconfigPath(spec.installDir),
    addresses: spec.hosts.filter(({ role }) => role !== "worker").map(({ ipAddress }) => ipAddress),
    jump: spec.jumpHost,
    knownHostsFile,
    identityFile: spec.identityFile,
  };
  const [pool, members, network, files] = await Promise.all([
    readPool(virsh, spec.pool),
    readMembers(virsh, identity.owner),
    // A hypervisor that has only bridges may run no daemon for networks.
    spec.network.create ? readClusterNetwork(virsh, identity.owner) : undefined,
    readInstallFiles(spec.installDir),
  ]);
  const [volumes, image, cluster, certificates] = await Promise.all([
    readVolumes(virsh, members, spec),
    readImage(spec, identity, architecture, members),
    askRunning(api, members),
    readCertificates(api, members),
  ]);
  return {
    now: Date.now(),
    identity,
    host,
    architecture,
    pool,
    volumes,
    members,
    network,
    files,
    image,
    api,
    cluster,
    certificates,
  };
}

/** Until it is refreshed, a pool lists a disk whose file was deleted. `readPool` has refreshed the config's. */
async function readVolumes(virsh: Virsh, members: readonly Member[], { pool }: Spec): Promise<Volume[]> {
  const pools = new Set(members.map(({ metadata }) => metadata.build.pool).filter((name) => name !== pool));
  await virsh.tryEach([...pools].map((pool) => ["pool-refresh", pool]));
  return listVolumes(virsh);
}

async function readImage(
  { image, libvirtUri, pool }: Spec,
  { owner }: StackIdentity,
  architecture: Architecture,
  members: readonly Member[],
): Promise<CurrentImage> {
  const errors: Finding[] = [];
  const source = await collectError(errors, () => resolveImage(image, architecture, `${PLACE}.image`));
  const newest = members.toSorted((a, b) => a.member.builtAt.localeCompare(b.member.builtAt)).at(-1);
  const sha256 = source?.sha256 ?? newest?.metadata.build.image;
  const uploadedBytes = sha256
    ? await uploadedImageBytes(new Virsh(libvirtUri), pool, imageVolume(owner, sha256))
    : undefined;
  const file = image.stream ?? image.file;
  return {
    source,
    sha256,
    uploadedBytes,
    errors,
    isAbsent: file !== undefined && !existsSync(resolvePath(file)),
  };
}
