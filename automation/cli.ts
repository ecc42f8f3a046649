import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { describeError } from "../components/platform/errors.ts";
import { oneLine } from "../components/platform/text.ts";
import { REASON_NAMES, VM_STATES } from "../components/template-propagation/contract.ts";
import { exitCode } from "./ci/exit-code.ts";
import { type Format, FORMATS, render } from "./ci/render.ts";
import { coloured, wantsColour } from "./colour.ts";
import { completionScript, type Shell, SHELLS } from "./completion.ts";
import { remarksOn } from "./fleet/render-status.ts";
import type { ApplyOptions, LoginOptions, PlanOptions, WatchOptions } from "./options.ts";
import type { CommandName, VmState } from "./report.ts";
import { milliseconds, withTimeout } from "./timeout.ts";

interface Flags extends Omit<PlanOptions & ApplyOptions, "stacks"> {
  stack?: string[];
  all?: boolean;
  timeout?: number;
  format: Format;
}

interface StatusFlags extends Omit<Flags, "format"> {
  namespace?: string[];
  state?: VmState[];
  reason?: string[];
  by: "vm" | "change";
  format: Format | "csv";
}

export default async function cli(argv: string[]): Promise<void> {
  // A closed pipe, as after `| head`, must not end a running update.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  const signal = stopSignal();
  try {
    await program(signal).parseAsync(argv);
  } catch (error) {
    process.stderr.write(`error: ${describeError(error)}\n`);
    process.exitCode = 1;
  }
  // A command that only reads is abandoned when it is stopped, and its requests would keep the process alive.
  if (signal.aborted) process.stdout.write("", () => process.exit());
}

export function program(signal: AbortSignal): Command {
  const shiftyard = new Command("shiftyard")
    .description("Drives Shiftyard's Pulumi stacks from CI, and follows Templates as they change.")
    .addHelpText("after", "\nExit codes: 0 done or no changes, 2 changes, drift or a wait, 1 failure.");
  const command = (name: string, description: string) =>
    shiftyard.command(name).description(description).option("-C, --cwd <folder>", "the Pulumi project");
  const onStacks = (name: string, description: string, formats: readonly string[]) =>
    command(name, description)
      .option("-s, --stack <name>", "a stack; may be repeated", collect)
      .addOption(new Option("--all", "every stack of the project").conflicts("stack"))
      .option("--parallel <n>", "how many stacks run at a time", wholeNumber, 1)
      .addOption(formatOption(formats));
  const stacksCommand = (name: CommandName, description: string) =>
    onStacks(name, description, FORMATS)
      .option(
        "--timeout <time>",
        "stop as a signal would after this long, such as 90s, 45m or 2h",
        milliseconds,
      )
      .action(({ timeout, ...flags }: Flags) => report(name, flags, withTimeout(signal, timeout)));

  withLogin(stacksCommand("plan", "show what apply would do"), "with --what-if")
    .option("--out <file>", "save the plan, for apply --plan")
    .option(
      "--what-if <file>",
      "plan as if this file had been applied to the cluster; may be repeated",
      collect,
    );
  stacksCommand("apply", "update stacks")
    .option("--plan <file>", "do only what this saved plan shows")
    .option("-m, --message <text>", "a ticket number, say, for the stack's history and each VM's record")
    .addOption(
      new Option("--allow-delete", "let VMs, MachineSets and Nodes be deleted or replaced").conflicts("plan"),
    );
  stacksCommand("drift", "show where machines differ from their stacks, and write nothing");
  withLogin(onStacks("status", "show how every VM, worker pool and libvirt node stands", [...FORMATS, "csv"]))
    .option("-n, --namespace <name>", "only VMs in this namespace; may be repeated", collectList)
    .option(
      "--state <state>",
      `only VMs in this state; may be repeated (${VM_STATES.join(", ")})`,
      collectList,
    )
    .option("--reason <name>", "only VMs that lack a change for this reason, as a plan names it", collectList)
    .addOption(
      new Option("--by <row>", "a row for each VM, or for each change")
        .choices(["vm", "change"])
        .default("vm"),
    )
    .action((flags: StatusFlags) => showStatus(flags, signal));
  withLogin(command("explain", "tell what is due for one VM, what is held, and why"))
    .argument("<namespace/vm>")
    .option("-s, --stack <name>", "a stack with templatePropagation")
    .addOption(formatOption(["text", "json"]))
    .action(async (vm: string, { format, ...flags }: { stack?: string; format: "text" | "json" }) => {
      const { explain } = await import("./fleet/commands.ts");
      print(render(await explain({ ...flags, vm, signal }), format), format);
    });
  withLogin(shiftyard.command("import"), "and write nothing")
    .description("print the config that adopts a cluster's hand-made MachineSets")
    .addArgument(new Argument("<what>").choices(["pools"]))
    .action(async (_what: string, flags: LoginOptions) => {
      const { importPools } = await import("./pools/import.ts");
      process.stdout.write(await importPools(flags));
    });
  command("watch", "carry Template changes to their VMs as they happen")
    .requiredOption("-s, --stack <name>", "a stack with only templatePropagation", onlyOnce)
    .option("--max-running-vms <n>", "leave a larger change to a reviewed apply (default: 50)", wholeNumber)
    .option(
      "--max-running-vms-per-run <n>",
      "the same for specs, over all Templates (default: 100)",
      wholeNumber,
    )
    .option(
      "--resync-seconds <n>",
      "the pause between periodic runs, or 0 for none (default: 600)",
      wholeNumber,
    )
    .option("--lease <namespace/name>", "the Lease that keeps a second watcher waiting")
    .option("--port <port>", "serve /healthz, /readyz and /metrics", wholeNumber)
    .option("--host <address>", "the address for that port, or * for all (default: 127.0.0.1)")
    .action(async (flags: WatchOptions) => {
      const { watch } = await import("./watch/watch.ts");
      await watch({ ...flags, signal });
      // Requests to a cluster that is down would keep the process alive for most of a minute.
      process.stdout.write("", () => process.exit());
    });
  shiftyard
    .command("completion")
    .description("print the script that completes these commands in a shell")
    .addArgument(new Argument("<shell>").choices(SHELLS))
    .action((shell: Shell) => {
      process.stdout.write(
        completionScript(shell, shiftyard, { "--state": VM_STATES, "--reason": REASON_NAMES }),
      );
    });
  return shiftyard;
}

function withLogin(command: Command, when = "with or without a stack"): Command {
  return command
    .option("--kubeconfig <file>", `read the cluster with this kubeconfig, ${when}`)
    .option("--context <name>", `read the cluster with this context, ${when}`);
}

function print(text: string, format: string): void {
  process.stdout.write(format === "text" && wantsColour(process.stdout) ? coloured(text) : text);
}

async function report(name: CommandName, { stack, all, format, ...flags }: Flags, signal: AbortSignal) {
  const commands = await import("./ci/commands.ts");
  const onProgress = (from: string, line: string) => process.stderr.write(`[${from}] ${oneLine(line)}\n`);
  const options = { ...flags, signal, onProgress };
  const stacks = all ? "all" : stack;
  const result = await (name === "apply"
    ? commands.apply({ ...options, stacks })
    : commands[name]({ ...options, stacks: stacks ?? [] }));
  print(render(result, format), format);
  process.exitCode = exitCode(result);
}

async function showStatus(
  { stack = [], all, namespace, state, reason, format, ...flags }: StatusFlags,
  signal: AbortSignal,
) {
  const { status } = await import("./fleet/commands.ts");
  const result = await status({
    ...flags,
    stacks: all ? "all" : stack,
    namespaces: namespace,
    states: state,
    reasons: reason,
    signal,
  });
  print(render(result, format), format);
  // A table has no place for them.
  if (format === "csv")
    for (const line of result.stacks.flatMap(remarksOn)) process.stderr.write(`${oneLine(line, 2000)}\n`);
  process.exitCode = exitCode(result);
}

// The handlers stay, so that a second signal cannot end us while Pulumi still holds a lock.
function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stopping.abort());
  return stopping.signal;
}

function formatOption(formats: readonly string[]): Option {
  return new Option("--format <format>", "of the report").choices(formats).default("text");
}

function collect(value: string, before: string[] = []): string[] {
  return [...before, value];
}

function collectList(value: string, before: string[] = []): string[] {
  return [...before, ...value.split(",")];
}

function wholeNumber(value: string): number {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError("Use a whole number.");
  return Number(value);
}

function onlyOnce(value: string, before: string | undefined): string {
  if (before !== undefined)
    throw new InvalidArgumentError("A watcher follows one stack. Start one for each.");
  return value;
}
