import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { execa, type Options } from "execa";
import { join as shellJoin } from "shlex";
import { ShiftyardError } from "../platform/errors.ts";
import { mockedRun, NothingSupplied } from "../platform/mocked.ts";
import { oneLine } from "../platform/text.ts";

/** The file name that makes a virsh command read the input of `run` or `upload`. */
export const STDIN = "/dev/stdin";

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

interface Exit {
  exitCode?: number | undefined;
  stdout: string;
  stderr: string;
}

/** What a call is given, and what ends it. */
type Limits = Pick<Options, "input" | "timeout" | "cancelSignal">;

const NOT_FOUND = 127;
/** One call's commands are one argument, which Linux limits to 128 KiB, and must all finish within one deadline. */
const BATCH = { bytes: 64 * 1024, commands: 250 };

/** libvirt, through its own client. No call prompts, and none outlasts its deadline. */
export class Virsh {
  /** The URI without its parameters, for messages. */
  readonly host: string;
  readonly #uri: string;
  readonly #timeoutSeconds: number;

  /** A call is ended once it has gone `timeoutSeconds` without finishing or taking more input. */
  constructor(uri: string, timeoutSeconds = 120) {
    if (mockedRun()) throw new NothingSupplied();
    this.host = uri.replace(/\?.*/s, "");
    this.#uri = uri.startsWith("qemu+ssh:") ? `${uri}${uri.includes("?") ? "&" : "?"}no_tty=1` : uri;
    this.#timeoutSeconds = timeoutSeconds;
  }

  /** Runs one command and gives its output. `input` reaches it as the file `STDIN`, and touches no disk. */
  async run(command: readonly string[], input = ""): Promise<string> {
    return this.#outputOf(
      command,
      await this.#call(command, { input, timeout: this.#timeoutSeconds * 1000 }),
    );
  }

  /** Runs a command that reads `chunks` as the file `STDIN`. It may take any time, as long as it makes progress. */
  async upload(command: readonly string[], chunks: Chunks): Promise<void> {
    const stalled = new AbortController();
    const silence = setTimeout(() => stalled.abort(), this.#timeoutSeconds * 1000);
    let inputError: unknown;
    async function* watched(): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of chunks) {
          silence.refresh();
          yield chunk;
        }
      } catch (error) {
        inputError = error;
      }
    }
    const limits = { input: Readable.from(watched(), { objectMode: false }), cancelSignal: stalled.signal };
    // If virsh stops reading, its own message says why.
    this.#outputOf(command, await this.#call(command, limits).finally(() => clearTimeout(silence)));
    if (inputError) throw inputError;
  }

  /**
   * Runs any number of commands in turn, many to a connection, and gives each one's output, or undefined if it
   * failed. A failure does not prove that an object is absent: see `requireAbsent`.
   */
  async tryEach(commands: readonly (readonly string[])[]): Promise<(string | undefined)[]> {
    const outputs: (string | undefined)[] = [];
    for (const batch of inBatches(commands.map((command) => shellJoin([...command]))))
      outputs.push(...(await this.#tryBatch(batch)));
    return outputs;
  }

  async #tryBatch(commands: readonly string[]): Promise<(string | undefined)[]> {
    const mark = randomUUID();
    // `hostname` runs first and last, so that a lost connection is not mistaken for "that object does not exist".
    const script = ["hostname", ...commands, "hostname"];
    const { exitCode, stdout, stderr } = await this.#call(
      [script.join(`; echo ${mark}; echo --err ${mark}; `)],
      { input: "", timeout: this.#timeoutSeconds * 1000 },
    );
    const outputs = stdout.split(mark);
    const errors = stderr.split(`error: ${mark}`);
    if (exitCode !== 0 || outputs.length !== script.length || /Reconnected to/.test(stderr)) {
      throw new ShiftyardError(`Lost the connection to ${this.host}: ${reasonIn(errors.at(-1) ?? "")}`);
    }
    return commands.map((_, index) =>
      /^error:/m.test(errors[index + 1] ?? "") ? undefined : outputs[index + 1],
    );
  }

  #outputOf(command: readonly string[], { exitCode, stdout, stderr }: Exit): string {
    if (exitCode === 0) return stdout;
    throw new ShiftyardError(`\`virsh ${command[0]}\` failed on ${this.host}: ${reasonIn(stderr)}`);
  }

  async #call(args: readonly string[], limits: Limits): Promise<Exit> {
    // Node's pipes are sockets, which cannot be opened by name; cat makes a real one.
    const script = ["-c", 'cat | virsh "$@"', "sh", "--quiet", "--connect", this.#uri, ...args];
    const { exitCode, stdout, stderr, timedOut, isCanceled } = await execa("/bin/sh", script, {
      ...limits,
      // English messages, and UTF-8, without which tables garble every name that is not ASCII.
      env: { LC_ALL: "C.UTF-8", LANGUAGE: "" },
      // This also gives virsh a session of its own, with no terminal to prompt on.
      killDescendants: true,
      stripFinalNewline: false,
      reject: false,
    });
    if (timedOut || isCanceled) {
      throw new ShiftyardError(
        `${this.host} has not answered for ${this.#timeoutSeconds} s. Check the network, and libvirt on the hypervisor.`,
      );
    }
    if (exitCode === NOT_FOUND) {
      throw new ShiftyardError(
        "There is no `virsh` on PATH. Install libvirt-client (on Debian, libvirt-clients).",
      );
    }
    if (stderr.includes("failed to connect to the hypervisor")) throw this.#unreachable(stderr);
    return { exitCode, stdout, stderr };
  }

  #unreachable(stderr: string): ShiftyardError {
    const reason = reasonIn(
      stderr.split("failed to connect to the hypervisor")[1]?.split(/^error: [\da-f-]{36}$/m)[0] ?? "",
    );
    return new ShiftyardError(
      `Cannot connect to ${this.host} (${reason}). Make \`virsh -c ${this.host} list\` work without a prompt.`,
    );
  }
}

function inBatches(commands: readonly string[]): string[][] {
  const batches: string[][] = [];
  let batch: string[] | undefined;
  let bytes = 0;
  for (const command of commands) {
    const size = Buffer.byteLength(command);
    if (!batch || batch.length === BATCH.commands || bytes + size > BATCH.bytes) {
      batches.push((batch = []));
      bytes = 0;
    }
    batch.push(command);
    bytes += size;
  }
  return batches;
}

function reasonIn(stderr: string): string {
  return oneLine(stderr.replace(/^error: /gm, ""), 500);
}
