import { playbookNetwork } from "../../libvirt/playbook-vars.ts";
import type { AnsibleVars } from "../../platform/config/ansible-vars.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { isObject } from "../../platform/json.ts";
import { MAX_NODES } from "./schema.ts";

type Section = Record<string, unknown>;

/** The config that the playbooks' variables stand for. What `given` sets already is not looked up. */
export function configFromPlaybook(vars: AnsibleVars, given: Section): Section {
  const entriesOf = (role: string) =>
    ["", ...Array.from({ length: MAX_NODES }, (_, index) => index)]
      .map((suffix) => `vms.${role}${suffix}`)
      .filter((entry) => vars.has(entry));
  if (entriesOf("master").length === 0) {
    throw new ShiftyardError(`${vars.source} has no vms.master. Name the playbooks' group_vars/all.yml.`);
  }
  const hostAt = (entry: string, set: Section) => {
    const ownOrGlobal = (name: string) => `${vars.has(`${entry}.${name}`) ? entry : "vms.global"}.${name}`;
    return readUnset(set, {
      hostname: () => vars.text(`${entry}.hostname`),
      mac: () => vars.text(`${entry}.mac`),
      ipAddress: () => vars.text(`${entry}.ipaddr`),
      memoryGiB: () => vars.number(ownOrGlobal("mem_gb")),
      vcpus: () => vars.number(ownOrGlobal("ncpus")),
    });
  };
  const setIn = (key: string): Section => (isObject(given[key]) ? given[key] : {});
  const nodes = (role: string) => {
    const set = setIn(`${role}s`);
    return (set.count ?? set.hosts) === undefined
      ? { hosts: entriesOf(role).map((entry) => hostAt(entry, set)) }
      : {};
  };
  return {
    ...readUnset(given, {
      network: () => playbookNetwork(vars),
      timeZone: () => vars.text("vms.global.tz"),
      dnsServer: () =>
        vars
          .list("vms.global.dns")?.[0]
          ?.trim()
          .split(/[\s,]+/)[0],
      // The playbooks run HAProxy on their services VM.
      loadBalancer: () => (setIn("network").create ? undefined : vars.text("vms.services.ipaddr")),
    }),
    bootstrap: hostAt("vms.bootstrap", setIn("bootstrap")),
    masters: nodes("master"),
    workers: nodes("worker"),
  };
}

function readUnset(set: Section, readers: Record<string, () => unknown>): Section {
  const entries = Object.entries(readers).map(
    ([key, read]) => [key, set[key] === undefined ? read() : undefined] as const,
  );
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
