import { createRequire } from "node:module";
import * as pulumi from "@pulumi/pulumi";
import { failOn, ShiftyardError } from "../errors.ts";
import { mockedRun } from "../mocked.ts";
import type { Scope } from "./scope.ts";
import { dynamicResource, knownValue } from "./sdk-internals.ts";

export interface DynamicType<Outputs> {
  /** The end of the type token, `pulumi-nodejs:dynamic/shiftyard:<name>`. */
  readonly name: string;
  /** The provider's name in runtime.cjs. */
  readonly module: string;
  /** Every key of the stored outputs. */
  readonly outputs: readonly (keyof Outputs & string)[];
}

/** JavaScript that evaluates to a module's default export, from any folder that has Shiftyard installed. */
export function runtimeExpression(module: string): string {
  return `require("node:module").createRequire(process.cwd()+"/")("shiftyard/runtime")(${JSON.stringify(module)})`;
}

/**
 * A dynamic resource whose stored provider is one constant line. Pulumi's own class would store a serialized
 * closure, which differs between source and build, and keeps running old code on delete.
 */
export class DynamicResource<Outputs> extends pulumi.CustomResource {
  constructor(
    scope: Scope,
    role: string,
    type: DynamicType<Outputs>,
    props: pulumi.Inputs,
    opts: pulumi.CustomResourceOptions = {},
  ) {
    const { type: token, __provider } = dynamicResource(type.name, runtimeExpression(type.module));
    const inputs = Object.entries(props).map(([key, value]) => [
      key,
      value === undefined ? value : scope.markSecret(value),
    ]);
    super(
      token,
      scope.childName(role),
      {
        ...Object.fromEntries(type.outputs.map((key) => [key, undefined])),
        ...Object.fromEntries(inputs),
        __provider,
      },
      scope.options(
        pulumi.mergeOptions(opts, {
          ...scope.stalePlanOptions(),
          additionalSecretOutputs: scope.secret ? [...type.outputs] : [],
        }),
      ),
    );
  }

  output<Key extends keyof Outputs & string>(key: Key): pulumi.Output<Outputs[Key]> {
    return (this as unknown as Record<Key, pulumi.Output<Outputs[Key]>>)[key];
  }
}

/** For a preview that cannot plan: declares a resource as unchanged, whatever the state holds of it. */
export function redeclared<Outputs>(
  scope: Scope,
  role: string,
  type: DynamicType<Outputs>,
): DynamicResource<Outputs> {
  return new DynamicResource(scope, role, type, { __asStored: true });
}

/**
 * Offers values to a component's memory (see `defineMemory`), and gives back what it keeps. `ifUnknown` stands in
 * for that where a preview does not know all of it.
 */
export async function remember<Offered, Kept>(
  scope: Scope,
  type: Omit<DynamicType<never>, "outputs">,
  offered: Offered,
  {
    secret = false,
    ifUnknown,
    ...opts
  }: { secret?: boolean; ifUnknown?: Kept | undefined } & pulumi.CustomResourceOptions = {},
): Promise<{ kept: Kept; resource: pulumi.Resource }> {
  const props = {
    offered,
    // The engine keeps an input secret through `check` only under the same key, so `kept` is given too.
    kept: secret ? pulumi.secret("") : "",
    // A saved plan is also stale if a later `up` has stored other secrets. It then fails on this input, before
    // the children that hold them are compared and printed.
    ...(scope.secretsFingerprint && { secrets: pulumi.secret(scope.secretsFingerprint) }),
  };
  const resource = new DynamicResource<{ kept: Kept }>(
    scope,
    "memory",
    { ...type, outputs: ["kept"] },
    props,
    opts,
  );
  const kept = (await knownValue(resource.output("kept"))) || ifUnknown;
  if (kept) return { kept, resource };
  if (mockedRun()) return { kept: await firstMemory<Kept>(type.module, offered), resource };
  throw new ShiftyardError(`${scope.name} has no state yet. Run \`pulumi up\` once without --target.`);
}

/** What a memory keeps in a stack's first run. Mocks start no provider, so its `check` is called here. */
async function firstMemory<Kept>(module: string, offered: unknown): Promise<Kept> {
  const runtime = createRequire(import.meta.url)("shiftyard/runtime") as (
    name: string,
  ) => Required<pulumi.dynamic.ResourceProvider<object>>;
  const props = { offered: await knownValue(pulumi.output(offered)) };
  const { inputs, failures = [] } = await runtime(module).check({}, props);
  failOn(failures.map(({ reason }) => reason));
  return (inputs as { kept: Kept }).kept;
}
