import { stepsOf } from "../../automation/engine/steps.ts";

export const SET = "kubernetes:machine.openshift.io/v1beta1:MachineSet";

export const COMPONENT = "urn:pulumi:prod::machines::shiftyard:index:RhelWorkers::rhel";

/** One step, as the engine reports it. */
export function event(
  op,
  type,
  name,
  { inputs = {}, old = {}, parent = "shiftyard:index:RhelWorkers$" } = {},
) {
  const urn = `urn:pulumi:prod::machines::${parent}${type}::${name}`;
  const next = op.startsWith("delete") ? undefined : { custom: true, inputs, parent: COMPONENT };
  return { op, type, urn, old: { custom: true, inputs: {}, parent: COMPONENT, ...old }, new: next };
}

export const preview = (...events) => ({ steps: stepsOf(events), propagation: [] });
