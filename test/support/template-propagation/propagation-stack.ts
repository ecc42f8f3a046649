import { randomUUID } from "node:crypto";
import { failOnErrors } from "../../../components/platform/findings.ts";
import { ownerName } from "../../../components/platform/owner.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { childKey } from "../../../components/template-propagation/plan/files/applied-templates.ts";
import { connect, readCurrentState } from "../../../components/template-propagation/plan/current-state.ts";
import { makePlan } from "../../../components/template-propagation/plan/plan.ts";
import {
  checkInternalError,
  checkPlan,
  checkTemplates,
} from "../../../components/template-propagation/plan/preflight.ts";
import { planNotes, reportOf } from "../../../components/template-propagation/report/report.ts";
import { createCleanupProvider } from "../../../components/template-propagation/resources/cleanup-provider.ts";
import { offer, recall } from "../../../components/template-propagation/plan/memory.ts";
import memoryProvider from "../../../components/template-propagation/resources/memory.ts";
import {
  checkRollouts,
  doneNotes,
  rolloutProps,
  statusOf,
} from "../../../components/template-propagation/resources/rollout-props.ts";
import { createRolloutProvider } from "../../../components/template-propagation/resources/rollout-provider.ts";
import { readCatalog } from "../../../components/template-propagation/sources/templates/catalog.ts";
import { ShiftyardError } from "../../../components/platform/errors.ts";
import { withTraces } from "../../../components/template-propagation/plan/failures/record.ts";
import { newUndoKey } from "../../../components/template-propagation/plan/failures/undo.ts";

/**
 * A stack with one TemplatePropagation, run in this process: the component's own steps, in the order of its
 * class, and its own providers. This class stands in for the engine and for the Kubernetes provider.
 *
 * A run gives `output` (what Pulumi would print), `report` (the plan as JSON), `changed` (the children that it
 * creates, updates or deletes) and, after `up`, `templates` (the component's output). A run that fails throws
 * an error whose message is the whole output.
 */
export class PropagationStack {
  /** Assign to it for `pulumi stack rename`. */
  name = "test";
  /** The component's args, without `cluster`. */
  args;
  /** The `cluster` args. */
  login;
  /** The `RunLimits` that the `shiftyard` command would pass. */
  limits = {};
  /** The dynamic resources, as `{ id, inputs, outputs }` by role, such as "memory". */
  state = new Map();
  /** What the two ledgers hold. They are lost with the state. */
  rollouts = {};
  #cluster;

  constructor(cluster, args, login = {}) {
    this.#cluster = cluster;
    this.args = args;
    this.login = { kubeconfig: cluster.kubeconfig, ...login };
  }

  preview() {
    return new Run(this.state, { preview: true }).perform((run) => this.#program(run));
  }

  up() {
    return new Run(this.state).perform((run) => this.#program(run));
  }

  destroy() {
    return new Run(this.state).perform(async () => ({}));
  }

  async #program(run) {
    if (!this.state.has("memory")) this.rollouts = {};
    if (!run.preview) this.rollouts.key ??= newUndoKey();
    const spec = resolveConfig("templates", { ...withoutSoak(this.args), cluster: this.login }, this.limits);
    const cluster = await connect(spec);
    const catalog = await readCatalog(cluster.api, spec);
    const owner = ownerName({ project: "shiftyard", stack: this.name, component: spec.name });
    const memory = run
      .register("memory", { offered: offer(spec, cluster.identity, catalog, owner) })
      .then(({ kept }) => ({ remembered: recall(kept, owner) }));
    const current = await readCurrentState(spec, cluster, catalog, memory, this.rollouts);
    run.report(checkTemplates(spec, current));
    const plan = await makePlan(spec, current);
    const report = reportOf(plan, this.name);
    run.report([...planNotes(report), ...checkPlan(spec, plan)]);

    for (const { manifest, cleanup } of plan.appliedTemplates) {
      await run.register(`claim-${childKey(cleanup)}`, cleanup);
      if (!run.preview) await this.#cluster.apply(manifest);
    }
    const runId = randomUUID();
    const rollouts = await Promise.all(
      plan.rollouts.map(async (rollout) => {
        const outputs = await run.register(`rollout-${rollout.plan.template}`, rolloutProps(rollout, runId));
        return { ...rollout, outputs };
      }),
    );
    const traces = rollouts.map(({ sources, outputs }) => ({ ...outputs, sources }));
    if (!run.preview) this.rollouts.record = JSON.stringify(withTraces(plan.record, spec, traces));
    const failures = rollouts.map(({ outputs }) => outputs.failure);
    run.report(
      doneNotes(
        rollouts.map(({ outputs }) => outputs.done),
        report.templates,
        runId,
      ),
    );
    run.report([...checkInternalError(plan, run.preview), ...checkRollouts(failures, runId)]);
    const statuses = rollouts.map(({ plan, outputs }) => [plan.template, statusOf(plan, outputs)]);
    return { report, deletions: plan.deletions, templates: Object.fromEntries(statuses) };
  }
}

/** These args, in which a canary need not soak unless they say so. */
export function withoutSoak(args) {
  return { ...args, rollout: { soakSeconds: 0, ...args.rollout } };
}

/** One run of the engine, which calls the providers as Pulumi does. */
class Run {
  preview;
  #state;
  #lines = [];
  #changed = [];
  #registered = new Set();
  log = (line) => void this.#lines.push(line);
  #providers = {
    memory: memoryProvider,
    claim: createCleanupProvider(this.log),
    rollout: createRolloutProvider(this.log),
  };

  constructor(state, { preview = false } = {}) {
    this.#state = state;
    this.preview = preview;
  }

  async perform(program) {
    try {
      const result = await program(this);
      await this.#deleteUnregistered();
      return { ...result, output: this.#output, changed: this.#changed };
    } catch (error) {
      if (!(error instanceof ShiftyardError)) throw error;
      throw new ShiftyardError(`${this.#output}${error.message}`);
    }
  }

  report(findings) {
    for (const { level, message } of findings) if (level !== "error") this.log(message);
    failOnErrors(findings);
  }

  /** Gives the resource's outputs. In preview, a resource that changes gives its checked inputs. */
  async register(role, props) {
    this.#registered.add(role);
    const [provider, old] = [this.#providerOf(role), this.#state.get(role)];
    const { inputs, failures } = await provider.check(old?.inputs ?? {}, props);
    if (failures) throw new ShiftyardError(failures[0].reason);
    if (old && !(await provider.diff(old.id, old.outputs, inputs)).changes) return old.outputs;
    this.#changed.push(role);
    if (this.preview) return inputs;
    const { id = old.id, outs } = await (old
      ? provider.update(old.id, old.outputs, inputs)
      : provider.create(inputs));
    this.#state.set(role, { id, inputs, outputs: outs });
    return outs;
  }

  async #deleteUnregistered() {
    for (const [role, { id, outputs }] of [...this.#state].toReversed()) {
      if (this.#registered.has(role)) continue;
      this.#changed.push(role);
      if (this.preview) continue;
      await this.#providerOf(role).delete(id, outputs);
      this.#state.delete(role);
    }
  }

  #providerOf(role) {
    return this.#providers[role.split("-")[0]];
  }

  get #output() {
    return this.#lines.map((line) => `${line}\n`).join("");
  }
}

/** The output of a run that must fail, as in `await refusal(stack.up())`. */
export function refusal(run) {
  return run.then(
    ({ output }) => Promise.reject(new Error(`The run should have failed:\n${output}`)),
    (error) => error.message,
  );
}

/** The stack as the `shiftyard` command reads it from config and state. */
export function storedStack({ name, args, login, state, rollouts }, kubeconfig = login.kubeconfig) {
  return {
    stack: name,
    name: "templates",
    owner: `shiftyard/${name}/templates`,
    args: { ...withoutSoak(args), cluster: { kubeconfig } },
    kept: state.get("memory")?.inputs.kept,
    rollouts,
  };
}
