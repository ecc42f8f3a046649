// Step 2: what the cluster has, and what the stack remembers. Nothing is written.
import { KubeApi } from "../../platform/kube/api.ts";
import { type ClusterIdentity, identify } from "../../platform/kube/cluster-identity.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { SOURCE_KINDS, type SourceKindName } from "../sources/index.ts";
import type { FleetContext, FollowedSources } from "../sources/source.ts";
import type { Catalog } from "../sources/templates/catalog.ts";
import type { Versions } from "../sources/templates/versions.ts";
import { listVms } from "./fleet/list-vms.ts";
import { VmScan } from "./fleet/scan.ts";
import { parseRecord, type StoredRollouts, underConfig } from "./failures/record.ts";
import { UndoStore } from "./failures/undo.ts";

export interface Connection {
  api: KubeApi;
  identity: ClusterIdentity;
}

/** What the stack knows from its earlier runs. */
export interface Remembered {
  identity: ClusterIdentity;
  versions: Versions;
  /** The `shiftyard/applied-by` of the stack's own Templates. */
  owner: string;
  /** The Templates in `files` that this stack may apply. */
  files: string[];
}

export interface CurrentState {
  api: KubeApi;
  catalog: Catalog;
  remembered: Remembered;
  followed: FollowedSources[];
  /** The VMs, in groups or left alone. */
  scan: VmScan;
  undoKey: string | undefined;
}

export async function connect({ cluster }: ResolvedSpec, api = new KubeApi(cluster)): Promise<Connection> {
  return { api, identity: await identify(api) };
}

/** The scan begins before `memory` has resolved, and waits for it only when a VM has no base. */
export async function readCurrentState(
  spec: ResolvedSpec,
  { api }: Connection,
  catalog: Catalog,
  memory: Promise<{ remembered: Remembered }>,
  stored: StoredRollouts,
  vms: AsyncIterable<KubeObject[]> = listVms(api, spec.vmScope, { cached: true }),
): Promise<CurrentState> {
  const context = { api, spec, catalog, versions: async () => (await memory).remembered.versions };
  const [{ remembered }, scanned] = await Promise.all([memory, scanVms(context, stored, vms)]);
  return { api, catalog, remembered, ...scanned };
}

async function scanVms(context: FleetContext, stored: StoredRollouts, vms: AsyncIterable<KubeObject[]>) {
  const followed = new Map<SourceKindName, FollowedSources>();
  for (const name of Object.keys(SOURCE_KINDS) as SourceKindName[]) {
    const sources = await SOURCE_KINDS[name].open(context);
    if (sources) followed.set(name, sources);
  }
  const { api, spec } = context;
  const record = await underConfig(api, spec, parseRecord(stored.record));
  const scan = new VmScan(api, spec, [...followed], record, new UndoStore(stored.key));
  await scan.read(vms);
  return { followed: [...followed.values()], scan, undoKey: stored.key };
}
