// Decides which events call for a run. It keeps a fingerprint of the fields that matter in each object, and
// ignores an event that leaves the fingerprint as it was, as the watcher's own writes do.
import { digest } from "../../components/platform/json.ts";
import type { ListWatchEvent } from "../../components/platform/kube/list-watch.ts";
import { keyOf, type KubeObject, type Metadata } from "../../components/platform/kube/objects.ts";
import {
  type InstancetypeKind,
  KEEP_ANNOTATION,
  Linker,
  type LinkRules,
  linkRulesOf,
  NO_RESTART_MARK,
  objectKey,
  PROPAGATE_MARK,
  RULES_ANNOTATION,
  selectsInstancetype,
  selectsTemplate,
  selectsVm,
  type Spec,
  type TemplateKind,
  type VmRule,
} from "../../components/template-propagation/contract.ts";
import { PERIOD_ANNOTATION } from "./resync.ts";

export interface Trigger {
  cause: "start" | "template" | "vm" | "window" | "resync" | "retry";
  /** `Template openshift/small changed`. */
  reason: string;
}

export const START: Trigger = { cause: "start", reason: "start" };

export type ObjectEvent = Exclude<ListWatchEvent, { type: "FAILED" }>;

export class EventFilter {
  readonly #spec: Spec;
  readonly #linkRules: LinkRules;
  /** It is given no Templates, so that a VM's fingerprint does not change when a Template does. */
  readonly #vmOnlyLinker: Linker;
  readonly #templates: Record<
    TemplateKind,
    Map<string, { fingerprint: string; period: string | undefined }>
  > = {
    Template: new Map(),
    VirtualMachineTemplate: new Map(),
  };
  /** By kind, and then by name. */
  readonly #instancetypes = new Map<string, Map<string, string>>();
  readonly #vms = new Map<string, string>();
  readonly #listed = new Set<string>();

  constructor(spec: Spec) {
    this.#spec = spec;
    this.#linkRules = linkRulesOf(spec);
    this.#vmOnlyLinker = new Linker([], this.#linkRules);
  }

  /** Each followed Template, with its `reconcile-period` if it has one. */
  get periods(): { template: string; period: string | undefined }[] {
    return Object.values(this.#templates)
      .flatMap((ofKind) => [...ofKind])
      .map(([template, { period }]) => ({ template, period }));
  }

  onTemplateEvent(
    namespace: string | undefined,
    event: ObjectEvent,
    kind: TemplateKind = "Template",
  ): Trigger[] {
    const { present, gone } = changesIn(event, namespace, this.#templates[kind]);
    const triggers = [
      ...gone.flatMap((key) => this.#recordTemplate(kind, key, undefined)),
      ...present.flatMap((template) => this.#recordTemplate(kind, keyOf(template.metadata), template)),
    ];
    return this.#isFirstList(`${kind} ${namespace}`) ? [START] : triggers;
  }

  /** A deletion calls for no run, since the VMs keep their revisions. */
  onInstancetypeEvent(namespace: string | undefined, event: ObjectEvent, kind: InstancetypeKind): Trigger[] {
    const known = this.#instancetypes.get(kind.kind) ?? new Map<string, string>();
    this.#instancetypes.set(kind.kind, known);
    const { present, gone } = changesIn(event, namespace, known);
    for (const key of gone) known.delete(key);
    const triggers = present.flatMap(({ metadata, spec }): Trigger[] => {
      const key = keyOf(metadata);
      const fingerprint = digest(spec ?? null);
      const before = known.get(key);
      if (selectsInstancetype(this.#spec, metadata)) known.set(key, fingerprint);
      else known.delete(key);
      if (!known.has(key) || before === fingerprint) return [];
      return [
        { cause: "template", reason: `${objectKey(kind, metadata)} ${before ? "changed" : "created"}` },
      ];
    });
    return this.#isFirstList(`${kind.kind} ${namespace}`) ? [START] : triggers;
  }

  onVmEvent(namespace: string | undefined, event: ObjectEvent): Trigger[] {
    const { present, gone } = changesIn(event, namespace, this.#vms);
    for (const key of gone) this.#vms.delete(key);
    const seenBefore = new Set(present.filter(({ metadata }) => this.#vms.has(keyOf(metadata))));
    const changed = present.filter(({ metadata }) => this.#recordVm(metadata));
    if (this.#isFirstList(`vms ${namespace}`)) return [START];
    if (changed.length === 0) return [];
    const followed = new Set(this.periods.map(({ template }) => template));
    const linker = new Linker([...followed], this.#linkRules);
    return changed.flatMap((vm): Trigger[] => {
      const { metadata } = vm;
      const link = linker.resolve(metadata);
      if (link && "template" in link && followed.has(link.template))
        return [{ cause: "vm", reason: `VM ${keyOf(metadata)} follows ${link.template}` }];
      const rule = this.#spec.rules.find((each) => mayChoose(each, metadata));
      if (rule) return [{ cause: "vm", reason: `VM ${keyOf(metadata)} may match rule ${rule.name}` }];
      // Metadata does not show a VM's instancetype. A new VM has the newest revisions anyway.
      return this.#spec.instancetypes && seenBefore.has(vm)
        ? [{ cause: "vm", reason: `VM ${keyOf(metadata)} has other settings` }]
        : [];
    });
  }

  #isFirstList(source: string): boolean {
    const isFirst = !this.#listed.has(source);
    this.#listed.add(source);
    return isFirst;
  }

  #recordTemplate(kind: TemplateKind, key: string, template: KubeObject | undefined): Trigger[] {
    const known = this.#templates[kind];
    const before = known.get(key)?.fingerprint;
    const trigger = (what: string): Trigger[] => [{ cause: "template", reason: `${kind} ${key} ${what}` }];
    if (!template || !selectsTemplate(this.#spec, template, { skipApplied: true }))
      return known.delete(key) ? trigger(template ? "is no longer followed" : "deleted") : [];
    const { labels, annotations = {} } = template.metadata;
    const { objects, parameters, spec } = template;
    const fingerprint = digest([objects, parameters, spec, template.labels, labels, annotations.validations]);
    known.set(key, { fingerprint, period: annotations[PERIOD_ANNOTATION] });
    return fingerprint === before ? [] : trigger(before ? "changed" : "created");
  }

  /** True if the VM is new, has another link, other policies or other rules, or its owner has changed what Shiftyard may do. */
  #recordVm(vm: Metadata): boolean {
    const { uid, labels = {}, annotations = {} } = vm;
    const ownerSettings = [
      ...[PROPAGATE_MARK, NO_RESTART_MARK].flatMap((key) => [labels[key], annotations[key]]),
      annotations[KEEP_ANNOTATION],
    ];
    const policies = this.#spec.policies.map((policy) => selectsVm(policy, vm));
    const rules = this.#spec.rules.map((rule) => mayChoose(rule, vm) && metadataRead(rule, vm));
    const before = this.#vms.get(keyOf(vm));
    const now = digest([uid, this.#vmOnlyLinker.resolve(vm), ownerSettings, policies, rules]);
    this.#vms.set(keyOf(vm), now);
    return before !== now;
  }
}

/** A rule that only reports gives a run nothing to do, and an undo goes by the VM's record, not by its labels. */
function mayChoose(rule: VmRule, vm: Metadata): boolean {
  if (rule.mode !== "undo") return rule.mode !== "report" && selectsVm(rule, vm);
  return selectsVm({ ...rule, selector: "" }, vm) && vm.annotations?.[RULES_ANNOTATION] !== undefined;
}

/** The labels and annotations in a rule's `where`. The watch shows no spec, so an edit there waits for the next run. */
function metadataRead({ where = {} }: VmRule, { labels, annotations }: Metadata): (string | undefined)[] {
  return Object.keys(where).map((path) => {
    const [, map, key = ""] = /^metadata\.(labels|annotations)\.(.+)/.exec(path) ?? [];
    return (map === "labels" ? labels : annotations)?.[key];
  });
}

/** A fresh list also tells what was deleted while the watch was down. */
function changesIn(
  event: ObjectEvent,
  namespace: string | undefined,
  known: ReadonlyMap<string, unknown>,
): { present: KubeObject[]; gone: string[] } {
  if (event.type === "DELETED") return { present: [], gone: [keyOf(event.object.metadata)] };
  if (event.type !== "LISTED") return { present: [event.object], gone: [] };
  const listed = new Set(event.objects.map(({ metadata }) => keyOf(metadata)));
  const inScope = [...known.keys()].filter((key) => !namespace || key.startsWith(`${namespace}/`));
  return { present: event.objects, gone: inScope.filter((key) => !listed.has(key)) };
}
