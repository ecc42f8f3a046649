// What the engine and the Kubernetes plugin do for a component with clones, in this process.
import { expect } from "vitest";
import { declaredClones } from "../../../components/machine-api/guard/inherited.ts";
import { defineCleanup } from "../../../components/machine-api/resources/cleanup.ts";
import { defineGuard } from "../../../components/machine-api/resources/guard.ts";
import { offerClones } from "../../../components/machine-api/resources/memory.ts";
import { cleanupProps, guardProps, removalProps } from "../../../components/machine-api/resources/props.ts";
import { defineRemoval } from "../../../components/machine-api/resources/removal.ts";
import { describeError, failOn } from "../../../components/platform/errors.ts";
import { failOnErrors } from "../../../components/platform/findings.ts";
import { pathOf } from "../../../components/platform/kube/objects.ts";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { kindOf } from "../../../sandbox/cluster.ts";

/** The memory, the cleanup, the clones, the guard and the removal of one stack, in the order of declare-clones.ts. */
export class CloneDriver {
  /** What the latest run has printed so far. */
  lines = [];
  /** The owner's name today. Assign to it for `pulumi stack rename`. */
  owner;
  /** Assign a number to have the next `up` killed once it has written that many clones. */
  killAfter;
  state = { memory: {}, cleanup: undefined, guard: undefined };
  #providers;
  #configPath;

  constructor(configPath, owner, memory) {
    this.owner = owner;
    this.#configPath = configPath;
    this.#providers = {
      memory,
      cleanup: defineCleanup(configPath, this.print),
      guard: defineGuard(configPath),
      removal: defineRemoval(configPath, this.print),
    };
  }

  print = (line) => void this.lines.push(line);

  get output() {
    return this.lines.join("\n");
  }

  report(findings) {
    this.lines.push(...findings.map(({ message }) => message));
    failOnErrors(findings);
  }

  /** Begins a run. Gives the memory's inputs, with `kept` in them. */
  async loadMemory(api, spec) {
    this.lines = [];
    const offered = await offerClones(api, this.owner, spec);
    return checked(this.#providers.memory, this.state.memory, { offered });
  }

  /** Gives the inputs of the cleanup, the guard and the removal. */
  async checkChildren(spec, plan, { kept }) {
    const owner = {
      cluster: spec.cluster,
      identity: kept.cluster,
      stack: kept.stack,
      deleteJoined: spec.deleteJoined,
    };
    const check = (role, props) =>
      checked(this.#providers[role], this.state[role] ?? {}, { ...owner, ...props });
    const sets = Object.fromEntries(declaredClones(plan.clones, kept).map(({ name }) => [name, name]));
    return {
      cleanup: await check("cleanup", cleanupProps(plan, kept, spec)),
      guard: await check("guard", { ...guardProps(plan, kept), sets }),
      removal: await check("removal", removalProps(plan)),
    };
  }

  /** `wait` is the part of the program between the guard and the removal. */
  async apply({ memory, children }, manifests, wait) {
    const { cleanup, guard, removal } = children;
    Object.assign(this.state, { memory, cleanup });
    const declared = manifests.filter(({ metadata }) => metadata.name in guard.sets);
    for (const manifest of declared.slice(0, this.killAfter))
      await serverSideApply(cleanup.cluster, manifest);
    if (this.killAfter !== undefined) return void (this.killAfter = undefined);
    this.state.guard = (await this.#providers.guard.create(guard)).outs;
    const result = await wait();
    await this.#providers.removal.create(removal);
    return result;
  }

  diff(role, inputs) {
    return this.#providers[role].diff(role, this.state[role], inputs);
  }

  async refresh() {
    await this.#providers.guard.read("guard", this.state.guard);
  }

  async destroy() {
    // This run has a provider process of its own, which has checked nothing.
    if (this.state.guard) await defineGuard(this.#configPath).delete("guard", this.state.guard);
    await defineCleanup(this.#configPath, this.print).delete("cleanup", this.state.cleanup);
  }
}

/** The message of a run that must fail, which never holds a stack trace. */
export async function refusal(run) {
  const message = await run.then(
    () => expect.unreachable("The run should have failed."),
    (error) => (error instanceof Error ? describeError(error) : error.message),
  );
  expect(message).not.toMatch(/^\s+at .*:\d+/m);
  return message;
}

async function checked(provider, old, given) {
  const { inputs, failures = [] } = await provider.check(old, given);
  failOn(failures.map(({ reason }) => reason));
  return inputs;
}

/** As the Kubernetes plugin does it, under the field manager that the manifest asks for. */
export function serverSideApply(cluster, manifest) {
  const { annotations } = manifest.metadata;
  return new KubeTransport(cluster).send({
    method: "PATCH",
    path: pathOf(kindOf(manifest), manifest.metadata),
    action: `apply a ${manifest.kind}`,
    query: {
      fieldManager: annotations["pulumi.com/patchFieldManager"],
      force: annotations["pulumi.com/patchForce"],
    },
    headers: { "Content-Type": "application/apply-patch+yaml" },
    body: manifest,
  });
}
