import { join as shellJoin } from "shlex";
import { Document, visit } from "yaml";
import { sshConfigBlock, type SshTarget } from "../../platform/ssh/config.ts";
import type { RhelHost } from "../outputs.ts";

const HEADER = "Written by Shiftyard on each `pulumi up`. Edits are lost.";

/** JSON's quoting leaves these as they are, and Ansible's YAML refuses them or reads them as line breaks. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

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
      // openshift-ansible's ansible.cfg turns this off, which overrides the SSH config.
      ansible_host_key_checking: true,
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
      if (/\{[{%#]|^#jinja2:/.test(String(node.value))) node.tag = "!unsafe";
    },
  });
  // Every value is quoted, because Ansible's YAML gives a meaning to unquoted text such as `=` and `<<`.
  return document
    .toString({ defaultKeyType: "PLAIN", defaultStringType: "QUOTE_DOUBLE", doubleQuotedAsJSON: true })
    .replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Each host answers to its name, its address and its Machine's name. */
export function sshConfigText(hosts: readonly RhelHost[], targetOf: (host: RhelHost) => SshTarget): string {
  const blocks = hosts.map((host) =>
    sshConfigBlock([...new Set([host.name, host.address, host.machine])], targetOf(host)),
  );
  return [`# ${HEADER}\n`, ...blocks].join("\n");
}
