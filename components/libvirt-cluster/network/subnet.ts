import ipaddr from "ipaddr.js";
import { inSubnet } from "../../libvirt/subnets.ts";

/** How a network that Shiftyard creates uses its subnet. */
export interface SubnetLayout {
  /** The hypervisor's address, which is the guests' router and name server. */
  gateway: string;
  prefixLength: number;
  /** The last quarter, for guests that are not the cluster's. */
  dynamic: { start: string; end: string };
  isGuestAddress(address: string): boolean;
}

export function subnetLayout(subnet: string): SubnetLayout {
  const [, prefixLength] = ipaddr.IPv4.parseCIDR(subnet);
  const size = 2 ** (32 - prefixLength);
  const gateway = addressAt(subnet, 1);
  const special = [0, 1, size - 1].map((offset) => addressAt(subnet, offset));
  return {
    gateway,
    prefixLength,
    dynamic: { start: addressAt(subnet, size * 0.75), end: addressAt(subnet, size - 2) },
    isGuestAddress: (address) => inSubnet(address, gateway, prefixLength) && !special.includes(address),
  };
}

export function addressAt(subnet: string, offset: number): string {
  const bytes = Buffer.from(ipaddr.IPv4.networkAddressFromCIDR(subnet).toByteArray());
  bytes.writeUInt32BE((bytes.readUInt32BE() + offset) >>> 0);
  return bytes.join(".");
}
