import { join as shellJoin } from "shlex";
import { Document, visit } from "yaml";
import { sshConfigBlock, type SshTarget } from "../../platform/ssh/config.ts";
import type { RhelHost } from "../outputs.ts";

const HEADER = "Written by Shiftyard on each `pulumi up`. Edits are lost.";

export interface InventoryOptions {
  user: string;
  /** Absolute paths, since Ansible is usually run from openshift-ansible's folder. */
  sshConfigFile: string;
  kubeconfigFile: string;
  vars: Record<string, string>;
}

/** Scale-up refuses a member of `new_workers` that is already a Node. Upgrades use `workers`. */
export function inventoryText(
  hosts: readonly RhelHost[],
  { user, sshConfigFile, kubeconfigFile, vars }: InventoryOptions,
): string {
  const group = (joined: boolean) => ({
    // Not under `all`, where they would reach the plays that run on localhost too.
    vars: {
      ansible_user: user,
      ansible_become: true,
      ansible_ssh_common_args: shellJoin(["-F", sshConfigFile]),
      ...vars,
    },
    hosts: Object.fromEntries(
      hosts
        .filter((host) => host.joined === joined)
        .map(({ name, address }) => [name, { ansible_host: address, node_name: name }]),
    ),
  });
  const all = {
    vars: { openshift_kubeconfig_path: kubeconfigFile },
    children: { new_workers: group(false), workers: group(true) },
  };
  const document = new Document({ all }, { compat: "yaml-1.1" });
  document.commentBefore = ` ${HEADER}`;
  visit(document, {
    Scalar(_key, node) {
      // Ansible would run such a value as a Jinja template.
      if (/\{[{%#]/.test(String(node.value))) node.tag = "!unsafe";
    },
  });
  return document.toString({ lineWidth: 0 });
}

/** Each host answers to its name, its address and its Machine's name. */
export function sshConfigText(hosts: readonly RhelHost[], targetOf: (host: RhelHost) => SshTarget): string {
  const blocks = hosts.map((host) =>
    sshConfigBlock([...new Set([host.name, host.address, host.machine])], targetOf(host)),
  );
  return [`# ${HEADER}\n`, ...blocks].join("\n");
}
