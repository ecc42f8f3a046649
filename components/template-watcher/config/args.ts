// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";
import type { ClusterArgs } from "../../platform/config/cluster-args.ts";

/** Runs `shiftyard watch` in the cluster, with only the rights that it needs. */
export interface TemplateWatcherArgs {
  /** How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
  readonly cluster?: Input<ClusterArgs>;
  /** The image, built from Shiftyard's Containerfile. */
  readonly image: Input<string>;
  /** An existing namespace for the watcher. A change replaces all its objects. Default: `shiftyard`. */
  readonly namespace?: Input<string>;
  /** The name of its objects. A change replaces them. Default: `shiftyard-watcher`. */
  readonly name?: Input<string>;
  /** What it follows: a `templatePropagation` section without `files`. Its rights follow from this. */
  readonly propagation?: Input<Readonly<Record<string, Input<unknown>>>>;
  /** A Template that would change more running VMs than this changes none. Default: `50`. */
  readonly maxRunningVms?: Input<number>;
  /**
   * A run that would change the spec of more running VMs than this, over all Templates, changes none.
   * Default: `100`.
   */
  readonly maxRunningVmsPerRun?: Input<number>;
  /** The pause between runs that no event asks for, or 0 for none. Default: `600`. */
  readonly resyncSeconds?: Input<number>;
  /** The class of the volume for its state, if not the cluster's default. A change replaces the volume. */
  readonly storageClass?: Input<string>;
  /** The size of that volume. Default: `1`. */
  readonly storageGiB?: Input<number>;
  /** The pod's memory limit. Default: `2`. */
  readonly memoryGiB?: Input<number>;
  /** Whether `up` waits until the watcher has passed its first preview. Default: `true`. */
  readonly waitForReady?: Input<boolean>;
  /**
   * After a lost state file, set this for one `up` to confirm that the watcher with this stack's name is
   * its own. Default: `false`.
   */
  readonly reclaim?: Input<boolean>;
}
