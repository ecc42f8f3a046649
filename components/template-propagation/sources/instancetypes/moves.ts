import type { KubeObject } from "../../../platform/kube/objects.ts";
import type { Matcher } from "../../kubevirt/instancetypes/expand.ts";
import type { FollowedObject } from "./objects.ts";

/** A VM's revision that is behind, and the one that would replace it. */
export interface RevisionMove {
  matcher: Matcher;
  /** The object's key. */
  source: string;
  object: FollowedObject;
  revision: KubeObject;
  /** Why the VM keeps its revision, whatever has changed. */
  whyNot?: { outcome: "pinned" | "held"; reason: string };
}
