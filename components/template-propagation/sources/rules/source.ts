// All of a stack's rules as one source, since they lie on top of each other.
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
import { RuleProposal } from "./proposal.ts";
import { RecordReader } from "./record.ts";

/** The rollout of the VMs that only rules change. No other key lacks a slash. */
export const RULES_KEY = "rules";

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
  readonly #records = new RecordReader();
  /** A VM is looked at once to link it, and again for each fact that its plan has to wait for. */
  readonly #known = new WeakMap<KubeObject, ConstructorParameters<typeof RuleProposal>>();

  constructor(order: RuleOrder, compiled = compileRules(order.rules)) {
    this.#order = order;
    this.#rules = compiled;
    this.settings = order.rules;
  }

  async order(): Promise<RuleOrder> {
    return this.#order;
  }

  /** Whether a rule chooses the VM. One that cannot be looked into counts, so that its plan says why. */
  concerns(vm: KubeObject): boolean {
    try {
      return this.#lookAt(vm, mergeableParts(vm))[2].chosenBy.length > 0;
    } catch {
      return true;
    }
  }

  gave({ metadata }: KubeObject, key: string): boolean {
    const record = this.#records.read(metadata.annotations?.[RULES_ANNOTATION]);
    return record.some(
      ({ path, was, hidden }) => path[0] === "metadata" && path[2] === key && !was && !hidden,
    );
  }

  propose(vm: KubeObject, parts: JsonObject): Proposal | LeftAlone {
    const seen = this.#lookAt(vm, parts);
    // MTV makes any other VM only once its disks are copied.
    if (child(vm.spec, "runStrategy") === "WaitAsReceiver" && seen[2].chosenBy.length > 0)
      return { leftAlone: { kind: "importUnderWay" } };
    return new RuleProposal(...seen);
  }

  #lookAt(vm: KubeObject, parts: JsonObject): ConstructorParameters<typeof RuleProposal> {
    const known = this.#known.get(vm);
    if (known) return known;
    const { namespace = "", annotations } = vm.metadata;
    refuseOversized(parts);
    const record = this.#records.read(annotations?.[RULES_ANNOTATION]);
    const live = toModel(parts);
    const mayChoose = ({ namespaces, templates, mode }: CompiledRule) =>
      (namespaces?.includes(namespace) ?? true) &&
      (mode === "undo" || (templates?.some((key) => this.#sourcesOf(vm).includes(key)) ?? true));
    const layers = new Layers(live, record, this.#rules, mayChoose);
    for (const { name } of layers.chosenBy) this.used.add(name);
    this.#known.set(vm, [live, record, layers]);
    return [live, record, layers];
  }

  /** A VM that does not follow its Template, such as an imported one, still names it. */
  #sourcesOf(vm: KubeObject): string[] {
    const link = this.#order.key === RULES_KEY ? linkOf(vm.metadata) : undefined;
    return [link ? keyOf(link) : this.#order.key, ...keysNamedBy(vm)];
  }
}
