import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MACHINES, NAMESPACE, NODES } from "../../components/machine-api/objects.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { hasStatus } from "../../components/platform/kube/transport.ts";
import { type Site, until } from "../site.ts";
import { type Instance, PrivateNetwork } from "./network.ts";

/**
 * What becomes of a Machine: an instance, one whose Node stays NotReady, no phase at all (as with bad
 * credentials), or an error with this message that is retried (`stuck`) or final (`fails`).
 */
export type LaunchOutcome = "boots" | "notReady" | "ignored" | { stuck: string } | { fails: string };

/** What the Machine controller is told. real/main.go reads it as JSON. */
export interface Ec2Answer {
  instance?: { providerID: string; addresses: { type: string; address: string }[] } | undefined;
  error?: string;
  final?: boolean;
}

interface Launch {
  nodeName: string;
  instance: NonNullable<Ec2Answer["instance"]>;
  /** Only a RHEL host has an sshd. */
  host?: Instance;
}

/**
 * Stands in for EC2 and for the kubelets of its instances, under the simulated and the real controllers alike.
 * A Machine with a key pair is RHEL: it gets a real sshd, and waits to be joined. Any other is CoreOS, and joins
 * by itself.
 */
export class Ec2 {
  /** How long an instance takes to get its addresses. */
  provisionMs = 300;
  /** While true, sets neither make nor remove Machines. */
  stalled = false;
  outcome: (machine: KubeObject) => LaunchOutcome = () => "boots";
  /** When a RHEL Machine last got its addresses, by `Date.now()`. */
  lastProvisionedAt = 0;
  readonly #api: KubeApi;
  readonly #network: PrivateNetwork;
  readonly #keyPairs: Record<string, string>;
  readonly #launches = new Map<string, Launch>();
  #launched = 0;

  /** `keyPairs` holds EC2's public keys, by name. */
  constructor(site: Site, api: KubeApi, network: PrivateNetwork, keyPairs: Record<string, string>) {
    this.#api = api;
    this.#network = network;
    this.#keyPairs = keyPairs;
    const loop = this.#answerJoinRequests(site.signal);
    site.defer(() => loop);
  }

  describe(machine: KubeObject): Ec2Answer {
    const instance = this.#launches.get(machine.metadata.name)?.instance;
    const ignored = !instance && !machine.metadata.deletionTimestamp && this.outcome(machine) === "ignored";
    return ignored ? { error: "AuthFailure" } : { instance };
  }

  /** Answers once the instance has its addresses. */
  async launch(machine: KubeObject): Promise<Ec2Answer> {
    const { providerSpec } = machine.spec as { providerSpec: { value: { keyName?: string } } };
    const { keyName } = providerSpec.value;
    const key = keyName && this.#keyPairs[keyName];
    if (keyName && !key) {
      return { error: `error launching instance: The key pair '${keyName}' does not exist`, final: true };
    }
    const outcome = this.outcome(machine);
    if (typeof outcome === "object") {
      return "fails" in outcome ? { error: outcome.fails, final: true } : { error: outcome.stuck };
    }

    const index = this.#launched++;
    const address = PrivateNetwork.address(index);
    const nodeName = `ip-${address.replaceAll(".", "-")}.ec2.internal`;
    const addresses = [
      { type: "InternalIP", address },
      { type: "InternalDNS", address: nodeName },
      { type: "Hostname", address: nodeName },
    ];
    const [host] = await Promise.all([
      key ? this.#network.startInstance(address, key) : undefined,
      sleep(this.provisionMs),
    ]);
    const launch = { nodeName, instance: { providerID: `aws:///sandbox/i-${index}`, addresses }, host };
    this.#launches.set(machine.metadata.name, launch);
    if (host) this.lastProvisionedAt = Date.now();
    else await this.#reportStatus(launch, outcome !== "notReady");
    return { instance: launch.instance };
  }

  async terminate({ metadata }: KubeObject): Promise<Ec2Answer> {
    await this.instanceOf(metadata.name)?.stop();
    this.#launches.delete(metadata.name);
    return {};
  }

  instanceOf(machine: string): Instance | undefined {
    return this.#launches.get(machine)?.host;
  }

  /** Registers a Machine's Node or changes its readiness, and waits until the Machine is linked to it. */
  async join(machine: string, { ready = true } = {}): Promise<void> {
    await this.#reportStatus(await until(`${machine}'s instance`, () => this.#launches.get(machine)), ready);
    await until(`${machine} to be Running`, async () => {
      const live = await this.#api.get(MACHINES, { namespace: NAMESPACE, name: machine });
      return !live || ["Running", "Deleting"].includes((live.status as { phase: string }).phase);
    });
  }

  /** Does for every RHEL host what `join-cluster` does on one. */
  async joinAll(): Promise<void> {
    await Promise.all([...this.#launches].flatMap(([machine, { host }]) => (host ? this.join(machine) : [])));
  }

  async #answerJoinRequests(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(50)) {
      for (const [machine, { host }] of this.#launches) {
        const request = host && join(host.home, "joining");
        if (!request || !existsSync(request)) continue;
        await this.join(machine);
        rmSync(request);
      }
    }
  }

  async #reportStatus({ nodeName: name, instance }: Launch, ready: boolean): Promise<void> {
    const status = { conditions: [{ type: "Ready", status: ready ? "True" : "False" }] };
    const node = { metadata: { name }, spec: { providerID: instance.providerID }, status };
    await this.#api.create(NODES, node).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      return this.#api.patch(NODES, { name }, { status }, { subresource: "status" });
    });
  }
}
