// Runs BootstrapVm's steps and its providers' functions in this process, in the order that Pulumi does.
import { randomBytes } from "node:crypto";
import { resolveConfig } from "../../../components/bootstrap-vm/config/resolve.ts";
import { connect, readCurrentState } from "../../../components/bootstrap-vm/plan/current-state.ts";
import { makePlan, observeProgress } from "../../../components/bootstrap-vm/plan/plan.ts";
import { checkPlan } from "../../../components/bootstrap-vm/plan/preflight.ts";
import { waitForStage } from "../../../components/bootstrap-vm/readiness/probe.ts";
import cleanup from "../../../components/bootstrap-vm/resources/cleanup-provider.ts";
import domain from "../../../components/bootstrap-vm/resources/domain-provider.ts";
import image from "../../../components/bootstrap-vm/resources/image-provider.ts";
import memory from "../../../components/bootstrap-vm/resources/memory-provider.ts";
import progress from "../../../components/bootstrap-vm/resources/progress-provider.ts";
import {
  cleanupProps,
  domainProps,
  imageProps,
  readyInput,
} from "../../../components/bootstrap-vm/resources/props.ts";
import { failOnErrors } from "../../../components/platform/findings.ts";

const PROVIDERS = { memory, progress, cleanup, image, domain };
const KNOWN_HOSTS = ".shiftyard/known_hosts";

export class InProcessRuns {
  /** `{ id, inputs, outputs }` by role. */
  state = {};
  #owner = randomBytes(6).toString("hex");
  #last;

  /** Gives the plan and the text of its findings, or throws their errors. */
  preview(config) {
    return this.#plan(config, async (role, props) => this.#check(role, props, this.state[role]));
  }

  /** All of `up` but the wait for the guest. `changed` lists the roles that were created, updated or deleted. */
  async up(config) {
    const [changed, replaced] = [[], []];
    const apply = (role, props) => this.#apply(role, props, changed, replaced);
    const { spec, plan, output } = (this.#last = await this.#plan(config, apply));
    const wanted =
      plan.action === "none"
        ? {}
        : {
            cleanup: cleanupProps(spec, plan),
            image: imageProps(spec, plan),
            domain: domainProps(spec, plan),
          };
    for (const [role, props] of Object.entries(wanted)) if (props) await apply(role, props);
    for (const [role, { id, outputs }] of replaced) await PROVIDERS[role].delete(id, outputs);
    const unwanted = ["domain", "image", "cleanup"].filter((role) => this.state[role] && !wanted[role]);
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
      const { props } = await PROVIDERS[role].read(stored.id, stored.outputs);
      if (props) stored.outputs = props;
      else delete this.state[role];
    }
    return this.state.domain?.outputs.drift;
  }

  destroy() {
    return this.#delete(
      Object.keys(PROVIDERS)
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
    const { inputs, failures } = await PROVIDERS[role].check(
      old?.inputs ?? {},
      JSON.parse(JSON.stringify(props)),
    );
    if (failures) throw new Error(failures[0].reason);
    return inputs;
  }

  async #apply(role, props, changed, replaced) {
    const [provider, old] = [PROVIDERS[role], this.state[role]];
    let inputs = await this.#check(role, props, old);
    const diff = old ? await provider.diff(old.id, old.outputs, inputs) : { changes: true };
    if (diff.changes) changed.push(role);
    if (old && !diff.replaces?.length) {
      const outputs = diff.changes ? (await provider.update(old.id, old.outputs, inputs)).outs : old.outputs;
      this.state[role] = { id: old.id, inputs, outputs };
      return outputs;
    }
    if (old) {
      inputs = await this.#check(role, props, undefined);
      if (diff.deleteBeforeReplace) await this.#delete([role]);
      else replaced.push([role, old]);
    }
    const { id, outs: outputs } = await provider.create(inputs);
    this.state[role] = { id, inputs, outputs };
    return outputs;
  }

  async #delete(roles) {
    for (const role of roles) {
      await PROVIDERS[role].delete(this.state[role].id, this.state[role].outputs);
      delete this.state[role];
    }
  }
}
