// The source of a VM that follows no Template: its instancetype, or else its preference. A VM is in one plan and
// one rollout only, which makes all its changes in one write, with at most one restart.
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { count, oneLine, someOf } from "../../../platform/text.ts";
import type { TemplateSource } from "../templates/versions.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { InstancetypeCatalog } from "./objects.ts";

/** The VMs merge with a Template that says nothing, and so get only their moves. */
export function sourceWithoutTemplate(key: string): TemplateSource {
  return { key, templateVms: [{ vm: { spec: {} }, parameters: {} }], candidates: [], baseless: true };
}

export class InstancetypeLinks {
  readonly #catalog: InstancetypeCatalog;
  /** How many VMs name each object that does not exist. */
  readonly #gone = new Map<string, number>();

  constructor(catalog: InstancetypeCatalog) {
    this.#catalog = catalog;
  }

  /** The key of the first followed object that the VM names. */
  resolve(vm: KubeObject): string | undefined {
    const keys = keysNamedBy(vm);
    for (const key of keys.filter((each) => !this.#catalog.existing.has(each) && this.#covers(each)))
      this.#gone.set(key, (this.#gone.get(key) ?? 0) + 1);
    return keys.find((key) => Object.hasOwn(this.#catalog.followed, key));
  }

  get notes(): string[] {
    const found = new Set(Object.values(this.#catalog.followed).map(({ metadata }) => metadata.name));
    const gone = [...this.#gone].map(([key, vms]) => `${oneLine(key, 120)} (${count(vms, "VM")})`);
    return [
      ...this.#catalog.names
        .filter((name) => !found.has(name))
        .map(
          (name) =>
            `templatePropagation.instancetypes.names: no instancetype or preference named ${name} is selected.`,
        ),
      ...(found.size + this.#catalog.names.length === 0
        ? ["templatePropagation.instancetypes: no instancetype or preference is selected."]
        : []),
      ...(gone.length > 0
        ? [
            `Instancetypes and preferences that are gone, whose VMs keep their revisions: ${someOf(gone.sort(), 20)}.`,
          ]
        : []),
    ];
  }

  #covers(key: string): boolean {
    return this.#catalog.names.length === 0 || this.#catalog.names.some((name) => key.endsWith(`/${name}`));
  }
}
