import type { Clone } from "../../machine-api/clones/clone.ts";
import type { Architecture } from "../../machine-api/clones/eligibility.ts";
import type { MachineSet } from "../../machine-api/objects.ts";
import type { Image } from "./image.ts";
import type { PoolTemplate } from "./template.ts";

/** The MachineSet of one pool in one zone. */
export interface PoolSet extends Clone, Image, PoolTemplate {
  pool: string;
  zone: string;
  /** Unset once the source has been deleted, or has left the zone. */
  source: MachineSet | undefined;
  architecture: Architecture;
  /** How much of `replicas` is an unfinished rollout's. */
  surge: number;
  /** An adopted set keeps its own, until the config decides its count. */
  keepsDeletePolicy: boolean;
}
