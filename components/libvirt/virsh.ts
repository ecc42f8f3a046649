import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { join as shellJoin } from "shlex";
import { ShiftyardError } from "../platform/errors.ts";
import { oneLine } from "../platform/text.ts";

/** The file name that makes a virsh command read the `input` of `run`. */
export const STDIN = "/dev/stdin";

type Input = string | AsyncIterable<Uint8Array>;

interface Exit {
  code: number | null;
  stdout: string;
  stderr: string;
}

const NOT_FOUND = 127;

/** libvirt, through its own client. No call prompts, and none outlasts its deadline. */
export class Virsh {
  /** The URI without its parameters, for messages. */
  readonly host: string;
  readonly #uri: string;
  readonly #timeoutSeconds: number;

  /** A call is ended once it has gone `timeoutSeconds` without finishing or taking more input. */
  constructor(uri: string, timeoutSeconds = 120) {
    this.host = uri.replace(/\?.*/s, "");
    this.#uri = uri.startsWith("qemu+ssh:") ? `${uri}${uri.includes("?") ? "&" : "?"}no_tty=1` : uri;
    this.#timeoutSeconds = timeoutSeconds;
  }

  /** Runs one command and gives its output. `input` reaches it as the file `STDIN`, and touches no disk. */
  async run(command: readonly string[], input?: Input): Promise<string> {
    const { code, stdout, stderr } = await this.#call(command, input);
    if (code === 0) return stdout;
    throw new ShiftyardError(`\`virsh ${command[0]}\` failed on ${this.host}: ${reasonIn(stderr)}`);
  }

  /** Runs commands in turn over one connection, and gives each one's output, or undefined if it failed. */
  async tryEach(commands: readonly (readonly string[])[]): Promise<(string | undefined)[]> {
    if (commands.length === 0) return [];
    const mark = randomUUID();
    // `hostname` runs first and last, so that a lost connection is not mistaken for "that object does not exist".
    const script = [["hostname"], ...commands, ["hostname"]].map((command) => shellJoin([...command]));
    const { code, stdout, stderr } = await this.#call([script.join(`; echo ${mark}; echo --err ${mark}; `)]);
    const [outputs, errors] = [stdout.split(mark), stderr.split(`error: ${mark}`)];
    if (code !== 0 || outputs.length !== script.length || /Reconnected to/.test(stderr)) {
      throw new ShiftyardError(`Lost the connection to ${this.host}: ${reasonIn(errors.at(-1) ?? "")}`);
    }
    return commands.map((_, index) =>
      /^error:/m.test(errors[index + 1] ?? "") ? undefined : outputs[index + 1],
    );
  }

  async #call(args: readonly string[], input: Input = ""): Promise<Exit> {
    // Node's pipes are sockets, which cannot be opened by name; cat makes a real one. With a session of its
    // own, virsh has no terminal to prompt on, and can be ended together with its ssh.
    const child = spawn(
      "/bin/sh",
      ["-c", 'cat | virsh "$@"', "sh", "--quiet", "--connect", this.#uri, ...args],
      {
        detached: true,
        env: { ...process.env, LC_ALL: "C" },
      },
    );
    let timedOut = false;
    const watchdog = setTimeout(() => {
      timedOut = true;
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has just ended by itself.
      }
    }, this.#timeoutSeconds * 1000);

    let inputError: unknown;
    async function* watched(): AsyncGenerator<string | Uint8Array> {
      try {
        for await (const chunk of typeof input === "string" ? [input] : input) {
          watchdog.refresh();
          yield chunk;
        }
      } catch (error) {
        inputError = error;
      }
    }
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close") as Promise<[number | null]>,
      // If virsh stops reading, its own message says why.
      pipeline(watched, child.stdin).catch(() => undefined),
    ]).finally(() => clearTimeout(watchdog));

    if (timedOut) {
      throw new ShiftyardError(
        `${this.host} has not answered for ${this.#timeoutSeconds} s. Check the network, and libvirt on the hypervisor.`,
      );
    }
    if (code === NOT_FOUND) {
      throw new ShiftyardError(
        "There is no `virsh` on PATH. Install libvirt-client (on Debian, libvirt-clients).",
      );
    }
    if (stderr.includes("failed to connect to the hypervisor")) throw this.#unreachable(stderr);
    if (inputError && code === 0) throw inputError;
    return { code, stdout, stderr };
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

function reasonIn(stderr: string): string {
  return oneLine(stderr.replace(/^error: /gm, ""), 500);
}
