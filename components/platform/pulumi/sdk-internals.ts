// All that Shiftyard assumes about Pulumi's Node SDK and CLI beyond what they document. Check it when either is upgraded.
import { subscribe } from "node:diagnostics_channel";
import type * as pulumi from "@pulumi/pulumi";
import type { LocalWorkspace, PulumiCommand, Stack } from "@pulumi/pulumi/automation/index.js";
import { isObject } from "../json.ts";
import { oneLine } from "../text.ts";

/** What a dynamic provider is given in place of an input that preview does not know yet. */
export const UNKNOWN_VALUE = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/** The type token and the input by which the engine hands a resource to the dynamic provider host. */
export function dynamicResource(
  typeName: string,
  providerExpression: string,
): { type: string; __provider: string } {
  return {
    type: `pulumi-nodejs:dynamic/shiftyard:${typeName}`,
    __provider: `exports.handler=()=>${providerExpression}`,
  };
}

/**
 * An Output's value, or undefined where preview does not know it. `apply` cannot say that, since it just
 * never runs. The value is no longer marked secret: `Scope.markSecret` marks it again.
 */
export async function knownValue<T>(output: pulumi.Output<T>): Promise<T | undefined> {
  const internals = output as unknown as { isKnown: Promise<boolean>; promise(): Promise<T> };
  return (await internals.isKnown) ? internals.promise() : undefined;
}

/** Unlike a resource's other outputs, its URN is known in preview too. */
export async function urnOf(resource: pulumi.Resource): Promise<string> {
  return (await knownValue(resource.urn)) ?? "";
}

/** Whether a resource has the option `protect`, of its own or from a parent. */
export function isProtected(resource: pulumi.Resource): boolean {
  return (resource as unknown as { __protect?: boolean }).__protect === true;
}

/**
 * An arg that a provider resource was made with, as an Input. The provider's own output will not do: in preview it
 * counts as unknown also where the arg is only unset.
 */
export function providerArg(provider: pulumi.ProviderResource, key: string): Promise<unknown> | undefined {
  const outputs = provider as unknown as Record<string, { promise(withUnknowns: true): Promise<unknown> }>;
  return outputs[key]?.promise(true);
}

/**
 * At the first Ctrl-C the engine calls `Cancel` on each provider. The dynamic providers' host answers it and tells
 * nobody, but Node announces every request that a server in this process gets.
 */
export function onCancelRequest(listener: () => void): void {
  subscribe("http2.server.stream.created", (message) => {
    const { headers } = message as { headers: Record<string, unknown> };
    if (headers[":path"] === "/pulumirpc.ResourceProvider/Cancel") listener();
  });
}

/** A plugin's standard input is a pipe that the engine holds open, and never writes to. */
export function onEngineExit(listener: () => void): void {
  process.stdin.on("close", listener).resume().unref();
}

/**
 * Options that make a saved plan fail at this resource, before its inputs are compared, if `fingerprint` has
 * changed. `pulumi up --plan` prints the inputs that differ, even secret ones, but it compares options first.
 * No input has this name, so nothing is ignored.
 */
export function failStalePlan(fingerprint: string): pulumi.CustomResourceOptions {
  return { ignoreChanges: [`plannedFor_${fingerprint}`] };
}

/** The full config keys that hold a `secure:` value. Pulumi does not say where in a section that value is. */
export function secretConfigKeys(): string[] {
  return JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS ?? "[]") as string[];
}

/** A value from `pulumi stack export --show-secrets`, where a secret is an object that holds it as JSON text. */
export function exportedValue(value: unknown): unknown {
  const isSecret = isObject(value) && "4dabf18193072939515e22adb298388d" in value;
  return isSecret ? JSON.parse(String(value.plaintext), (_key, part: unknown) => exportedValue(part)) : value;
}

/** Makes the SDK print an error of the program as its message alone. */
export function withBareMessage(error: pulumi.RunError): pulumi.RunError {
  const text = error.message;
  return Object.defineProperties(error, {
    // The SDK would put "error serializing property ..." before the message, once for each output that fails.
    message: { get: () => text, set: () => undefined },
    // It also formats the trace that it does not show, which takes Node 22 half a minute for some of its frames.
    stack: { value: text },
  });
}

/**
 * For resources that are made by the hundred. The SDK formats some 40 stack traces for each, which only its own
 * debugging reads, and which are nearly all of what the resource costs the program.
 */
export function withoutStackTraces<T>(make: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return make();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** What a provider throws to its host, which passes `message` on and also prints `${error}: ${error.stack}`. */
export function hostError(step: string, message: string): object {
  return { message, toString: () => "shiftyard", stack: `${step} failed` };
}

/**
 * Who holds the locks that made a command fail on a self-managed backend, which only its message tells.
 * Undefined for any other error, and unless every lock in it is understood.
 */
export function lockHolders(
  error: string,
): { user: string; host: string; pid: number; at: string }[] | undefined {
  const stated = Number(/the stack is currently locked by (\d+) lock/.exec(error)?.[1]);
  const locks = [...error.matchAll(/ created by (.*)@(\S+) \(pid (\d+)\) at (\S+)$/gm)];
  if (locks.length !== stated) return undefined;
  return locks.map(([, user = "", host = "", pid, at = ""]) => ({ user, host, pid: Number(pid), at }));
}

/** Pulumi Cloud does not say who holds the stack. */
export function isLockedInCloud(error: string): boolean {
  return error.includes("Another update is currently in progress");
}

const UNREACHABLE_WARNING = "configured Kubernetes cluster is unreachable: ";

/** How the Kubernetes plugin tells of a cluster that does not answer: the cause in a warning, and then an error. */
export const UNREACHABLE = {
  isError: (text: string): boolean => text.includes("PULUMI_K8S_DELETE_UNREACHABLE"),
  isWarning: (text: string): boolean => text.startsWith(UNREACHABLE_WARNING),
  causeIn(warning: string): { server: string | undefined; detail: string } {
    const [, server, detail] = /Get "(https?:\/\/[^"]*?)\/openapi[^"]*": (.*)/.exec(warning) ?? [];
    return { server, detail: oneLine(detail ?? warning.slice(UNREACHABLE_WARNING.length)) };
  },
};

/** Whether the SDK's resource monitor is the one that `setMocks` installs. */
export function isMockMonitor(monitor: object | undefined): boolean {
  return monitor !== undefined && "mocks" in monitor;
}

/** Resolves when the SDK has no call to its resource monitor under way. */
export function monitorIdle(runtime: typeof pulumi.runtime): Promise<void> {
  return (runtime as unknown as { waitForRPCs(): Promise<void> }).waitForRPCs();
}

/** Fails a run that has `value` among its stack outputs. The SDK reads each key of an output, even of a function. */
export function failAsOutput(value: object, error: () => pulumi.RunError): void {
  const get = () => {
    throw withBareMessage(error());
  };
  Object.defineProperty(value, "notAnOutput", { enumerable: true, get });
}

/** The organization in the output of `pulumi org get-default`, which prints a sentence if there is none. */
export function defaultOrganizationIn(stdout: string): string | undefined {
  return /^\S+$/.exec(stdout.trim())?.[0];
}

/** A diagnostic without what the SDK puts before a component's error, if it meets that in the component's outputs. */
export function withoutSdkPrefix(message: string): string {
  return message.replace(/^(error serializing property "[^"]*": )+/, "");
}

/** Whether a diagnostic is what the engine adds to every failure, after the cause. */
export function isGenericFailure(message: string): boolean {
  return /^(preview|update) (failed|cancell?ed)$|^an unhandled error occurred: Program exited with/.test(
    message,
  );
}

/** Starts `pulumi` in place of the Automation API. It rejects if the command fails. */
export type CommandRunner = (
  args: string[],
  cwd: string,
  env: Record<string, string>,
) => Promise<{ stdout: string; stderr: string; code: number }>;

/** The `pulumiCommand` for a workspace whose every command goes through `runner`. */
export function withRunner(cli: PulumiCommand, runner: CommandRunner): PulumiCommand {
  // The SDK's further arguments to `run` differ from version to version.
  const run: CommandRunner = (args, cwd, env) => runner(args, cwd, env);
  return Object.assign(Object.create(cli) as PulumiCommand, { run });
}

/** A stack whose operations run their own command and no other. */
export async function openStack(name: string, workspace: LocalWorkspace): Promise<Stack> {
  const { Stack } = await import("@pulumi/pulumi/automation/index.js");
  // Every command names its stack. Selecting it too would redirect the user's next `pulumi up`.
  workspace.selectStack = () => Promise.resolve();
  const stack = await Stack.select(name, workspace);
  // After an update the SDK would start three more processes, and decrypt outputs that nobody here reads.
  stack.outputs = () => Promise.resolve({});
  stack.info = () => Promise.resolve(undefined);
  return stack;
}
