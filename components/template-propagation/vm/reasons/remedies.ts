// What a person can do about a reason. reasons.ts says which remedies each kind has.
import { someOf } from "../../../platform/text.ts";
import { KEEP_ANNOTATION, LINK_LABELS, NO_RESTART_MARK, PROPAGATE_MARK } from "../annotations.ts";
import { nameOf, namespaceOf } from "../kinds.ts";
import { flowList } from "./flow-list.ts";

/** What a remedy is about: a change as the plan has it, or a VM and the Template that it names. */
export interface Subject {
  path?: string;
  causedBy?: string;
  to?: string | undefined;
  allow?: string[];
  objects?: string[];
  vm?: string;
  template?: string;
}

const linkRule = (more: string) =>
  `add to templatePropagation.links:\n{ selector: LABEL=VALUE, template: NAMESPACE/TEMPLATE${more} }`;

/** A remedy that ends with a command or with config has its own line breaks, so that it can be pasted. */
export const REMEDIES = {
  allow: ({ allow = [] }) =>
    `set allow: [${allow.join(", ")}], in a policy that matches this VM or for the whole stack`,
  ignore: ({ path }) =>
    `to do without it, set ignore: [${JSON.stringify(path)}] in a policy that matches this VM`,
  stopIgnoring: ({ path, causedBy = path }) =>
    `take ${causedBy}, or the path above it, out of that policy's ignore`,
  keep: ({ path }) => `to keep the VM as it is, add ${path} to its annotation ${KEEP_ANNOTATION}`,
  stopKeeping: ({ path, causedBy = path }) =>
    `take ${causedBy}, or the path above it, out of the VM's annotation ${KEEP_ANNOTATION}`,
  byHand: ({ path, causedBy, to }) => {
    if (causedBy) return `make this change and that of ${causedBy} on the VM, in one edit`;
    return to === undefined ? `remove ${path} from the VM` : `give the VM's ${path} the source's value`;
  },
  switchByHand: () => "change the VM's instancetype, CPU and memory as the source has, in one edit",
  useTemplate: () =>
    "set onConflict: useTemplate, in a policy or for the whole stack; the change may then be held like any other",
  dropRule: () => "to have the VM follow its Template there, set mode: undo on that rule",
  writeMode: () => "to make the change, set mode: write on that rule",
  passOverInstancetypes: ({ path }) =>
    `give such VMs another spec.instancetype.name instead, and keep this rule to the others with where: { ${JSON.stringify(path)}: "*" }`,
  parameterDefault: () => "give that parameter a default in the Template",
  renameDisk: () => "give the disk another name in the Template",
  nameDataVolume: () => "put the parameters of the VM's name into the DataVolume's name in the Template",
  clearRevisionName: () => "remove revisionName from the VM's spec",
  restoreRevision: () => "restore the VM's ControllerRevision, or change the name that its spec asks for",
  createInstancetype: () =>
    "create that instancetype or preference, or correct its name in the Template or rule",
  createObjects: ({ objects = [] }) => `create ${someOf(objects, 10)}`,
  changeSelectors: ({ objects = [] }) =>
    `have ${someOf(objects, 10)} select the VM by a label that it has now and will keep`,
  widerLogin: () => "run with a login that may list these objects",
  stopOrRestart: () =>
    `stop the VM and run \`up\`, or let Shiftyard restart it: that needs restart: ifRequired, and no ${NO_RESTART_MARK} on the VM`,
  enableMigrations: () =>
    "set workloadUpdateMethods: [LiveMigrate] under spec.workloadUpdateStrategy in the KubeVirt object",
  readKubeVirt: () => "run with a login that may list kubevirts.kubevirt.io in all namespaces",
  referencePolicy: () =>
    "set referencePolicy: reference under spec.configuration.instancetype in the KubeVirt object",
  requestAllMemory: () =>
    "remove the VM's domain.resources.requests.memory or its instancetype's overcommitPercent, so that it requests all of the guest's memory. Under KubeVirt's memoryOvercommit, request it all instead",
  addNode: () => "add a Node that suits the VM, or correct the value in its source",
  liftOther: () => "lift the hold or pin on the other change",
  meetRule: () => "change the VM or its source so that the rule is met",
  makeRoom: () => "remove what the VM no longer needs, such as a long annotation",
  stopRecordOnly: () => "remove templatePropagation.recordOnly",
  runInWindow: () => "run `up` while rollout.window is open, or stop the VM first",
  fixSource: () => "revert or correct the change at its source; any edit there gives it another try",
  retry: () =>
    "to try it again as it is, give rollout.retry a value that it has not had, such as the next number",
  leaveVmOut: () =>
    "to let the other VMs go on, raise rollout.maxFailures, or ignore the path in a policy that matches the VM that failed",

  optIn: () => `remove the VM's label or annotation ${PROPAGATE_MARK}`,
  optInManaged: ({ vm = "" }) =>
    `to write this VM alone:\noc label vm ${nameOf(vm)} -n ${namespaceOf(vm)} ${PROPAGATE_MARK}=true`,
  labelVm: ({ vm = "" }) =>
    `oc label vm ${nameOf(vm)} -n ${namespaceOf(vm)} \\\n  ${LINK_LABELS.name}=TEMPLATE ${LINK_LABELS.namespace}=NAMESPACE`,
  linkBySelector: () => `to link many VMs by a label that they have, ${linkRule("")}`,
  useRule: ({ vm = "" }) =>
    `to change it without a Template, add to templatePropagation.rules:\n{ name: my-rule, namespaces: ${flowList([namespaceOf(vm)])}, set: { FIELD: VALUE } }`,
  moveToTemplate: () => `to have it follow another Template, ${linkRule(", override: true")}`,
  followTemplate: ({ template = "" }) =>
    `have templatePropagation.namespaces include ${namespaceOf(template)}, and any names or selector there include ${nameOf(template)}`,
  followInstancetypes: () =>
    "to follow its instancetype and preference, have templatePropagation.instancetypes select them",
  addRelease: () =>
    "Stock releases are in data/common-templates-bundle/ of https://github.com/kubevirt/ssp-operator, as common-templates-RELEASE.yaml. Add them, or their folder, to history, or set adoptUnknown to count from today.",
  addNamespace: ({ vm = "" }) =>
    `add ${namespaceOf(vm)} to templatePropagation.vms.namespaces if that is set, and otherwise to reach or namespaces`,
  widenSelector: () => "label the VM so that it matches, or widen templatePropagation.vms.selector",
} satisfies Record<string, (subject: Subject) => string>;

export type Remedy = keyof typeof REMEDIES;
