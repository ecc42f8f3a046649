import type { AnsibleVars } from "../platform/config/ansible-vars.ts";

/** The `network` section that the playbooks' variables stand for. */
export function playbookNetwork(vars: AnsibleVars): { bridge: string } | { name: string } {
  return (vars.boolean("vm_use_bridge") ?? true)
    ? { bridge: vars.text("vm_bridge_name") ?? "privbr0" }
    : { name: vars.text("vm_network_name") ?? "default" };
}
