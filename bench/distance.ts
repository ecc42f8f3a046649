// Puts a network's round trip between a client and the sandbox's API server.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Cluster } from "../sandbox/cluster.ts";
import type { Site } from "../sandbox/site.ts";

/**
 * The administrator's kubeconfig, through a relay that delays every byte. It works below TLS, so handshakes take
 * their round trips too, and each client keeps its own choice of protocol and compression.
 */
export async function distantKubeconfig(site: Site, cluster: Cluster, roundTripMs: number): Promise<string> {
  const { hostname: host, port } = new URL(cluster.server);
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host, port: Number(port), noDelay: true });
    // TCP's own handshake takes a round trip before the first byte.
    setTimeout(() => forward(client, server, roundTripMs / 2), roundTripMs);
    forward(server, client, roundTripMs / 2);
    for (const socket of [client, server]) socket.on("error", () => undefined);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  site.defer(() => relay.close());
  const address = `https://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  return cluster.writeKubeconfig("distant", cluster.adminToken, address);
}

/** Timers of the same length fire in the order that they were set in. */
function forward(from: Socket, to: Socket, delayMs: number): void {
  from.on("data", (chunk) => setTimeout(() => to.write(chunk), delayMs));
  from.on("close", () => setTimeout(() => to.end(), delayMs));
}
