// What the parts of the demo share: the sandbox, the stack in use, and the way that a step is shown.
import { quote } from "shlex";
import { parse } from "yaml";
import { showingStatus } from "../../toolchain/progress.ts";
import type { Part, Sandbox } from "../sandbox.ts";
import { Unavailable } from "../site.ts";
import { linesMatching, messagesIn } from "./excerpt.ts";
import type { PulumiInstall } from "./pulumi-install.ts";
import type { Transcript } from "./transcript.ts";

export const PREVIEW = ["pulumi", "preview"];
export const UP = ["pulumi", "up", "--yes", "--skip-preview"];

const FAILURE_LINES = 25;

export interface StepOptions {
  /** Shows only the lines that match. Default: all, but for Pulumi's progress. */
  only?: RegExp[];
  /** The command must fail, and say this. */
  failsWith?: RegExp;
}

type Config = Record<string, object>;

export class Demo {
  readonly sandbox: Sandbox;
  readonly transcript: Transcript;
  /** The parts of the demo that have run to their end. */
  readonly shown = new Set<string>();
  readonly #pulumi: PulumiInstall;
  readonly #started = new Map<Part, ReturnType<Sandbox["add"]>>();
  #stack: { name: string; part: Part; config: Config } | undefined;

  constructor(sandbox: Sandbox, transcript: Transcript, pulumi: PulumiInstall) {
    this.sandbox = sandbox;
    this.transcript = transcript;
    this.#pulumi = pulumi;
  }

  /** Starts a part of the sandbox, once, and gives its config. Throws `Unavailable` if this machine cannot run it. */
  async start(part: Part): Promise<Config> {
    const starting = this.#started.get(part) ?? this.sandbox.add(part);
    this.#started.set(part, starting);
    const config = await starting;
    if (config instanceof Unavailable) throw config;
    return config;
  }

  /** Creates and selects a stack for a part of the sandbox, unless it is the one in use. */
  async useStack(name: string, part: Part): Promise<void> {
    if (this.#stack?.name === name) return;
    const config = await this.start(part);
    await this.#pulumi.wait();
    this.sandbox.project.linkPlugins();
    await this.sandbox.project.configure(config, name);
    this.#stack = { name, part, config };
  }

  /** Shows some keys of the component's section, and sets them in the stack's file. */
  async configure(sentence: string, yaml: string): Promise<void> {
    if (!this.#stack) throw new Error("No stack is in use.");
    const { name, part, config } = this.#stack;
    this.transcript.paragraph(sentence);
    this.transcript.input(yaml.trim());
    this.#stack.config = { ...config, [part]: { ...config[part], ...(parse(yaml) as object) } };
    await this.sandbox.project.configure(this.#stack.config, name);
  }

  async step(sentence: string, command: string[], options?: StepOptions): Promise<void> {
    this.transcript.paragraph(sentence);
    await this.run(command, options);
  }

  /** Shows a command, runs it, and shows what it said. */
  async run(command: string[], { only, failsWith }: StepOptions = {}): Promise<void> {
    this.transcript.input(`$ ${command.map(quote).join(" ")}`);
    const messages = await this.runUnseen(command, failsWith);
    this.transcript.excerpt(only ? linesMatching(messages, only) : messages);
  }

  /** Runs a command for the log alone, and gives its messages. */
  async runUnseen(command: string[], failsWith?: RegExp): Promise<string> {
    const { running, output } = this.launch(command);
    const result = await (this.transcript.verbose ? running : showingStatus(() => latest(output()), running));
    this.sandbox.site.signal.throwIfAborted();
    const messages = messagesIn(output());
    if (failsWith ? result.failed && failsWith.test(messages) : !result.failed) return messages;
    this.transcript.excerpt(messages.split("\n").slice(-FAILURE_LINES).join("\n"));
    throw new Error(result.shortMessage ?? `This should have failed: ${command.join(" ")}`);
  }

  /** Starts a command, whose output goes to the log. */
  launch([program = "", ...args]: string[]): {
    running: ReturnType<Sandbox["project"]["start"]>;
    output: () => string;
  } {
    const running = this.sandbox.project.start(program, args);
    let output = "";
    running.all?.on("data", (chunk: Buffer) => {
      output += chunk.toString();
      this.transcript.raw(chunk.toString());
    });
    return { running, output: () => output };
  }
}

/** The last line of progress, without the resource's type. Pulumi fills the pauses with lines of dots. */
function latest(output: string): string {
  const line = output.split("\n").findLast((each) => /^[^@.]/.test(each)) ?? "";
  return line.replace(/^[ +~-]+\S+ /, "");
}
