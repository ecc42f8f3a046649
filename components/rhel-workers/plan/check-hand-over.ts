// What on this machine would stop the hand-over to Ansible, after the instances had been paid for.
import { resolvePath, whyUnwritable } from "../../platform/files.ts";
import { Finding } from "../../platform/findings.ts";
import { sshArguments } from "../../platform/ssh/config.ts";
import { requireSsh } from "../../platform/ssh/run-script.ts";
import type { HandOverFiles } from "../ansible/files.ts";
import type { Spec } from "../config/resolve.ts";
import { checkIdentityFiles, checkKeyPair } from "../hosts/keys.ts";

const NO_KUBECONFIG =
  "openshift-ansible needs a kubeconfig file with this cluster as its first and current one. Write one with `oc config view --minify --flatten`, and name it in cluster.kubeconfig or rhelWorkers.inventoryVars.openshift_kubeconfig_path.";

export async function checkHandOver(
  spec: Spec,
  files: HandOverFiles,
  joinPending: boolean,
): Promise<Finding[]> {
  const { identityFile, bastion, user, waitForSsh, joinCommand } = spec;
  const { inventoryFile, knownHostsFile, kubeconfig } = files;
  // Called only for its error, if a path is one that ssh cannot be given.
  for (const key of [identityFile, bastion.identityFile]) {
    sshArguments({ host: "host", port: 22, user, identityFile: key, knownHostsFile });
  }
  if (waitForSsh && joinPending) await requireSsh();

  const logsIn = joinPending && (waitForSsh || Boolean(joinCommand));
  const findings = [...(await checkIdentityFiles(spec, logsIn)), ...(logsIn ? await checkKeyPair(spec) : [])];
  const unwritable = whyUnwritable(inventoryFile);
  if (unwritable) {
    findings.push(
      Finding.error(`rhelWorkers.inventoryFile: ${inventoryFile} ${unwritable}. Name another file.`),
    );
  }
  if (joinPending && !kubeconfig.usable) {
    findings.push(joinCommand ? Finding.error(NO_KUBECONFIG) : Finding.warning(NO_KUBECONFIG));
  }
  const kubeconfigPath = resolvePath(kubeconfig.file);
  if (joinPending && kubeconfig.usable && /\s/.test(kubeconfigPath)) {
    findings.push(
      Finding.warning(
        `openshift-ansible breaks on a kubeconfig path with a space, as ${JSON.stringify(kubeconfigPath)} has. Copy the file to a path without one, and name that in rhelWorkers.inventoryVars.openshift_kubeconfig_path.`,
      ),
    );
  }
  return findings;
}
