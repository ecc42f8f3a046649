// The VMs that back each other up, and so are never down together.
import type { KubeApi } from "../../../platform/kube/api.ts";
import { selects } from "../../../platform/kube/label-selector.ts";
import { hasStatus, ifStatus } from "../../../platform/kube/transport.ts";
import { namespaceOf, VMS } from "../../vm/kinds.ts";
import { KINDS } from "../../vm/other-objects.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import type { UndoStore } from "../failures/undo.ts";
import { budgetOf, type DisruptionBudget, type Neighbour, neighbourOf } from "./neighbours.ts";

interface Namespace {
  /** By `namespace/name`, the VMs that run or are meant to. */
  vms: Map<string, Neighbour>;
  down: Neighbour[];
  budgets: DisruptionBudget[];
}

export class Peers {
  /** The namespaces in which this login may not list PodDisruptionBudgets. */
  readonly withoutBudgets = new Set<string>();
  readonly #api: KubeApi;
  readonly #separateBy: string | undefined;
  readonly #store: UndoStore;
  readonly #namespaces = new Map<string, Namespace>();

  constructor(api: KubeApi, separateBy: string | undefined, store: UndoStore) {
    this.#api = api;
    this.#separateBy = separateBy;
    this.#store = store;
  }

  /** The namespaces that have yet to be read for these VMs. Reading them may show that there are more. */
  unread(vms: readonly string[]): string[] {
    return [...new Set(vms.flatMap((vm) => this.#around(vm)))].filter((each) => !this.#namespaces.has(each));
  }

  /** The namespaces whose VMs' health decides about these VMs. For a VM with no peers there are none. */
  deciding(vms: readonly string[]): string[] {
    const hasPeers = (name: string) => {
      const vm = this.#find(name);
      return vm && (vm.avoids.length > 0 || this.#budgetsOf(vm).length > 0 || this.#hasPeerNearby(vm));
    };
    return [...new Set(vms.filter(hasPeers).flatMap((vm) => this.#around(vm)))];
  }

  /** Reads every VM there, since a peer need not be one that the stack follows. */
  async read(namespace: string): Promise<void> {
    // A rule for anti-affinity may name any namespace.
    const all = await this.#api
      .listAs(VMS, { namespace }, (vm) => neighbourOf(vm, this.#separateBy, this.#store))
      .catch(ifStatus([403], []));
    const budgets = await this.#api.list(KINDS.PodDisruptionBudget, { namespace }).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      this.withoutBudgets.add(namespace);
      return [];
    });
    this.#namespaces.set(namespace, {
      vms: new Map(all.map((vm) => [vm.name, vm])),
      down: all.filter(({ isHealthy }) => !isHealthy),
      budgets: budgets.flatMap((budget) => budgetOf(budget, all) ?? []),
    });
  }

  /** Why a VM may not go down while these others are. One that is down already takes nothing away. */
  whyNotDown(name: string, others: readonly string[]): Reason | undefined {
    const vm = this.#find(name);
    if (!vm?.isHealthy) return undefined;
    const going = others.flatMap((other) => this.#find(other) ?? []);
    // A VM elsewhere that merely says it avoids this one must not be able to hold it up.
    const down = [...this.#namespaces.values()]
      .flatMap((each) => each.down)
      .filter((other) => other.namespace === vm.namespace || avoids(vm, other));
    const peer = [...down, ...going].find((other) => arePeers(vm, other));
    if (peer) return { kind: "peerDown", peer: peer.name };
    const budget = this.#budgetsOf(vm).find(
      ({ members, allows }) =>
        going.filter((each) => each.isHealthy && members.has(each.name)).length >= allows,
    );
    return budget && { kind: "budgetSpent", budget: budget.name };
  }

  #find(name: string): Neighbour | undefined {
    return this.#namespaces.get(namespaceOf(name))?.vms.get(name);
  }

  #around(name: string): string[] {
    return [
      namespaceOf(name),
      ...(this.#find(name)?.avoids.flatMap(({ namespaces }) => namespaces ?? []) ?? []),
    ];
  }

  #budgetsOf({ name, namespace }: Neighbour): DisruptionBudget[] {
    return this.#namespaces.get(namespace)?.budgets.filter(({ members }) => members.has(name)) ?? [];
  }

  #hasPeerNearby(vm: Neighbour): boolean {
    return [...(this.#namespaces.get(vm.namespace)?.vms.values() ?? [])].some((other) => arePeers(vm, other));
  }
}

function arePeers(a: Neighbour, b: Neighbour): boolean {
  const isSameGroup = a.group !== undefined && a.group === b.group && a.namespace === b.namespace;
  return a.name !== b.name && (isSameGroup || avoids(a, b) || avoids(b, a));
}

function avoids(vm: Neighbour, other: Neighbour): boolean {
  return vm.avoids.some(
    ({ selector, namespaces }) =>
      (namespaces?.includes(other.namespace) ?? true) && selects(selector, other.podLabels),
  );
}
