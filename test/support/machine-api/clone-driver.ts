// What the engine and the Kubernetes plugin do for a component with clones, in this process.
import { expect } from "vitest";
import { declaredClones } from "../../../components/machine-api/guard/inherited.ts";
import { MACHINE_SETS } from "../../../components/machine-api/objects.ts";
import { defineCleanup } from "../../../components/machine-api/resources/cleanup.ts";
import { defineGuard } from "../../../components/machine-api/resources/guard.ts";
import { offerClones } from "../../../components/machine-api/resources/memory.ts";
import { describeError, failOn } from "../../../components/platform/errors.ts";
import { failOnErrors } from "../../../components/platform/findings.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { pathOf } from "../../../components/platform/kube/objects.ts";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { kindOf } from "../../../sandbox/cluster.ts";
import { named } from "./cluster.ts";

/** The memory, the cleanup, the clones and the guard of one stack, in the order of declare-clones.ts. */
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

  checkGuard({ cluster, deleteJoined }, plan, { kept }) {
    return checked(this.#providers.guard, this.state.guard ?? {}, {
      cluster,
      identity: kept.cluster,
      stack: kept.stack,
      sets: Object.fromEntries(declaredClones(plan.clones, kept).map(({ name }) => [name, name])),
      retired: plan.retired.map(({ metadata }) => metadata.name),
      retiredAutoscalers: plan.retiredAutoscalers,
      inherited: kept.inherited,
      deleteJoined,
    });
  }

  /** `wait` is the rest of the program, after which the engine deletes what is no longer declared. */
  async apply({ memory, guardInputs }, manifests, wait) {
    const { sets, retired, retiredAutoscalers, inherited = [], ...guarded } = guardInputs;
    const { guard } = this.#providers;
    const old = this.state.guard;
    this.state.memory = memory;
    if (memory.kept.hasCleanup) this.state.cleanup = { ...guarded, inherited };
    const declared = manifests.filter(({ metadata }) => metadata.name in sets);
    for (const manifest of declared.slice(0, this.killAfter))
      await serverSideApply(guarded.cluster, manifest);
    if (this.killAfter !== undefined) return void (this.killAfter = undefined);
    this.state.guard = (
      await (old ? guard.update("guard", old, guardInputs) : guard.create(guardInputs))
    ).outs;
    const result = await wait();
    for (const name of Object.keys(old?.sets ?? {})) {
      if (!(name in sets)) await new KubeApi(guarded.cluster).delete(MACHINE_SETS, named(name));
    }
    return result;
  }

  async refresh() {
    await this.#providers.guard.read("guard", this.state.guard);
  }

  async destroy() {
    // This run has a provider process of its own, which has checked nothing.
    if (this.state.guard) await defineGuard(this.#configPath).delete("guard", this.state.guard);
    await this.#providers.cleanup.delete("cleanup", this.state.cleanup);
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
function serverSideApply(cluster, manifest) {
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
