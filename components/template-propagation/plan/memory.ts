// The component's memory: its cluster, its owner name, and the last two versions of each Template. A cluster
// keeps no earlier version, and a VM made since the last run may come from the one that was just replaced.
import { sameJson } from "../../platform/json.ts";
import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import { appliedBy, entriesFromFiles } from "./files/applied-templates.ts";
import type { Remembered } from "./current-state.ts";
import type { Catalog } from "../sources/templates/catalog.ts";
import { type Versions, versionsOf } from "../sources/templates/versions.ts";
import { pack, unpack } from "./packing.ts";

/** The memory as the state holds it. */
export interface Kept {
  cluster: ClusterIdentity;
  /** `Versions`, packed. */
  templates: string;
  /** The name under which the stack first applied `files`, so that it still owns them after a rename. */
  owner?: string | undefined;
  /**
   * The Templates in `files` that this stack has made, adopted or reclaimed. The owner name cannot tell, since a
   * stack of another organization or backend can have it too. Earlier releases did not keep this.
   */
  files?: string[] | undefined;
}

/** Whoever may make Templates must not be able to grow the state without end. A cluster has about 100 stock ones. */
const MAX_ABSENT = 500;

export interface Offered extends Kept {
  moveTo?: string | undefined;
  /** Those of `files` that are this stack's only if it remembers them. */
  contested?: string[];
}

/** What this run tells the memory. `owner` is the component's owner name under the stack's present name. */
export function offer(
  spec: ResolvedSpec,
  cluster: ClusterIdentity,
  catalog: Catalog,
  owner: string,
): Offered {
  // A stack that was renamed before its memory kept a name finds its Templates under another one. Keeping
  // today's name then would lock it out for good; keeping none lets the user rename it back.
  const files = entriesFromFiles(catalog);
  const ownsFiles = files.length > 0 && files.every((entry) => (appliedBy(entry) || owner) === owner);
  return {
    cluster,
    moveTo: spec.cluster.moveTo,
    templates: pack(versionsOf(catalog)),
    ...(ownsFiles && { owner }),
    files: files.map(({ key }) => key),
    contested: files
      .filter((entry) => entry.live && !(appliedBy(entry) ? spec.reclaim : spec.adopt))
      .map(({ key }) => key),
  };
}

export function fold(kept: Kept | undefined, offered: Offered): Kept {
  const old = kept ? unpack<Versions>(kept.templates) : {};
  const present = unpack<Versions>(offered.templates);
  const entries = Object.entries(present).map(([key, seen]) => {
    const all = [...(old[key] ?? []), ...seen];
    return [key, all.filter((version, index) => !sameJson(version, all[index + 1])).slice(-2)];
  });
  // A Template that is deleted and made again is absent for a while. The longest absent come last, and go first.
  const absent = Object.entries(old).filter(([key]) => !Object.hasOwn(present, key));
  const versions = Object.fromEntries([...entries, ...absent.slice(0, MAX_ABSENT)]) as Versions;
  const owner = kept?.owner ?? offered.owner;
  return {
    cluster: keepCluster(kept?.cluster, offered.cluster, offered.moveTo),
    // Two builds of zlib may pack the same data differently.
    templates: kept && sameJson(versions, old) ? kept.templates : pack(versions),
    ...(owner && { owner }),
    files: ownFiles(kept, offered),
  };
}

function ownFiles(kept: Kept | undefined, { files = [], contested = [] }: Offered): string[] | undefined {
  // A memory of an earlier release goes by the owner name once more, and stays as it is while it has no files.
  if (kept && !kept.files) return files.length > 0 ? files : undefined;
  return files.filter((key) => !contested.includes(key) || kept?.files?.includes(key));
}

/** The memory as the steps use it. `owner` stands in if none is kept. */
export function recall(kept: Kept, owner: string): Remembered {
  return {
    identity: kept.cluster,
    versions: unpack<Versions>(kept.templates),
    owner: kept.owner ?? owner,
    files: kept.files ?? [],
  };
}
