import * as pulumi from "@pulumi/pulumi";
import { ShiftyardError } from "../errors.ts";
import { mockedRun, runMocked } from "../mocked.ts";
import { publishUnseen } from "../run-report.ts";
import { contextOf, givenProvider, type ProviderSettings, settingsOf } from "./cluster/given-provider.ts";
import { Scope } from "./scope.ts";
import { isMockMonitor, knownValue, urnOf, withBareMessage } from "./sdk-internals.ts";
import { fingerprintOfSecrets, withoutKubeconfig } from "./secret-args.ts";
import { exitWithEngine } from "./stopping.ts";
import { type WhileUnknown, withoutUnknown } from "./unknown-args.ts";

type Build<Result> = (args: unknown, scope: Scope) => Promise<Result>;
type Built<Result> = pulumi.Output<pulumi.Unwrap<Result>>;

/** What a program hands a component, as plain values. */
interface Given {
  args: object | undefined;
  provider?: ProviderSettings;
}

/**
 * What the components share. Their children depend on what a cluster or hypervisor holds, so they are
 * made asynchronously; this class makes `dependsOn: [component]` wait for all of them.
 */
export abstract class Component extends pulumi.ComponentResource {
  declare private settled: Promise<unknown> | undefined;
  private readonly after: pulumi.ResourceOptions["dependsOn"];

  constructor(type: string, name: string, args: pulumi.Inputs, opts: pulumi.ComponentResourceOptions = {}) {
    super(type, name, args, opts);
    this.after = opts.dependsOn;
  }

  // Pulumi calls this from its own constructor, and awaits it before it lists a component's children.
  protected override async initialize(): Promise<void> {
    await Promise.resolve();
    await this.settled;
  }

  /**
   * Calls `build` once, with the args resolved to plain values. If preview does not know them yet, it says
   * so, and the result is unknown.
   * @internal
   */
  protected fromArgs<Result>(name: string, args: object, build: Build<Result>): Built<Result> {
    return this.whenKnown(name, { args }, args, ({ args }, scope) => build(args, scope));
  }

  /**
   * `fromArgs` for a component that has a `cluster` arg, which a Kubernetes provider can stand in for.
   * @internal
   */
  protected fromClusterArgs<Result>(
    name: string,
    args: object,
    build: Build<Result>,
    whileUnknown?: WhileUnknown,
  ): Built<Result> {
    const given = givenProvider(this);
    const provider = given && settingsOf(given);
    const mayBeSecret = [withoutKubeconfig(args), given && contextOf(given)];
    const buildOnCluster = async ({ args, provider }: Given, scope: Scope) => {
      if (mockedRun()) return build(args, scope);
      const { withChosenCluster } = await import("./cluster/choose-cluster.ts");
      return build(await withChosenCluster(name, args, provider), scope);
    };
    return this.whenKnown(name, { args, provider }, mayBeSecret, buildOnCluster, whileUnknown);
  }

  private whenKnown<Result>(
    name: string,
    given: pulumi.Inputs,
    mayBeSecret: unknown,
    build: (given: Given, scope: Scope) => Promise<Result>,
    whileUnknown?: WhileUnknown,
  ): Built<Result> {
    exitWithEngine();
    const resolved = pulumi.output(given) as pulumi.Output<Given>;
    const work = async () => {
      const { args, omitted } = whileUnknown
        ? await withoutUnknown(given.args, whileUnknown.dispensable)
        : { args: given.args as unknown, omitted: [] };
      const plain = await knownValue(
        pulumi.output({ ...given, args } as pulumi.Inputs) as pulumi.Output<Given>,
      );
      // An Output in dependsOn stands for its value and for the resources that it comes from.
      const dependsOn = pulumi
        .unsecret(resolved)
        .apply(() => pulumi.output(this.after ?? []).apply((after) => [after].flat()));
      const isSecret = await pulumi.isSecret(pulumi.output(mayBeSecret));
      const fingerprint = plain && fingerprintOfSecrets(plain, isSecret);
      const scope = new Scope(this, name, isSecret, dependsOn, fingerprint, omitted.length > 0);
      if (plain === undefined) return void (await this.previewUnseen(scope, whileUnknown));
      if (scope.isPartial) scope.info(`Not known yet, and left out of this plan: ${omitted.join(", ")}.`);
      return { result: scope.markSecret(await build(plain, scope)) };
    };
    const unknown = () => ({ result: orUnknown<Result>(undefined) });
    const isMocked = isMockMonitor(pulumi.runtime.getMonitor());
    const built = (isMocked ? runMocked(this, work, unknown) : work()).catch((error: unknown) => {
      throw asRunError(error);
    });
    this.settled = built;
    // An apply on unknown args never runs, which is what makes the result unknown.
    return pulumi
      .unsecret(resolved)
      .apply(async () => (await built)?.result)
      .apply((result) => pulumi.output(result as Result));
  }

  private async previewUnseen(scope: Scope, whileUnknown: WhileUnknown | undefined): Promise<void> {
    publishUnseen(await urnOf(this));
    const falseDeletions = whileUnknown ? "" : " It may list existing children as deleted.";
    scope.info(
      `Some args are not known yet, so this preview cannot tell what will be made or changed here.${falseDeletions} \`up\` decides again with the real values.`,
    );
    await whileUnknown?.redeclare(scope);
  }
}

/** Pulumi prints a RunError without its stack trace. */
export function asRunError(error: unknown): unknown {
  return error instanceof ShiftyardError ? withBareMessage(new pulumi.RunError(error.message)) : error;
}

/** A value, or where a preview does not know it yet, an unknown one. */
export function orUnknown<T>(value: T | undefined): pulumi.Input<T> {
  return value ?? (pulumi.output(pulumi.unknown) as unknown as pulumi.Output<T>);
}
