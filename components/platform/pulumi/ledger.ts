// A value in a stack's state that one run can both read at its start and write at its end. A memory cannot do that,
// since a resource is registered only once. But the engine keeps a component's outputs until the program registers
// new ones, and gives them to whoever asks for that resource by its URN.
import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { mockedRun } from "../mocked.ts";
import type { Scope } from "./scope.ts";
import { knownValue, UNKNOWN_VALUE, urnOf } from "./sdk-internals.ts";

const READ_BACK = { attempts: 100, pauseMs: 20 };

export class Ledger extends pulumi.ComponentResource {
  readonly #type: string;
  readonly #name: string;
  readonly #isSecret: boolean;

  constructor(scope: Scope, role: string, type: string, { secret = false } = {}) {
    super(type, scope.childName(role), {}, { parent: scope.parent });
    this.#type = type;
    this.#name = scope.childName(role);
    this.#isSecret = secret || scope.secret;
  }

  /** The SDK calls this at once with no outputs, which would empty the ledger. */
  protected override registerOutputs(): void {}

  /** Undefined if no run has written it. */
  async read(): Promise<string | undefined> {
    const stored = new pulumi.ComponentResource(
      this.#type,
      this.#name,
      { value: undefined },
      { urn: await urnOf(this) },
    );
    return knownValue((stored as unknown as { value: pulumi.Output<string | undefined> }).value);
  }

  /** At most once in a run. A preview gives undefined for a value that only `up` will know. */
  async write(value: string | undefined): Promise<void> {
    const output = value ?? UNKNOWN_VALUE;
    super.registerOutputs({ value: this.#isSecret && value !== undefined ? pulumi.secret(output) : output });
    if (pulumi.runtime.isDryRun() || mockedRun()) return;
    // The SDK does not say when the engine has it, and would drop it if the program failed before.
    for (let attempt = 0; attempt < READ_BACK.attempts && (await this.read()) !== value; attempt++)
      await sleep(READ_BACK.pauseMs);
  }
}
