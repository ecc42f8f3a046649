// Runs BootstrapVm's steps and its providers' functions in this process, in the order that Pulumi does.
import { randomBytes } from "node:crypto";
import { resolveConfig } from "../../../components/bootstrap-vm/config/resolve.ts";
import { connect, readCurrentState } from "../../../components/bootstrap-vm/plan/current-state.ts";
import { makePlan, observeProgress } from "../../../components/bootstrap-vm/plan/plan.ts";
import { checkPlan } from "../../../components/bootstrap-vm/plan/preflight.ts";
import { waitForStage } from "../../../components/bootstrap-vm/readiness/probe.ts";
import { defineCleanup } from "../../../components/bootstrap-vm/resources/cleanup-provider.ts";
import { defineDomain } from "../../../components/bootstrap-vm/resources/domain-provider.ts";
import memory from "../../../components/bootstrap-vm/resources/memory-provider.ts";
import progress from "../../../components/bootstrap-vm/resources/progress-provider.ts";
import {
  cleanupProps,
  domainProps,
  imageProps,
  readyInput,
  removalProps,
} from "../../../components/bootstrap-vm/resources/props.ts";
import removal from "../../../components/bootstrap-vm/resources/removal-provider.ts";
import { imageProvider } from "../../../components/libvirt/image/provider.ts";
import { failOnErrors } from "../../../components/platform/findings.ts";

/** Each run of the engine starts its providers anew. */
const newProviders = () => ({
  memory,
  progress,
  removal,
  cleanup: defineCleanup(),
  image: imageProvider("bootstrapVm.image"),
  domain: defineDomain(),
});
const KNOWN_HOSTS = ".shiftyard/known_hosts";

export class InProcessRuns {
  /** `{ id, inputs, outputs }` by role. */
  state = {};
  #owner = randomBytes(6).toString("hex");
  #last;
  #providers = newProviders();

  /** Gives the plan and the text of its findings, or throws their errors. */
  preview(config) {
    return this.#plan(config, async (role, props) => this.#check(role, props, this.state[role]));
  }

  /**
   * All of `up` but the wait for the guest. `replace` has the roles for `--replace`, and `changed` lists those
   * that were created, updated or deleted.
   */
  async up(config, replace = []) {
    this.#providers = newProviders();
    const [changed, replaced] = [[], []];
    const apply = (role, props) => this.#apply(role, props, changed, replaced, replace.includes(role));
    const { spec, plan, output } = (this.#last = await this.#plan(config, apply));
    const wanted =
      plan.action === "none"
        ? { removal: removalProps(plan) }
        : {
            cleanup: cleanupProps(plan),
            image: imageProps(spec, plan),
            domain: domainProps(plan),
          };
    for (const [role, props] of Object.entries(wanted)) if (props) await apply(role, props);
    for (const [role, { id, outputs }] of replaced) await this.#providers[role].delete(id, outputs);
    const unwanted = ["domain", "image", "cleanup", "removal"].filter(
      (role) => this.state[role] && !wanted[role],
    );
    await this.#delete(unwanted);
    return { plan, output, changed: [...changed, ...unwanted] };
  }

  /** Waits for the guest of the last `up`, and gives the lines of progress. */
  async wait() {
    const { spec, plan } = this.#last;
    const lines = [];
    await waitForStage(readyInput(spec, plan, this.state.domain.outputs.instance, KNOWN_HOSTS), (line) =>
      lines.push(line),
    );
    return lines.join("\n");
  }

  /** Gives the domain's drift. */
  async refresh() {
    for (const [role, stored] of Object.entries(this.state)) {
      const { props } = await this.#providers[role].read(stored.id, stored.outputs);
      if (props) stored.outputs = props;
      else delete this.state[role];
    }
    return this.state.domain?.outputs.drift;
  }

  destroy() {
    this.#providers = newProviders();
    return this.#delete(
      Object.keys(this.#providers)
        .filter((role) => this.state[role])
        .reverse(),
    );
  }

  async #plan(config, remember) {
    const spec = resolveConfig(config);
    const host = await connect(spec);
    const identity = { owner: this.#owner, defaultName: "test-bootstrap", libvirtUri: spec.libvirtUri };
    const { kept } = await remember("memory", { offered: identity });
    const current = await readCurrentState(spec, kept, { host, knownHostsFile: KNOWN_HOSTS });
    const remembered = await remember("progress", { offered: observeProgress(spec, current) });
    const plan = makePlan(spec, current, remembered.kept);
    const findings = await checkPlan(spec, current, plan);
    failOnErrors(findings);
    return { spec, plan, output: findings.map(({ message }) => message).join("\n") };
  }

  async #check(role, props, old) {
    const { inputs, failures } = await this.#providers[role].check(
      old?.inputs ?? {},
      JSON.parse(JSON.stringify(props)),
    );
    if (failures) throw new Error(failures[0].reason);
    return inputs;
  }

  async #apply(role, props, changed, replaced, mustReplace) {
    const [provider, old] = [this.#providers[role], this.state[role]];
    let inputs = await this.#check(role, props, mustReplace ? undefined : old);
    const diff = old ? await provider.diff(old.id, old.outputs, inputs) : { changes: true };
    if (diff.changes) changed.push(role);
    if (old && !mustReplace && !diff.replaces?.length) {
      const outputs = diff.changes ? (await provider.update(old.id, old.outputs, inputs)).outs : old.outputs;
      this.state[role] = { id: old.id, inputs, outputs };
      return outputs;
    }
    if (old) {
      inputs = await this.#check(role, props, undefined);
      if (diff.deleteBeforeReplace || role === "cleanup") await this.#delete([role]);
      else replaced.push([role, old]);
    }
    const { id, outs: outputs } = await provider.create(inputs);
    this.state[role] = { id, inputs, outputs };
    return outputs;
  }

  async #delete(roles) {
    for (const role of roles) {
      await this.#providers[role].delete(this.state[role].id, this.state[role].outputs);
      delete this.state[role];
    }
  }
}
