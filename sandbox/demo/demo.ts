// What the parts of the demo share: the sandbox, and the way that a step is shown.
import { styleText } from "node:util";
import { quote } from "shlex";
import type { Part, Sandbox } from "../sandbox.ts";
import { Unavailable } from "../site.ts";

export const PREVIEW = ["pulumi", "preview", "--suppress-progress", "--suppress-outputs"];
export const UP = ["pulumi", "up", "--yes", "--skip-preview", "--suppress-progress"];
export const DESTROY = [
  "pulumi",
  "destroy",
  "--yes",
  "--skip-preview",
  "--suppress-progress",
  "--suppress-outputs",
];
const ON_TERMINAL = { stdout: "inherit", stderr: "inherit", all: false } as const;

export class Demo {
  readonly sandbox: Sandbox;
  readonly skipped: string[] = [];
  readonly #started = new Map<Part, ReturnType<Sandbox["add"]>>();

  constructor(sandbox: Sandbox) {
    this.sandbox = sandbox;
  }

  /** Starts a part of the sandbox, once. */
  start(part: Part): ReturnType<Sandbox["add"]> {
    const starting = this.#started.get(part) ?? this.sandbox.add(part);
    this.#started.set(part, starting);
    return starting;
  }

  /** Prints a heading, and sets a stack up for a part of the sandbox. False if this machine cannot run that. */
  async begin(part: Part, stack: string, title: string): Promise<boolean> {
    heading(title);
    const config = await this.start(part);
    if (config instanceof Unavailable) {
      console.log(`This machine cannot run this part: ${config.message}`);
      this.skipped.push(part);
      return false;
    }
    await this.sandbox.project.configure(config, stack);
    await this.sandbox.project.must("pulumi", "stack", "select", stack);
    return true;
  }

  async step(sentence: string, command: string[], { fails = false } = {}): Promise<void> {
    announce(sentence, command);
    const [program = "", ...args] = command;
    const result = await this.sandbox.project.start(program, args, ON_TERMINAL);
    if ((result.exitCode !== 0) !== fails)
      throw new Error(`The demo stops here, because ${program} ${fails ? "should have failed" : "failed"}.`);
  }
}

export function heading(title: string): void {
  console.log(`\n${styleText("bold", `==== ${title} ====`)}`);
}

export function announce(sentence: string, command: string[]): void {
  console.log(`\n${styleText("cyan", sentence)}\n${styleText("dim", `$ ${command.map(quote).join(" ")}`)}`);
}
