import ipaddr from "ipaddr.js";
import { z } from "zod";
import { checkCpuMode } from "../../libvirt/config-schema.ts";
import { inSubnet, prefixLengthOf } from "../../libvirt/subnets.ts";
import { AnsibleVars } from "../../platform/config/ansible-vars.ts";
import { failOn } from "../../platform/errors.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { configFromPlaybook } from "./playbook-vars.ts";
import { bootstrapVmSchema } from "./schema.ts";

/** Starts every message about a key. */
export const PLACE = "bootstrapVm";

type Config = z.output<typeof bootstrapVmSchema>;

/** The args, with defaults and the playbook's variables filled in, and each value normalised. */
export interface Spec extends Omit<Config, "netmask" | "dns"> {
  /** Where the guest is reached. */
  address: string;
  /** Set if the address is static. */
  prefixLength: number | undefined;
  dns: string[];
  /** Whether the playbook's variables say that guests are reached through a VPN to its services VM. */
  behindVpn: boolean;
}

export function resolveConfig(args: unknown): Spec {
  let config = parseConfig(bootstrapVmSchema, args, PLACE);
  const vars = config.ansibleVars ? AnsibleVars.read(config.ansibleVars, `${PLACE}.ansibleVars`) : undefined;
  if (vars) {
    const given = Object.entries(args as object).filter(([, value]) => value !== undefined);
    const filled = configFromPlaybook(vars, (key) => given.some(([name]) => name === key));
    // Checked by themselves first, so that a message says where a bad value came from.
    const origin = z.object({ ansibleVars: z.object(bootstrapVmSchema.shape).partial() });
    parseConfig(origin, { ansibleVars: filled }, PLACE);
    config = parseConfig(bootstrapVmSchema, { ...filled, ...Object.fromEntries(given) }, PLACE);
  }
  const { netmask, dns = [], ...rest } = config;
  const ipAddress = config.ipAddress && ipaddr.parse(config.ipAddress).toString();
  const spec = {
    ...rest,
    ipAddress,
    mac: config.mac?.toLowerCase(),
    address: ipAddress ?? config.hostname ?? "",
    prefixLength: netmask === undefined ? undefined : prefixLengthOf(String(netmask), ipAddress),
    dns: [dns].flat(),
    behindVpn: vars?.boolean("vm_svc_add_interface") ?? false,
  };
  failOn([
    ...conflictingKeys(spec, netmask).map((error) => `${PLACE}.${error}`),
    ...checkCpuMode(spec, PLACE),
  ]);
  return spec;
}

function conflictingKeys(spec: Spec, netmask: Config["netmask"]): string[] {
  const { ipAddress, prefixLength, gateway } = spec;
  const errors: string[] = [];
  if (!spec.ignitionFile && !spec.image.networkBoot) {
    errors.push("ignitionFile: is required. Name the bootstrap.ign that openshift-install wrote.");
  }
  if (netmask !== undefined && !ipAddress) {
    errors.push("ipAddress: is required with netmask. Give the VM's static address.");
  } else if (!spec.address) {
    errors.push("ipAddress: is required, unless hostname is set and resolves to the VM.");
  }
  if (netmask !== undefined && prefixLength === undefined) {
    errors.push(
      `netmask: ${JSON.stringify(netmask)} is not a mask or a prefix length. Write it like 255.255.255.0 or 24.`,
    );
  }
  if (netmask === undefined && (gateway || spec.dns.length > 0)) {
    errors.push("netmask: is required with gateway or dns, which only a static address uses.");
  }
  if (ipAddress && prefixLength && gateway) {
    const linkLocal = ipAddress.includes(":") && inSubnet(gateway, "fe80::", 10);
    if (!linkLocal && !inSubnet(gateway, ipAddress, prefixLength)) {
      errors.push(
        `gateway: ${gateway} is not in the subnet of ${ipAddress}/${prefixLength}. Correct one of them.`,
      );
    }
  }
  return errors;
}
