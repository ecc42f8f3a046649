import * as pulumi from "@pulumi/pulumi";
import { mockedRun } from "../mocked.ts";
import { orUnknown } from "./component.ts";
import { runtimeExpression } from "./dynamic-resource.ts";
import type { Scope } from "./scope.ts";

export interface WaitCommandArgs<Input> {
  /** The name in runtime.cjs of a module whose default export comes from `defineProbe`. */
  probe: string;
  /** What the probe is given. A change here alone does not run it again. */
  input: pulumi.Input<Input>;
  /** The identity of what is waited for. The probe runs again when this changes, and only then. */
  triggers: pulumi.Input<pulumi.Input<string>[]>;
}

export interface WaitCommand<Result> {
  resource: pulumi.Resource;
  /** What the probe gave when it last passed. Unknown in a preview that would run it. */
  result: pulumi.Output<Result>;
}

/** A `local.Command` that runs a probe. Its stored command holds no path and no logic. */
export async function waitCommand<Input, Result>(
  scope: Scope,
  role: string,
  { probe, input, triggers }: WaitCommandArgs<Input>,
  opts: pulumi.CustomResourceOptions = {},
): Promise<WaitCommand<Result>> {
  const { local } = await import("@pulumi/command");
  const resource = new local.Command(
    scope.childName(role),
    {
      interpreter: ["node", "-e"],
      create: `${runtimeExpression(probe)}()`,
      // Unlike the environment, standard input has no size limit and is not handed on to ssh.
      stdin: pulumi.jsonStringify(scope.markSecret(input)),
      triggers: scope.secret ? pulumi.secret(triggers) : triggers,
      logging: "stderr",
      addPreviousOutputInEnv: false,
    },
    scope.options(
      pulumi.mergeOptions(opts, {
        ignoreChanges: ["stdin"],
        // The command holds nothing to lose, and a protected one could never run again.
        protect: false,
        additionalSecretOutputs: scope.secret ? ["stdin", "triggers", "stdout", "stderr"] : [],
      }),
    ),
  );
  const stdout = mockedRun() ? pulumi.output(orUnknown<string>(undefined)) : resource.stdout;
  return { resource, result: stdout.apply((json) => JSON.parse(json) as Result) };
}
