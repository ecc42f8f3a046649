import { playbookNetwork } from "../../libvirt/playbook-vars.ts";
import type { AnsibleVars } from "../../platform/config/ansible-vars.ts";
import { ShiftyardError } from "../../platform/errors.ts";

/** The config that the playbook's variables stand for. Keys that are `set` already are not looked up. */
export function configFromPlaybook(
  vars: AnsibleVars,
  set: (key: string) => boolean,
): Record<string, unknown> {
  if (!vars.has("vms.bootstrap")) {
    throw new ShiftyardError(`${vars.source} has no vms.bootstrap. Name the playbook's group_vars/all.yml.`);
  }
  const own = (name: string) => `vms.bootstrap.${name}`;
  const ownOrGlobal = (name: string) => (vars.has(own(name)) ? own(name) : `vms.global.${name}`);
  const readers = {
    hostname: () => vars.text(ownOrGlobal("hostname")),
    mac: () => vars.text(ownOrGlobal("mac")),
    ipAddress: () => vars.text(ownOrGlobal("ipaddr")),
    netmask: () => vars.text(ownOrGlobal("netmask")),
    dns: () => vars.list(ownOrGlobal("dns"))?.flatMap((servers) => servers.trim().split(/[\s,]+/)),
    gateway: () => vars.text(ownOrGlobal("gw")),
    timeZone: () => vars.text(ownOrGlobal("tz")),
    memoryGiB: () => vars.number(ownOrGlobal("mem_gb")),
    vcpus: () => vars.number(ownOrGlobal("ncpus")),
    network: () => playbookNetwork(vars),
  };
  const entries = Object.entries(readers).map(([key, read]) => [key, set(key) ? undefined : read()] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
