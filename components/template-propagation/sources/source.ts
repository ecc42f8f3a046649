// What every origin of changes gives. A source only proposes: decide/ rules on all proposals alike.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import type { VmScope } from "../config/scope.ts";
import type { TemplateRules } from "../kubevirt/admission/validations.ts";
import type { Facts } from "../kubevirt/reader.ts";
import type { Change, Move, ShownChange } from "../vm/change.ts";
import type { Path } from "../vm/model/tree.ts";
import type { OtherObject } from "../vm/other-objects.ts";
import type { HoldKind } from "../vm/reasons/hazards.ts";
import type { LeftAlone, Outcome, Reason } from "../vm/reasons/reasons.ts";
import type { Catalog } from "./templates/catalog.ts";
import type { Versions } from "./templates/versions.ts";

export interface Source {
  /** What a saved plan's `version` takes from it. Plan files hold that digest, so this must not change shape. */
  readonly fingerprint: unknown[];
  /** Config of its own. It enters the `version` of every rollout that the source has a part in. */
  readonly settings?: unknown;
  /** Whether it changes VMs that MTV imported, and that so never came from a Template. */
  readonly takesImported?: boolean;
  /** What `fingerprint` lacks of the `source` that a change names. Once either differs, a failed change is tried again. */
  versionOf?(source: string): unknown;
  /** Reads what `propose` will need for this VM. */
  load?(vm: KubeObject): Promise<void>;
  /** `parts` are the VM's parts that a source can set. */
  propose(vm: KubeObject, parts: JsonObject): Proposal | LeftAlone;
  /** What a provider needs to make this source again. It is never stored. */
  order(): Promise<unknown>;
  /** Whether a VM names this source. Without it, a rollout takes only the VMs that its plan has. */
  isNamedBy?(vm: KubeObject): boolean;
  /** Whether the VM has this label or annotation because the source gave it. */
  gave?(vm: KubeObject, key: string): boolean;
  /** The models of the VMs that it describes. */
  models?(): JsonObject[];
}

export interface Proposal {
  /** It has no changes. If no proposal has any, the VM is not looked into. */
  idle: boolean;
  /** Only the source that a VM was made from has one. */
  view?(): View;
  /** The facts, with what this source knows of them. */
  withFacts?(facts: Facts): Facts;
  changes(context: ChangeContext): ProposedChange[];
  /** The fields of `View.live` at which it wins over earlier sources, whether or not it changes them now. */
  overrules?(live: JsonObject): Overruling[];
  /** For a VM that was not made from this source: in how many fields the two differ. */
  differingFields?: number | undefined;
  /**
   * Adds to the VM to write what it must remember of these outcomes. Without any, the VM takes none of its changes
   * for now.
   */
  remember(vm: JsonObject, outcomes?: Outcomes): Recorded;
}

export interface Overruling {
  path: Path;
  /** Why an earlier source's change there is not made. */
  reason: Reason;
}

export type Outcomes = ReadonlyMap<Change, Outcome>;

/** A VM, lined up with what it was made from. */
export interface View {
  /** The VM's model. Its devices are filed under the source's keys for them, which every change's path uses. */
  live: JsonObject;
  /** The model of the source's VM, and that VM with this one's parameter values. */
  model: JsonObject;
  rendered(): JsonObject;
  /** The fields that the source has moved elsewhere. */
  moves: readonly Move[];
  /** The objects that the source makes beside a new VM. */
  otherObjects(): OtherObject[];
  /** The validations for a VM that carries none. */
  validations?: TemplateRules;
  /** What an error about this VM must not quote. */
  secrets(): string[];
}

export interface ChangeContext {
  /** The view's model of the VM. */
  live: JsonObject;
  /** The spec of the VM's instancetype, if it has one that can be read. */
  instancetype(): JsonObject | undefined;
  /** Whether the settings and the objects beside the VM let it lose this field. */
  mayRemove(path: Path): boolean;
  /** The running guest's value, where the VM asks for another that it has not booted with yet. */
  bootedValue(path: Path): Json | undefined;
}

export interface ProposedChange extends Change {
  /** Whether the VM's owner has changed or removed what the source last gave it there. */
  edited?: boolean;
  /** What the source last gave it there. */
  renderedBase?: Json | undefined;
  /** Whether it only puts back what the VM had before this source changed it. */
  givesBack?: boolean;
  /** Why it is not made, whatever the settings say. */
  veto?: Reason | undefined;
  /** Why it is not made, unless it is ignored, pinned or in conflict anyway. */
  hold?: Reason | undefined;
  /** What `allow` must name for it, besides what the field itself calls for. */
  hazards?: HoldKind[];
  /** What its source allows, besides what the settings do. */
  allow?: HoldKind[];
  /** Changes that it is not made without. They do not wait for it. */
  requires?: ProposedChange[];
  /** Changes with the same unit are all made, or none is. By default, a device's parts are one unit. */
  unit?: string | undefined;
  /** The ControllerRevision that it names. Such a change stands for all that the revision does to the guest. */
  revision?: KubeObject;
  /** The change as the plan shows it, or for a revision, one field of it. Secrets are masked here. */
  show(field?: Change): ShownChange;
}

export interface Recorded {
  vm: JsonObject;
  /** Whether this is the first that the VM remembers of the source. */
  isFirst?: boolean;
  warnings?: string[];
}

/** A kind of source, as index.ts lists them. */
export interface SourceKind {
  /** In the program. Undefined if the stack follows none of this kind. */
  open(context: FleetContext): Promise<FollowedSources | undefined>;
  /** In a provider: gives the function that turns each `Source.order` back into its source. */
  restorer(context: { api: KubeApi; scope: VmScope }): (order: never) => Source;
}

export interface FleetContext {
  api: KubeApi;
  spec: ResolvedSpec;
  catalog: Catalog;
  /** What the stack remembers. This resolves only once the memory's provider has started. */
  versions(): Promise<Versions>;
}

/** All the sources of one kind that a stack follows. */
export interface FollowedSources {
  /** The key of the rollout that the VM is in, unless an earlier kind has taken the VM. */
  link(vm: KubeObject): string | LeftAlone | undefined;
  /** The source for the VMs of a rollout: one of its own, or of an earlier kind. */
  sourceFor(key: string): Source;
  /** The keys that a policy's `templates` may name. */
  existing: Iterable<string>;
  /** What is amiss, once every VM is linked. `rollouts` are the keys of those that have VMs. */
  notes(rollouts: readonly string[]): string[];
  errors?(): string[];
}
