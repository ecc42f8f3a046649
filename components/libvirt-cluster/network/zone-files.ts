import { machineRecords, type Topology, wildcardAddresses } from "./records.ts";

type ResourceRecord = [name: string, type: string, data: string];

/** The A records under the cluster's domain. A host that is named outside it belongs in another zone. */
export function forwardZone(topology: Topology): string {
  const { domain } = topology;
  const records = [
    ...machineRecords(topology).flatMap(({ address, names }) =>
      names.map((name): ResourceRecord => [name, "A", address]),
    ),
    ...wildcardAddresses(topology).map((address): ResourceRecord => [`*.apps.${domain}`, "A", address]),
  ];
  const inZone = records.filter(([name]) => name.endsWith(`.${domain}`));
  return zone(
    domain,
    domain,
    inZone.toSorted(([a], [b]) => a.localeCompare(b, "en", { numeric: true })),
  );
}

/** The PTR records, in the smallest zone that holds them all. */
export function reverseZone({ domain, machines }: Topology): string {
  const reversed = (octets: string[]) => [...octets.toReversed(), "in-addr.arpa"].join(".");
  const addresses = machines.map(({ address }) => address.split("."));
  const [first = []] = addresses;
  const shared = [0, 1, 2].findIndex((at) => addresses.some((octets) => octets[at] !== first[at]));
  return zone(
    reversed(first.slice(0, shared < 0 ? 3 : shared)),
    domain,
    machines.map(({ address, hostname }) => [reversed(address.split(".")), "PTR", `${hostname}.`]),
  );
}

function zone(origin: string, domain: string, records: readonly ResourceRecord[]): string {
  const width = Math.max(...records.map(([name]) => name.length)) + 1;
  return [
    `; Shiftyard writes this file at each \`pulumi up\`. Serve it with your own SOA and NS, or copy its records.`,
    `$ORIGIN ${origin}.`,
    "$TTL 60",
    `@ IN SOA localhost. hostmaster.${domain}. 1 3600 600 604800 60`,
    "@ IN NS localhost.",
    ...records.map(([name, type, data]) => `${`${name}.`.padEnd(width)} IN ${type} ${data}`),
    "",
  ].join("\n");
}
