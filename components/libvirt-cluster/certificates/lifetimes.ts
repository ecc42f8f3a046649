// How long the nodes' certificates last.
import pLimit from "p-limit";
import type { ApiAccess } from "../api/cluster-api.ts";
import type { Member } from "../vms/members.ts";
import { askCertificates, type CertificatesAnswer, type KubeletCertificates } from "./kubelet-store.ts";
import { nodeShell, PARALLEL_LOGINS } from "./node-shell.ts";

/** By label, for each node that runs and has joined. */
export type NodeCertificates = ReadonlyMap<string, CertificatesAnswer>;

export type Kind = "client" | "serving";

/** The installer's signer lasts 24 hours, and no certificate outlasts its signer. Later ones last for weeks. */
const FIRST_LIFE_MS = 25 * 3600_000;
/** No login begins later than this, so that a large cluster whose SSH is cut off cannot hold up a preview. */
const READING_MS = 40_000;

export async function readCertificates(
  access: ApiAccess,
  members: readonly Member[],
): Promise<NodeCertificates> {
  const deadline = Date.now() + READING_MS;
  const nodes = members.filter(({ state, member }) => state === "running" && member.joined);
  const ask = async ({ member, metadata }: Member): Promise<[string, CertificatesAnswer]> => [
    member.label,
    Date.now() < deadline
      ? await askCertificates(nodeShell(access, metadata))
      : { why: "the other nodes took too long" },
  ];
  return new Map(await pLimit(PARALLEL_LOGINS).map(nodes, ask));
}

export function hasEnded(certificates: KubeletCertificates, kind: Kind): boolean {
  return (certificates[kind]?.endsAt ?? Infinity) <= certificates.now;
}

/** When the first of the certificates that are still valid ends. Undefined if none is known. */
export function firstEnd(nodes: NodeCertificates): number | undefined {
  const ends = known(nodes).flatMap(({ now, client, serving }) =>
    [client, serving].flatMap((validity) => (validity && validity.endsAt > now ? validity.endsAt : [])),
  );
  return ends.length > 0 ? Math.min(...ends) : undefined;
}

/** Whether every node that could be asked has left its first client certificate behind. Undefined if none could. */
export function hasRotated(nodes: NodeCertificates): boolean | undefined {
  const clients = known(nodes).flatMap(({ client }) => client ?? []);
  return clients.length > 0
    ? clients.every(({ startsAt, endsAt }) => endsAt - startsAt > FIRST_LIFE_MS)
    : undefined;
}

/** "2030-01-31 12:00 UTC". */
export function timeText(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

function known(nodes: NodeCertificates): KubeletCertificates[] {
  return [...nodes.values()].flatMap(({ certificates }) => certificates ?? []);
}
