// The files that hand the hosts over to Ansible and ssh.
import { resolvePath, writeAtomically } from "../../platform/files.ts";
import type { Spec } from "../config/resolve.ts";
import { type ReachableHosts, sshTarget } from "../hosts/hosts.ts";
import { isPresent } from "../hosts/keys.ts";
import { inventoryText, sshConfigText } from "./inventory.ts";
import type { JoinProbeInput } from "./join-probe.ts";
import { scaleUpKubeconfig } from "./scale-up-kubeconfig.ts";

export interface HandOverFiles {
  inventoryFile: string;
  sshConfigFile: string;
  knownHostsFile: string;
  /** The one that the inventory names. `content` is written to it while `joinCommand` runs. */
  kubeconfig: { file: string; content?: string | undefined; usable: boolean };
}

export function locateFiles(spec: Spec, server: string, workFile: (name: string) => string): HandOverFiles {
  const given = spec.inventoryVars.openshift_kubeconfig_path;
  const { path, content } = given ? { path: given } : scaleUpKubeconfig(spec.cluster, server);
  // Without a suitable kubeconfig, the inventory names a file that does not exist. If it named none, scale-up
  // would fall back on its default, which may lead to another cluster.
  const file = path ?? workFile("kubeconfig");
  return {
    inventoryFile: spec.inventoryFile ?? workFile("inventory.yaml"),
    sshConfigFile: workFile("ssh_config"),
    knownHostsFile: workFile("known_hosts"),
    kubeconfig: { file, content, usable: Boolean(path || (content && spec.joinCommand)) || isPresent(file) },
  };
}

/** Writes the inventory and the SSH config. With `secret`, only their owner may read them. */
export function writeFiles(
  spec: Spec,
  files: HandOverFiles,
  { hosts, bastion }: ReachableHosts,
  secret: boolean,
): void {
  const { openshift_kubeconfig_path, ...vars } = spec.inventoryVars;
  const mode = secret ? 0o600 : 0o644;
  const sshConfig = sshConfigText(hosts, (host) => sshTarget(spec, host, bastion, files.knownHostsFile));
  const inventory = inventoryText(hosts, {
    user: spec.user,
    vars,
    sshConfigFile: resolvePath(files.sshConfigFile),
    kubeconfigFile: resolvePath(files.kubeconfig.file),
  });
  writeAtomically(files.sshConfigFile, sshConfig, mode);
  writeAtomically(files.inventoryFile, inventory, mode);
}

export function joinProbeInput(
  command: string,
  { timeouts }: Spec,
  files: HandOverFiles,
  { hosts }: ReachableHosts,
): JoinProbeInput {
  const { file, content } = files.kubeconfig;
  return {
    command,
    hosts: hosts.filter(({ joined }) => !joined).map(({ name }) => name),
    inventoryFile: files.inventoryFile,
    sshConfigFile: files.sshConfigFile,
    kubeconfig: content ? { file, content } : undefined,
    timeoutMinutes: timeouts.joinMinutes,
  };
}
