// SSH to a node, as root. What a node says there counts as its own word, so its host key is pinned.
import { guestSshTarget } from "../../bootstrap-vm/contract.ts";
import type { VmMetadata } from "../../libvirt/domains/vm-definition.ts";
import { withKnownHostsCopy } from "../../libvirt/scratch-folder.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { knownHostName, type SshTarget } from "../../platform/ssh/config.ts";
import { readHostKeys, runScript, writeHostKeys } from "../../platform/ssh/run-script.ts";
import type { ApiAccess } from "../api/cluster-api.ts";
import { PLACE } from "../config/resolve.ts";

/** Runs a script as root on one node, and gives its output. It fails with a ShiftyardError that says only why. */
export type NodeShell = (script: string, timeoutSeconds: number) => Promise<string>;

/** Stays below the ten unfinished logins at which a jump host's sshd begins to refuse. */
export const PARALLEL_LOGINS = 8;

export function nodeSshTarget(...[login, vm, knownHostsFile]: Parameters<typeof guestSshTarget>): SshTarget {
  return { ...guestSshTarget(login, vm, knownHostsFile), keyAlias: `node-${vm.instance}` };
}

/** `onHostKey` gets the key of a node that has none on record yet, after its first login. */
export function nodeShell(
  access: ApiAccess,
  vm: VmMetadata,
  onHostKey?: (key: string) => Promise<void>,
): NodeShell {
  let hostKey = vm.member?.hostKey;
  return (script, timeoutSeconds) =>
    withKnownHostsCopy(access.knownHostsFile, async (knownHostsFile) => {
      const target = nodeSshTarget(
        { identityFile: access.identityFile, jumpHost: access.jump },
        vm,
        knownHostsFile,
      );
      const name = knownHostName(target);
      if (hostKey) {
        const ofJumpHost = readHostKeys(knownHostsFile, access.jump ? [access.jump] : []);
        writeHostKeys(knownHostsFile, { ...ofJumpHost, [name]: hostKey });
      }
      const asRoot = `sudo -n sh -eu <<'AS_ROOT'\n${script}\nAS_ROOT`;
      const { exitCode, failure, stdout, detail } = await runScript(target, asRoot, { timeoutSeconds });
      if (failure === "denied")
        throw new ShiftyardError(`the login was refused; check ${PLACE}.identityFile`);
      if (failure === "hostKeyChanged")
        throw new ShiftyardError("its host key, or the jump host's, is not the one on record");
      if (exitCode !== 0) throw new ShiftyardError(detail.replace(/^ssh: |\.$/g, "") || "no answer");
      if (!hostKey) {
        hostKey = readHostKeys(knownHostsFile, [target])[name];
        if (hostKey) await onHostKey?.(hostKey);
      }
      return stdout;
    });
}
