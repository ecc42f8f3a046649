// One Template as a source: it finds each VM's base, and proposes what the Template has changed since.
import { getOrMake } from "../../../platform/collections.ts";
import { ShiftyardError } from "../../../platform/errors.ts";
import { type JsonObject, sameJson } from "../../../platform/json.ts";
import type { KubeObject, Metadata } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { LinkRules } from "../../config/link-rules.ts";
import { BASE_ANNOTATION, LINK_LABELS } from "../../vm/annotations.ts";
import { nameOf, namespaceOf } from "../../vm/kinds.ts";
import { toModel } from "../../vm/model/model.ts";
import { mergeableParts, refuseOversized } from "../../vm/model/parts.ts";
import { getAt, setAt } from "../../vm/model/tree.ts";
import type { LeftAlone } from "../../vm/reasons/reasons.ts";
import { isImported } from "../../vm/status.ts";
import type { Proposal, Recorded, Source } from "../source.ts";
import { Linker, linkOf } from "./links.ts";
import { bestFit, chooseBase, releaseOf } from "./merge/adoption.ts";
import { BaseReader, encodeBase } from "./merge/base.ts";
import { Comparison } from "./merge/comparison.ts";
import { Merge } from "./merge/merge.ts";
import { hasUnseenRestore, restoreWarning, rewoundBase, withRestoreSeen } from "./merge/restores.ts";
import { ownerChanges } from "./owner-changes.ts";
import { substitute } from "./parameters/substitute.ts";
import type { TemplateVm } from "./template-vm.ts";
import type { KnownTemplate } from "./versions.ts";

export interface TemplateOrder {
  known: KnownTemplate;
  adoptUnknown: boolean;
  rules: LinkRules;
  /** Every Template of this name, since a link with no namespace could mean any of them. */
  sameName: string[];
}

export class TemplateSource implements Source {
  readonly #order: TemplateOrder;
  readonly #known: KnownTemplate;
  readonly #learn: ((vm?: KubeObject) => Promise<void>) | undefined;
  readonly #linker: Linker;
  readonly #bases: BaseReader;
  readonly #encoded = new WeakMap<TemplateVm, string>();
  readonly #comparisons = new WeakMap<TemplateVm, Map<TemplateVm, Comparison>>();

  /** `learn` adds the versions that the stack remembers to the order, once they have come. */
  constructor(order: TemplateOrder, learn?: (vm?: KubeObject) => Promise<void>) {
    this.#order = order;
    this.#known = order.known;
    this.#learn = learn;
    this.#linker = new Linker(order.sameName, order.rules);
    this.#bases = new BaseReader(order.known.templateVms);
  }

  get fingerprint(): unknown[] {
    const { templateVms, validations } = this.#known;
    return [templateVms.map(({ declaredOnly, ...templateVm }) => templateVm), validations];
  }

  async order(): Promise<TemplateOrder> {
    await this.#learn?.();
    return this.#order;
  }

  /** Only a VM that has no base, or was restored, needs the remembered versions. The others do not wait. */
  async load(vm: KubeObject): Promise<void> {
    if (!storedBase(vm) || hasUnseenRestore(vm.metadata)) await this.#learn?.(vm);
  }

  isNamedBy({ metadata }: KubeObject): boolean {
    return sameJson(this.#linker.resolve(metadata), { template: this.#known.key });
  }

  models(): JsonObject[] {
    return this.#known.templateVms.map(({ vm }) => toModel(vm));
  }

  gave(vm: KubeObject, key: string): boolean {
    const stored = storedBase(vm);
    const parts = mergeableParts(vm);
    const bases = stored
      ? [this.#bases.read(stored, parts)]
      : this.#known.candidates.map(({ templateVm }) => templateVm);
    const path = ["metadata", vm.metadata.labels?.[key] === undefined ? "annotations" : "labels", key];
    return bases.some((base) => {
      const given = getAt(base.vm, path);
      return given && substitute(given, this.#compare(base).align(parts).before) === getAt(parts, path);
    });
  }

  propose(vm: KubeObject, parts: JsonObject): Proposal | LeftAlone {
    const stored = storedBase(vm);
    const relink = (written: JsonObject) => withLinkKept(parts, written, this.#known.key, this.#linker);
    if (stored && this.#isCurrent(stored) && !hasUnseenRestore(vm.metadata)) {
      const base = () => this.#bases.read(stored, parts);
      const view = () => {
        refuseOversized(parts);
        return this.#merge(parts, base()).view();
      };
      const differingFields = this.#differingFields(vm, base);
      return { idle: true, view, differingFields, changes: () => [], remember: relink };
    }
    const found = this.baseOf(vm, parts);
    if ("leftAlone" in found) return found;
    const { base, isRewound } = found;
    const merge = this.#merge(parts, base);
    const restored = stored !== undefined && hasUnseenRestore(vm.metadata);
    return {
      idle: false,
      view: () => merge.view(),
      differingFields: this.#differingFields(vm, () => base),
      changes: (context) => merge.changes(context),
      remember: (written, outcomes) => {
        // A VM that takes nothing keeps its base. If it had none, it gets the one it came from, while that is known.
        const next =
          (outcomes && merge.nextBase(outcomes)) ?? (stored === undefined || isRewound ? base : undefined);
        const text = next ? this.#encode(next) : this.#bases.upgrade(stored ?? "");
        if (written === parts && text === stored && !restored) return { vm: parts };
        const settled = outcomes ? merge.withOwnerFields(written, outcomes) : written;
        const { vm, warnings = [] } = relink(withRestoreSeen(setAt(settled, BASE_PATH, text)));
        return {
          vm,
          isFirst: stored === undefined,
          warnings: [
            ...(restored ? [restoreWarning(isRewound)] : []),
            ...merge.warnings(outcomes),
            ...warnings,
          ],
        };
      },
    };
  }

  /** The version of the Template that the VM is compared with. */
  baseOf(vm: KubeObject, parts: JsonObject): { base: TemplateVm; isRewound: boolean } | LeftAlone {
    const { key: template, sameNameKind } = this.#known;
    const stored = storedBase(vm);
    if (sameNameKind && stored === undefined && !this.#order.adoptUnknown)
      return { leftAlone: { kind: "baseOfEitherKind", template, other: sameNameKind } };
    refuseOversized(parts);
    const own = stored === undefined ? undefined : this.#bases.read(stored, parts);
    const rewound = own && hasUnseenRestore(vm.metadata) ? this.#rewind(own, parts) : undefined;
    const base = rewound ?? own ?? this.#firstBase(vm, parts);
    if (base) return { base, isRewound: rewound !== undefined };
    const release = oneLine(releaseOf(parts) ?? "", 40) || undefined;
    return { leftAlone: { kind: "unknownBase", template, release } };
  }

  /** Counting them is as much work as a merge, so it is done only for a VM that never came from a Template. */
  #differingFields(vm: KubeObject, base: () => TemplateVm): number | undefined {
    if (linkOf(vm.metadata) && !isImported(vm.metadata)) return undefined;
    return ownerChanges(vm, base(), this.#compare(base())).length;
  }

  #firstBase({ metadata }: KubeObject, parts: JsonObject): TemplateVm | undefined {
    const { predecessors, lastWrite, templateVms } = this.#known;
    const predecessor = predecessors?.find(({ name }) => name === linkOf(metadata)?.name);
    const candidates = [...this.#known.candidates, ...(predecessor?.candidates ?? [])];
    const madeSince = lastWrite !== undefined && (metadata.creationTimestamp ?? "") > lastWrite;
    const chosen = chooseBase(parts, candidates, madeSince, this.#compare);
    if (chosen || !this.#order.adoptUnknown) return chosen;
    // The base is what the cluster serves now, so a change that `files` is about to make still arrives.
    const served = candidates.filter((candidate) => candidate.served).map(({ templateVm }) => templateVm);
    return bestFit(parts, served.length > 0 ? served : templateVms, this.#compare);
  }

  #rewind(base: TemplateVm, parts: JsonObject): TemplateVm | undefined {
    const earlier = this.#known.candidates
      .map(({ templateVm }) => templateVm)
      .filter((each) => isSameVm(base, each) && !this.#isCurrent(this.#encode(each)))
      .map((each) => this.#compare(each, base));
    return rewoundBase(parts, earlier);
  }

  #merge(parts: JsonObject, base: TemplateVm): Merge {
    const alike = this.#known.templateVms.filter((each) => isSameVm(base, each));
    const target = bestFit(parts, alike, this.#compare);
    if (!target) throw new ShiftyardError("no VM in its Template has the name of the one that it came from");
    return new Merge(this.#compare(base, target), parts, target, this.#known);
  }

  #isCurrent(text: string): boolean {
    return this.#known.templateVms.some((templateVm) => this.#encode(templateVm) === text);
  }

  #encode(templateVm: TemplateVm): string {
    return getOrMake(this.#encoded, templateVm, () =>
      encodeBase({ ...templateVm, template: this.#known.key }),
    );
  }

  readonly #compare = (base: TemplateVm, target = base): Comparison => {
    const byTarget = getOrMake(this.#comparisons, base, () => new Map<TemplateVm, Comparison>());
    return getOrMake(byTarget, target, () => new Comparison(base, target));
  };
}

const BASE_PATH = ["metadata", "annotations", BASE_ANNOTATION];

function storedBase({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[BASE_ANNOTATION];
}

// Where a Template has several VMs, each is known by its unrendered name.
function isSameVm(a: TemplateVm, b: TemplateVm): boolean {
  const name = ({ vm }: TemplateVm) => getAt(vm, ["metadata", "name"]);
  return !(a.hasSiblings ?? b.hasSiblings) || name(a) === name(b);
}

/**
 * Sets both link labels, if the write would otherwise part the VM from its Template. That happens when it changes
 * the label by which `links` selects the VM, or gives it a successor's name beside the old namespace.
 */
function withLinkKept(live: JsonObject, vm: JsonObject, template: string, linker: Linker): Recorded {
  const labels = ["metadata", "labels"];
  if (getAt(live, labels) === getAt(vm, labels)) return { vm };
  const before = live.metadata as unknown as Metadata;
  const after = vm.metadata as unknown as Metadata;
  const link = linkOf(after);
  const namespace = namespaceOf(template);
  const halfMoved = link?.name !== linkOf(before)?.name && (link?.namespace ?? namespace) !== namespace;
  const isLinked = (metadata: Metadata) => sameJson(linker.resolve(metadata), { template });
  if (!isLinked(before) || (!halfMoved && isLinked(after))) return { vm };
  const named = setAt(vm, [...labels, LINK_LABELS.name], nameOf(template));
  return {
    vm: setAt(named, [...labels, LINK_LABELS.namespace], namespace),
    warnings: [`the link labels are set to ${template}, since this change would part the VM from it`],
  };
}
