// Step 2: what the cluster has, and what the stack remembers. Nothing is written.
import { KubeApi } from "../../platform/kube/api.ts";
import { type ClusterIdentity, identify } from "../../platform/kube/cluster-identity.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { RevisionIndex } from "../sources/instancetypes/revisions.ts";
import type { Catalog } from "../sources/templates/catalog.ts";
import { Linker } from "../sources/templates/links.ts";
import type { Versions } from "../sources/templates/versions.ts";
import { listVms } from "./list-vms.ts";
import { type ScannedTemplate, VmScan } from "./scan.ts";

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
  /** The Templates that have VMs, with those VMs in groups. */
  templates: ScannedTemplate[];
  /** VM names, by the reason that they are not written. */
  leftAlone: VmScan["leftAlone"];
  /** The errors of the cluster's Templates that have VMs. */
  errors: string[];
  notes: string[];
}

export async function connect({ cluster }: ResolvedSpec): Promise<Connection> {
  const api = new KubeApi(cluster);
  return { api, identity: await identify(api) };
}

/** The scan begins before `memory` has resolved, and waits for it only when a VM has no base. */
export async function readCurrentState(
  spec: ResolvedSpec,
  { api }: Connection,
  catalog: Catalog,
  memory: Promise<{ remembered: Remembered }>,
  vms: AsyncIterable<KubeObject[]> = listVms(api, spec.vmScope, { cached: true }),
): Promise<CurrentState> {
  const scan = new VmScan(api, {
    catalog,
    history: spec.historyTemplates,
    linker: new Linker(catalog.existing, spec.linkRules),
    revisions: new RevisionIndex(api, spec.vmScope),
    settings: spec.settings,
    concurrency: spec.rollout.concurrency,
    isWindowClosed: () => spec.opening?.isOpen === false,
    versions: async () => (await memory).remembered.versions,
  });
  const [{ remembered }] = await Promise.all([memory, scan.read(vms)]);
  const { templates, leftAlone, notes } = scan;
  const errors = [...scan.withErrors].flatMap((entry) => entry.errors);
  return { api, catalog, remembered, templates, leftAlone, errors, notes };
}
