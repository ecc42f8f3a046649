import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { execa } from "execa";
import { sshArguments, type SshTarget } from "../../platform/ssh/config.ts";
import { oneLine } from "../../platform/text.ts";

export interface Tunnel {
  /** On 127.0.0.1. */
  port: number;
  /** What ssh said when the last connection ended. */
  lastError(): string;
  close(): void;
}

/**
 * Gives each connection to a loopback port its own `ssh -W`. Unlike `ssh -L`, that needs no port to be chosen
 * beforehand, and no ssh outlives this process: each ends with its standard input.
 */
export async function openTunnel(jump: SshTarget, host: string, port: number): Promise<Tunnel> {
  const closing = new AbortController();
  let lastError = "";
  const server = createServer((socket) => {
    const ssh = execa("ssh", [...sshArguments(jump), "-W", `${host}:${port}`, "jump"], {
      buffer: { stdout: false },
      reject: false,
      cancelSignal: closing.signal,
    });
    socket.on("error", () => undefined).on("close", () => ssh.kill());
    socket.pipe(ssh.stdin);
    ssh.stdout.pipe(socket, { end: false });
    void ssh.then(({ stderr }) => {
      lastError = oneLine(stderr);
      socket.end(() => socket.destroy());
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    lastError: () => lastError,
    close() {
      server.close();
      closing.abort();
    },
  };
}
