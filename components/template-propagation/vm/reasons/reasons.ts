// Every reason why a change is not made, a VM is left alone or a guest is not restarted. Code decides by a
// reason's `kind`. Its sentence and its remedies are here, and a kind that is not in this table does not compile.
import { NO_RESTART_MARK, PROPAGATE_MARK } from "../annotations.ts";
import { flowEntry, flowList } from "./flow-list.ts";
import { HAZARDS, type HoldKind } from "./hazards.ts";
import { REMEDIES, type Remedy, type Subject } from "./remedies.ts";

/** What becomes of a change, in rising order of precedence among the parts of one device. */
export const OUTCOMES = [
  "apply",
  "waiting",
  "held",
  "conflict",
  "pinned",
  "ignored",
  "newVmsOnly",
  "reported",
] as const;
export type Outcome = (typeof OUTCOMES)[number];

const entry =
  (outcome: Outcome) =>
  <Details extends object = object>(
    text: string | ((details: Details) => string),
    ...remedies: Remedy[]
  ) => ({
    outcome,
    text: typeof text === "string" ? () => text : text,
    remedies,
  });
const newVmsOnly = entry("newVmsOnly");
const ignored = entry("ignored");
const pinned = entry("pinned");
const conflict = entry("conflict");
const held = entry("held");
const waiting = entry("waiting");
const reported = entry("reported");

/** The other field that a change is withheld for: a part of its device, or of the same revision. */
export interface Cause {
  cause?: { path: string; is: "partner" | "matcher" | "inRevision" } | undefined;
}
type Edit = Cause & { restored: boolean };
type Template = { template: string };
type Objects = { objects: string[] };
type Timeout = { seconds: number };
type Sign = { sign: keyof typeof SIGNS };

const SIGNS = { ready: "its readiness", agent: "its guest agent" };

const it = ({ cause }: Cause) =>
  !cause
    ? "it"
    : {
        partner: "what goes with it",
        matcher: cause.path,
        inRevision: `${cause.path}, and a revision is whole`,
      }[cause.is];
const editor = ({ restored }: Edit) => (restored ? "a restore or the owner" : "the owner");

const MANAGERS = {
  controller: "a controller, such as a VirtualMachinePool, owns them",
  gitops: "Argo CD or Flux tracks them",
  import: "MTV imported them",
};

const CHANGE_NOT_MADE = {
  identity: newVmsOnly("it identifies the VM"),
  templateLink: newVmsOnly("it ties the VM to its Template"),
  kubeVirtDefault: newVmsOnly("KubeVirt would fill in today's default"),
  setByInstancetype: newVmsOnly("the VM's instancetype sets it"),
  existingDisk: newVmsOnly("an existing disk is not made again"),
  generatedValue: newVmsOnly("it would replace a generated value"),
  inferredOnce: newVmsOnly("KubeVirt infers it only when a VM is made"),
  expandedByKubeVirt: newVmsOnly("KubeVirt's referencePolicy has replaced it with its values in the VM"),
  ignoredByPolicy: ignored<Cause & { policy: number }>(
    (reason) => `policies[${reason.policy}] ignores ${it(reason)}`,
    "stopIgnoring",
  ),
  setByRule: ignored<{ rule: string }>(({ rule }) => `rule ${rule} sets it, and wins`, "dropRule"),
  reportOnly: reported("its mode is report", "writeMode"),
  keptByOwner: pinned<Cause>((reason) => `the owner pinned ${it(reason)}`, "stopKeeping"),
  chosenRevision: pinned("the owner chose it with revisionName", "clearRevisionName"),
  changedByOwner: conflict<Edit>(
    (reason) => `${editor(reason)} changed ${it(reason)}`,
    "byHand",
    "useTemplate",
    "keep",
  ),
  // What an owner removed stays removed under any `onConflict`.
  removedByOwner: conflict<Edit>((reason) => `${editor(reason)} removed ${it(reason)}`, "byHand", "keep"),
  needsAllow: held<{ allow: HoldKind[]; hazard?: HoldKind }>(
    ({ allow: [first = "otherHardware"], hazard = first }) => HAZARDS[hazard],
    "allow",
    "ignore",
    "keep",
  ),
  lessThroughput: held<{ allow: HoldKind[] }>(
    "the VM has several vCPUs, and would lose throughput",
    "allow",
    "ignore",
    "keep",
  ),
  wholeRevision: held<{ allow: HoldKind[] }>(
    "a revision is whole, and another of its changes is held",
    "allow",
    "keep",
  ),
  sizingSwitch: held(
    "a switch to or from an instancetype is not carried over; make it by hand",
    "switchByHand",
    "ignore",
  ),
  unknownParameter: held<{ names: string[] }>(
    ({ names }) => `this VM's value of ${names.join(", ")} is not known; give it a default`,
    "parameterDefault",
    "keep",
  ),
  unclearParameter: held<{ names: string[] }>(
    ({ names }) =>
      `this VM's value of ${names.join(", ")} cannot be told from its text; make the change by hand`,
    "byHand",
    "keep",
  ),
  replacedWhole: held(
    "it is replaced as a whole, so its parts cannot be checked; change it by hand",
    "byHand",
    "keep",
  ),
  diskNameTaken: held("the VM has another disk of that name", "renameDisk", "keep"),
  sharedDataVolume: held(
    "VMs would share one DataVolume; put the VM's name parameters in its name",
    "nameDataVolume",
    "keep",
  ),
  foreignDataVolume: held(
    "the VM's name does not fit the template's, so it could get another VM's DataVolume",
    "keep",
  ),
  instancetypeForbids: held(
    "the VM's instancetype sets it, so KubeVirt would refuse it",
    "passOverInstancetypes",
    "keep",
  ),
  frozenByRevision: held("it is frozen until the owner clears its revisionName", "clearRevisionName", "keep"),
  missingInstancetype: held<{ name: string }>(
    ({ name }) => `there is no ${name}, so KubeVirt would not start the VM`,
    "createInstancetype",
    "keep",
  ),
  missingRevision: held(
    "the VM's revision is missing, so what would change cannot be told",
    "restoreRevision",
  ),
  revisionRefused: held<{ rule: string }>(
    ({ rule }) => `KubeVirt would refuse it: ${rule}`,
    "meetRule",
    "keep",
  ),
  cannotMigrate: held(
    "the VM cannot migrate, so KubeVirt might evict it; stop it, or let Shiftyard restart it",
    "stopOrRestart",
    "keep",
  ),
  noMigrations: held<{ evicts: boolean }>(
    ({ evicts }) =>
      `KubeVirt's workloadUpdateMethods lacks LiveMigrate, so ${evicts ? "it would evict the guest" : "the hotplug would never end"}`,
    "enableMigrations",
    "stopOrRestart",
    "keep",
  ),
  noNicMigration: held(
    "KubeVirt starts the migration that a NIC needs only from 1.6 on",
    "stopOrRestart",
    "keep",
  ),
  settingsUnknown: held(
    "KubeVirt's settings cannot be read, and under some of them it would harm the VM",
    "readKubeVirt",
    "keep",
  ),
  revisionsFrozen: held(
    "under its referencePolicy, KubeVirt would never record the VM's new revision",
    "referencePolicy",
    "keep",
  ),
  overcommittedPassthrough: held<{ device: string }>(
    ({ device }) => `with ${device}, the guest would not start with more memory than the VM requests`,
    "requestAllMemory",
    "keep",
  ),
  blocksDrain: held<{ allow: HoldKind[] }>(HAZARDS.blockDrain, "allow", "ignore", "keep"),
  noNode: held<{ allow: HoldKind[]; fields: string[] }>(
    ({ fields }) => `no Node suits the VM's ${fields.join(" and ")}`,
    "addNode",
    "allow",
    "keep",
  ),
  dependsOnWithheld: held<{ ignored: boolean }>(
    ({ ignored }) => `it depends on a change that is ${ignored ? "ignored, " : ""}held or pinned`,
    "liftOther",
    "keep",
  ),
  missingObject: held<Objects>("it needs an object that is missing", "createObjects", "keep"),
  perhapsMissingObject: held<Objects>(
    "it needs an object that only new VMs get, and this login may not look for it",
    "widerLogin",
    "keep",
  ),
  deselected: held<Objects>("the VM would no longer be selected", "changeSelectors", "keep"),
  perhapsDeselected: held<Objects>(
    "the VM may no longer be selected, and this login may not look at the selector",
    "widerLogin",
    "keep",
  ),
  changedSincePlan: held<Objects>("the VM has changed since the plan; a later run takes it"),
  recordOnly: held("recordOnly is set", "stopRecordOnly"),
  windowClosed: waiting("rollout.window is closed", "runInWindow"),
};

const VM_NOT_WRITTEN = {
  brokenRule: held<{ rule: string }>(({ rule }) => rule, "meetRule", "keep"),
  serverRefuses: held<{ detail: string }>(
    ({ detail }) => `the server refuses it: ${detail}`,
    "meetRule",
    "keep",
  ),
  noRoom: held<{ for: "annotations" | "object" }>(
    (reason) =>
      `the server has no room for it: with Shiftyard's records, ${
        reason.for === "annotations"
          ? "its annotations would exceed 256 KiB. Remove or shorten some"
          : "the VM would exceed etcd's limit of 1.5 MiB. Make it smaller"
      }`,
    "makeRoom",
  ),
  changeFailed: held<{ vm: string }>(
    ({ vm }) => `the change failed on ${vm}`,
    "fixSource",
    "retry",
    "leaveVmOut",
  ),
};

const VM_FAILED = {
  notReady: held<Timeout & { status: string }>(
    ({ seconds, status }) =>
      `no new instance became Ready after its restart within ${seconds} s (its status is ${status})`,
  ),
  signMissing: held<Timeout & Sign>(
    ({ sign, seconds }) => `${SIGNS[sign]} did not come back within ${seconds} s`,
  ),
  signLost: held<Timeout & Sign>(
    ({ sign, seconds }) => `it came back, but lost ${SIGNS[sign]} within the soak of ${seconds} s`,
  ),
  liveUpdateStuck: held<Timeout & { pending: string }>(
    ({ seconds, pending }) => `its live update did not finish within ${seconds} s: ${pending}`,
  ),
  kubeVirtFailure: held<{ detail: string }>(({ detail }) => `KubeVirt reports a Failure: ${detail}`),
  requestFailed: held<{ detail: string }>(({ detail }) => detail),
};

const AFTER_FAILURE = {
  rollingBack: held("its rollback is not finished, and the next run goes on with it"),
  rolledBack: held("it was rolled back, and is healthy again"),
  notRecovered: held("it has its earlier values back, but its guest is still not healthy"),
  leftAsItIs: held("it was left as it is, since rollout.onFailure is leave"),
  nothingToRollBack: held("Shiftyard has no change on it to roll back"),
  persistentState: held(
    "it was not rolled back, since KubeVirt would delete any persistent TPM or EFI state that it has gained",
  ),
  diskInUse: held<{ disk: string }>(
    ({ disk }) =>
      `it was not rolled back, since that would unplug ${disk}, to which its guest may be writing`,
  ),
  rollbackRefused: held<{ detail: string }>(
    ({ detail }) => `it was not rolled back, since the server refuses that: ${detail}`,
  ),
};

const VM_WAITS = {
  peerDown: waiting<{ peer: string }>(({ peer }) => `its peer ${peer} is not healthy`),
  budgetSpent: waiting<{ budget: string }>(
    ({ budget }) => `the PodDisruptionBudget ${budget} allows no further VM to be down`,
  ),
  busy: waiting<{ with: "migration" | "snapshot" | "restore" | "export" }>(
    (reason) => `its ${reason.with} is under way`,
  ),
  noCanary: waiting("no VM could be the canary for its change"),
  awaitsRestart: waiting("its guest lacks a change until it restarts"),
  rolloutStopped: waiting<{ because: string }>(({ because }) => because),
};

const NOT_RESTARTED = {
  noRestartMark: held(`the VM has ${NO_RESTART_MARK}`),
  runStrategy: held("KubeVirt does not restart a VM with this runStrategy"),
  lastingFailure: held("KubeVirt reports a Failure, and might not start it again"),
  paused: held("the guest is paused, and a restart would lose its memory"),
  withdrawnValue: held("while a change is held, it could boot with a value that its source has withdrawn"),
};

// Worded for a list of VMs.
const LEFT_ALONE = {
  optedOut: held(`their owners opted out with ${PROPAGATE_MARK}`, "optIn"),
  beingDeleted: held("they are being deleted"),
  managed: held<{ manager: keyof typeof MANAGERS }>(
    ({ manager }) => `${MANAGERS[manager]}; to write them anyway, set vms.includeManaged: [${manager}]`,
    "optInManaged",
  ),
  importUnderWay: held("they wait for a guest to migrate in from another cluster; a later run takes them"),
  snapshotUnderWay: held("a snapshot or restore is under way; a later run takes them"),
  notReviewed: held("they need a change that the saved plan does not show; plan again"),
  cannotMerge: held<{ problem: string }>(({ problem }) => `cannot be merged: ${problem}`),
  internalError: held<{ trace: string }>("Shiftyard met an error of its own in planning them"),
  unknownBase: held<Template & { release: string | undefined }>(
    ({ template, release = "an earlier release" }) =>
      `base unknown: they come from ${template} at ${release}; add that release to history, or set adoptUnknown to count from today`,
    "addRelease",
  ),
  baseOfEitherKind: held<Template & { other: string }>(
    ({ template, other }) =>
      `they have no base, and may come from the ${other} that is also named ${template}; delete that, or set adoptUnknown`,
  ),
  templateGone: held<Template>(({ template }) => `their Template ${template} is gone`, "moveToTemplate"),
  templateBroken: held<Template>(({ template }) => `their Template ${template} has errors`),
  twoKinds: held<Template>(
    ({ template }) =>
      `both a Template and a VirtualMachineTemplate are named ${template}, and a VM's link does not say which it means; delete one, or keep one kind in kinds`,
  ),
  otherKind: held<Template & { other: string }>(
    ({ template, other }) => `${template} is a ${other}; to follow it, add ${other} to kinds`,
  ),
  overridesDisagree: held<{ templates: string[] }>(
    ({ templates }) => `links with override name ${templates.join(" and ")}; narrow their selectors`,
  ),
  ambiguousLink: held<{ templates: string[] }>(
    ({ templates }) =>
      `could mean ${templates.join(" or ")}; say which with links, or with the label vm.kubevirt.io/template.namespace`,
    "moveToTemplate",
  ),
  outOfReach: held<Template & { namespace: string }>(
    ({ template, namespace }) =>
      `${template} does not reach their namespace; to let it, add to reach: { template: ${flowEntry(template)}, namespaces: ${flowList([namespace])} }`,
    "moveToTemplate",
  ),
  templateNotFound: held<{ name: string }>(
    ({ name }) => `no Template named ${name} is within reach`,
    "moveToTemplate",
  ),
};

const IN_NO_PLAN = {
  noTemplate: held("it names no Template", "labelVm", "linkBySelector", "useRule"),
  instancetypeNotFollowed: held("it names no Template", "followInstancetypes", "labelVm", "linkBySelector"),
  templateNotFollowed: held<Template & { byLinks: boolean }>(
    ({ template, byLinks }) =>
      `this stack does not follow ${byLinks ? `${template}, which links names` : "its Template"}`,
    "followTemplate",
    "moveToTemplate",
  ),
  otherNamespace: held<{ namespaces: string[] }>(
    ({ namespaces }) => `this stack reads VMs only in ${namespaces.join(", ")}`,
    "addNamespace",
  ),
  notSelected: held<{ selector: string }>(
    ({ selector }) => `it does not match vms.selector, which is "${selector}"`,
    "widenSelector",
  ),
};

/** The reasons under the headings that the manual gives them. */
export const REASON_GROUPS = {
  "Why one change is not made": CHANGE_NOT_MADE,
  "Why none of a VM's changes is made": VM_NOT_WRITTEN,
  "Why a VM has failed": VM_FAILED,
  "What became of a VM that failed": AFTER_FAILURE,
  "Why a VM is left to a later run": VM_WAITS,
  "Why a guest is not restarted": NOT_RESTARTED,
  "Why VMs are left alone": LEFT_ALONE,
  "Why a VM is in no plan": IN_NO_PLAN,
};

export const REASONS = {
  ...CHANGE_NOT_MADE,
  ...VM_NOT_WRITTEN,
  ...VM_FAILED,
  ...AFTER_FAILURE,
  ...VM_WAITS,
  ...NOT_RESTARTED,
  ...LEFT_ALONE,
  ...IN_NO_PLAN,
};

export type ReasonKind = keyof typeof REASONS;

export type Reason<Kind extends ReasonKind = ReasonKind> = {
  [K in Kind]: { kind: K } & Parameters<(typeof REASONS)[K]["text"]>[0];
}[Kind];

/** A VM that is reported, and not written. */
export interface LeftAlone {
  leftAlone: Reason;
}

export function sentenceOf(reason: Reason): string {
  return (REASONS[reason.kind].text as (reason: Reason) => string)(reason);
}

/** A reason as reports hold it. */
export function told(reason: Reason): { kind: ReasonKind; reason: string } {
  return { kind: reason.kind, reason: sentenceOf(reason) };
}

export function outcomeOf(reason: Reason | undefined): Outcome {
  return reason ? REASONS[reason.kind].outcome : "apply";
}

/** What `allow` lacks, if that is all that holds a change. */
export function hazardsOf(reason: Reason | undefined): HoldKind[] {
  return reason && "allow" in reason ? reason.allow : [];
}

/** Each way to lift a reason. */
export function remediesFor(kind: ReasonKind | undefined, subject: Subject): string[] {
  return kind ? REASONS[kind].remedies.map((remedy) => REMEDIES[remedy](subject)) : [];
}
