// All of a stack's rules as one source, since they lie on top of each other.
import { getOrMake } from "../../../platform/collections.ts";
import type { JsonObject } from "../../../platform/json.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import type { VmRule } from "../../config/rules.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import { RULES_ANNOTATION } from "../../vm/annotations.ts";
import { toModel } from "../../vm/model/model.ts";
import { mergeableParts, refuseOversized } from "../../vm/model/parts.ts";
import { child } from "../../vm/model/tree.ts";
import type { LeftAlone } from "../../vm/reasons/reasons.ts";
import type { Proposal, Source } from "../source.ts";
import { linkOf } from "../templates/links.ts";
import { type CompiledRule, compileRules } from "./compile.ts";
import { Layers } from "./layers.ts";
import { likenessFor } from "./likeness.ts";
import { RuleProposal } from "./proposal.ts";
import { decodeRecord, type RecordedField } from "./record.ts";

/** The rollout of the VMs that only rules change. No other key lacks a slash. */
export const RULES_KEY = "rules";

const MAX_RECORDS = 200;
const MAX_LIKENESSES = 20;

/** What VMs with the same record share. */
interface SameRecord {
  record: readonly RecordedField[];
  likenessOf(model: JsonObject): string;
  /** By likeness, what was seen in a VM that needs no change. */
  idle: Map<string, Seen>;
}

interface Seen {
  isChosen: boolean;
  proposal: RuleProposal;
}

export interface RuleOrder {
  /** The key of the rollout. */
  key: string;
  rules: VmRule[];
}

export class RuleSource implements Source {
  readonly fingerprint = [];
  readonly settings: VmRule[];
  readonly takesImported = true;
  /** The names of the rules that have chosen a VM. */
  readonly used = new Set<string>();
  readonly #order: RuleOrder;
  readonly #rules: CompiledRule[];
  readonly #byRecord = new Map<string | undefined, SameRecord>();
  /** A VM is looked at once to link it, and again for each fact that its plan has to wait for. */
  readonly #known = new WeakMap<KubeObject, Seen>();

  constructor(order: RuleOrder, compiled = compileRules(order.rules)) {
    this.#order = order;
    this.#rules = compiled;
    this.settings = order.rules;
  }

  /** Rules lie on top of each other, so an edit to any of them may correct this one. */
  versionOf(source: string): unknown {
    return source.startsWith(`${RULES_KEY}/`) ? this.settings : undefined;
  }

  async order(): Promise<RuleOrder> {
    return this.#order;
  }

  /** Whether a rule chooses the VM. One that cannot be looked into counts, so that its plan says why. */
  concerns(vm: KubeObject): boolean {
    try {
      return this.#lookAt(vm, mergeableParts(vm)).isChosen;
    } catch {
      return true;
    }
  }

  gave({ metadata }: KubeObject, key: string): boolean {
    const { record } = this.#withRecord(metadata.annotations?.[RULES_ANNOTATION]);
    return record.some(
      ({ path, was, hidden }) => path[0] === "metadata" && path[2] === key && !was && !hidden,
    );
  }

  propose(vm: KubeObject, parts: JsonObject): Proposal | LeftAlone {
    const { isChosen, proposal } = this.#lookAt(vm, parts);
    // MTV makes any other VM only once its disks are copied.
    if (child(vm.spec, "runStrategy") === "WaitAsReceiver" && isChosen)
      return { leftAlone: { kind: "importUnderWay" } };
    return proposal;
  }

  #lookAt(vm: KubeObject, parts: JsonObject): Seen {
    const known = this.#known.get(vm);
    if (known) return known;
    const { namespace = "", annotations } = vm.metadata;
    refuseOversized(parts);
    const { record, likenessOf, idle } = this.#withRecord(annotations?.[RULES_ANNOTATION]);
    const live = toModel(parts);
    const mayChoose = ({ namespaces, templates, mode }: CompiledRule) =>
      (namespaces?.includes(namespace) ?? true) &&
      (mode === "undo" || (templates?.some((key) => this.#sourcesOf(vm).includes(key)) ?? true));
    const likeness = `${this.#rules.map(mayChoose).join()} ${likenessOf(live)}`;
    let seen = idle.get(likeness);
    if (!seen) {
      const layers = new Layers(live, record, this.#rules, mayChoose);
      for (const { name } of layers.chosenBy) this.used.add(name);
      seen = { isChosen: layers.chosenBy.length > 0, proposal: new RuleProposal(layers) };
      // With no change to make, nothing is taken from the layers that could differ between VMs that are alike.
      if (idle.size < MAX_LIKENESSES && seen.proposal.idle) idle.set(likeness, seen);
    }
    this.#known.set(vm, seen);
    return seen;
  }

  #withRecord(text: string | undefined): SameRecord {
    if (this.#byRecord.size > MAX_RECORDS) this.#byRecord.clear();
    return getOrMake(this.#byRecord, text, () => {
      const record = decodeRecord(text);
      return { record, likenessOf: likenessFor(this.#rules, record), idle: new Map() };
    });
  }

  /** A VM that does not follow its Template, such as an imported one, still names it. */
  #sourcesOf(vm: KubeObject): string[] {
    const link = this.#order.key === RULES_KEY ? linkOf(vm.metadata) : undefined;
    return [link ? keyOf(link) : this.#order.key, ...keysNamedBy(vm)];
  }
}
