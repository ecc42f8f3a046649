import ipaddr from "ipaddr.js";

export function inSubnet(address: string, member: string, prefixLength: number): boolean {
  const a = ipaddr.parse(address);
  const b = ipaddr.parse(member);
  return a.kind() === b.kind() && a.match(b, prefixLength);
}

/** Undefined if the text is neither a mask nor a length that fits the address. */
export function prefixLengthOf(netmask: string, address = ""): number | undefined {
  const v6 = address.includes(":");
  const isMask = !v6 && ipaddr.IPv4.isValidFourPartDecimal(netmask);
  const length = isMask
    ? ipaddr.IPv4.parse(netmask).prefixLengthFromSubnetMask()
    : Number(/^\/?(\d+)$/.exec(netmask)?.[1]);
  return length && length <= (v6 ? 128 : 32) ? length : undefined;
}
