// The files that the program writes for the user's own DNS, load balancer and ssh.
import { guestSshTarget } from "../../bootstrap-vm/contract.ts";
import { writeAtomically } from "../../platform/files.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { sshConfigBlock } from "../../platform/ssh/config.ts";
import { nodeSshTarget } from "../certificates/node-shell.ts";
import type { Spec } from "../config/resolve.ts";
import { haproxyConfig } from "../network/haproxy-config.ts";
import type { Topology } from "../network/records.ts";
import { forwardZone, reverseZone } from "../network/zone-files.ts";
import type { PlannedVm } from "../plan/decisions.ts";

export class WorkFiles {
  readonly paths: Record<"haproxyConfigFile" | "zoneFile" | "reverseZoneFile" | "sshConfigFile", string>;
  readonly #scope: Scope;
  readonly #spec: Spec;
  readonly #sshBlocks = new Map<string, string>();

  constructor(scope: Scope, spec: Spec) {
    this.#scope = scope;
    this.#spec = spec;
    this.paths = {
      haproxyConfigFile: scope.workFile("haproxy.cfg"),
      zoneFile: scope.workFile("forward.zone"),
      reverseZoneFile: scope.workFile("reverse.zone"),
      sshConfigFile: scope.workFile("ssh_config"),
    };
  }

  writeTopology(topology: Topology): void {
    this.#write(this.paths.haproxyConfigFile, haproxyConfig(topology));
    this.#write(this.paths.zoneFile, forwardZone(topology));
    this.#write(this.paths.reverseZoneFile, reverseZone(topology));
  }

  /** Each VM is added as soon as it exists, since one that stalls is the one that people log in to. */
  addSshHost({ host, desired: { build } }: PlannedVm, instance: string): void {
    const targetOf = host.role === "bootstrap" ? guestSshTarget : nodeSshTarget;
    const target = targetOf(this.#spec, { instance, build }, this.#scope.workFile("known_hosts"));
    this.#sshBlocks.set(host.label, sshConfigBlock([host.label, build.hostname ?? host.hostname], target));
    this.#write(this.paths.sshConfigFile, [...this.#sshBlocks.values()].sort().join("\n"));
  }

  #write(path: string, text: string): void {
    writeAtomically(path, text, this.#scope.secret ? 0o600 : 0o644);
  }
}
