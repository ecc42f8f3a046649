import ipaddr from "ipaddr.js";

export function inSubnet(address: string, member: string, prefixLength: number): boolean {
  const a = ipaddr.parse(address);
  const b = ipaddr.parse(member);
  return a.kind() === b.kind() && a.match(b, prefixLength);
}

/** Each range is a subnet, as `10.0.0.0/16`, or one address. */
export function overlaps(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}

export function contains(outer: string, inner: string): boolean {
  const [network = "", outerLength = 128] = outer.split("/");
  const [address = "", innerLength = 128] = inner.split("/");
  const length = Math.min(Number(outerLength), network.includes(":") ? 128 : 32);
  return length <= Number(innerLength) && inSubnet(address, network, length);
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
