// From Machines to hosts that Ansible can use: the files, the SSH gate and the join command.
import * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../platform/pulumi/dynamic-resource.ts";
import { resolvePath, whyUnwritable, writeAtomically } from "../platform/files.ts";
import { waitCommand, type WaitCommand } from "../platform/pulumi/wait-command.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import { knownValue } from "../platform/pulumi/sdk-internals.ts";
import { sshArguments, type SshTarget } from "../platform/ssh/config.ts";
import { sshConnection, type SshConnection } from "../platform/ssh/connection.ts";
import { type HostKeys, readHostKeys, requireSsh, writeHostKeys } from "../platform/ssh/run-script.ts";
import type { RhelHost } from "./outputs.ts";
import { inventoryText, sshConfigText } from "./inventory.ts";
import type { JoinProbeInput } from "./join-probe.ts";
import { JOIN_ROUND } from "./join-round.ts";
import { checkIdentityFiles, checkKeyPair, isPresent } from "./keys.ts";
import type { Findings } from "./preflight.ts";
import { scaleUpKubeconfig } from "./scale-up-kubeconfig.ts";
import type { Spec } from "./config/resolve.ts";
import type { SshProbeInput } from "./ssh-probe.ts";
import type { Reachable } from "./wait.ts";

const NO_KUBECONFIG =
  "openshift-ansible needs a kubeconfig file with this cluster as its first and current one. Write one with `oc config view --minify --flatten`, and name it in cluster.kubeconfig or rhelWorkers.inventoryVars.openshift_kubeconfig_path.";
const STILL_UNJOINED =
  "rhelWorkers.joinCommand succeeded, but some hosts still lack a Node. The next `up` runs it again.";

interface Occasion {
  joinPending: boolean;
  after: pulumi.Resource;
  /** The hosts as they are after a join. */
  lookAgain(): Promise<Reachable | undefined>;
}

interface Handed {
  hosts: RhelHost[] | undefined;
  /** Depends on the gates, so whatever uses it comes after them. */
  ready: pulumi.Output<{ hosts: RhelHost[]; connections: Record<string, SshConnection> }>;
}

/** Throughout, hosts are undefined where a preview does not know them yet. */
export class HandOver {
  readonly inventoryFile: string;
  readonly sshConfigFile: string;
  readonly #knownHostsFile: string;
  readonly #kubeconfig: { file: string; content?: string | undefined; usable: boolean };
  readonly #scope: Scope;
  readonly #spec: Spec;

  constructor(scope: Scope, spec: Spec, server: string) {
    this.#scope = scope;
    this.#spec = spec;
    this.inventoryFile = spec.inventoryFile ?? scope.workFile("inventory.yaml");
    this.sshConfigFile = scope.workFile("ssh_config");
    this.#knownHostsFile = scope.workFile("known_hosts");
    const own = spec.inventoryVars.openshift_kubeconfig_path;
    const { path, content } = own ? { path: own } : scaleUpKubeconfig(spec.cluster, server);
    const file = path ?? scope.workFile("kubeconfig");
    // Where there is none to name, the inventory names a file that is absent: scale-up's default may be another cluster.
    this.#kubeconfig = {
      file,
      content,
      usable: Boolean(path || (content && spec.joinCommand)) || isPresent(file),
    };
  }

  /** What would stop the hand-over, after the instances had been paid for. */
  async preflight(joinPending: boolean): Promise<Partial<Findings>[]> {
    const { identityFile, bastion, user, waitForSsh, joinCommand } = this.#spec;
    // This refuses a path that ssh cannot be given.
    for (const key of [identityFile, bastion.identityFile]) {
      sshArguments({ host: "host", port: 22, user, identityFile: key, knownHostsFile: this.#knownHostsFile });
    }
    const kubeconfig = joinPending && !this.#kubeconfig.usable ? [NO_KUBECONFIG] : [];
    const logsIn = joinPending && (waitForSsh || Boolean(joinCommand));
    if (waitForSsh && joinPending) await requireSsh();
    const unwritable = whyUnwritable(this.inventoryFile);
    return [
      checkIdentityFiles(this.#spec, logsIn),
      { warnings: logsIn ? await checkKeyPair(this.#spec) : [] },
      {
        faults: unwritable
          ? [`rhelWorkers.inventoryFile: ${this.inventoryFile} ${unwritable}. Name another file.`]
          : [],
      },
      joinCommand ? { faults: kubeconfig } : { warnings: kubeconfig },
    ];
  }

  async run(found: Reachable | undefined, { joinPending, after, lookAgain }: Occasion): Promise<Handed> {
    this.#writeFiles(found);
    const ssh = await this.#sshGate(found, [after]);
    const join = await this.#join(found, joinPending, [ssh?.resource ?? after]);
    if (join && joinPending) {
      found = await lookAgain();
      this.#writeFiles(found);
      if (found?.hosts.some(({ joined }) => !joined)) this.#scope.warn(STILL_UNJOINED);
    }
    const ready = pulumi
      .all([orUnknown(found), ssh?.result ?? {}, join?.resource.urn, after.urn])
      .apply(([now, keys]) => pulumi.output({ hosts: now.hosts, connections: this.#connections(now, keys) }));
    // One secret would hide every output of the component, which seals the connections again by themselves.
    return { hosts: found?.hosts, ready: pulumi.unsecret(ready) };
  }

  /** Files are not resources, so a new CI runner gets them without showing a change. */
  #writeFiles(found: Reachable | undefined): void {
    if (!found || pulumi.runtime.isDryRun()) return;
    const { user, inventoryVars } = this.#spec;
    const { openshift_kubeconfig_path, ...vars } = inventoryVars;
    const paths = {
      sshConfigFile: resolvePath(this.sshConfigFile),
      kubeconfigFile: resolvePath(this.#kubeconfig.file),
    };
    const mode = this.#scope.secret ? 0o600 : 0o644;
    writeAtomically(
      this.sshConfigFile,
      sshConfigText(found.hosts, (host) => this.#target(host, found)),
      mode,
    );
    writeAtomically(this.inventoryFile, inventoryText(found.hosts, { user, vars, ...paths }), mode);
  }

  /** Logs in to the hosts, unless they are those of the last run. Undefined if it is turned off. */
  async #sshGate(
    found: Reachable | undefined,
    dependsOn: pulumi.Resource[],
  ): Promise<WaitCommand<HostKeys> | undefined> {
    const { waitForSsh, sshConcurrency: concurrency, timeouts } = this.#spec;
    if (!waitForSsh) return undefined;
    const knownHostsFile = this.#knownHostsFile;
    const input = found && {
      hosts: found.hosts.map((host) => ({
        name: host.name,
        joined: host.joined,
        target: this.#target(host, found),
      })),
      knownHostsFile,
      concurrency,
      timeoutMinutes: timeouts.sshMinutes,
    };
    const way = found?.bastion
      ? [found.bastion.keyAlias ?? `${found.bastion.host}:${found.bastion.port}`]
      : [];
    const triggers = found && [...way, ...found.hosts.map(({ machine }) => machine)];
    const args = { probe: "rhel-workers/ssh-probe", input: orUnknown(input), triggers: orUnknown(triggers) };
    const ssh = await waitCommand<SshProbeInput, HostKeys>(this.#scope, "ssh", args, { dependsOn });
    const keys = await knownValue(ssh.result);
    if (found && keys && !pulumi.runtime.isDryRun()) {
      const hops = found.hosts.map((host) => this.#target(host, found));
      writeHostKeys(knownHostsFile, { ...readHostKeys(knownHostsFile, hops), ...keys });
    }
    return ssh;
  }

  /** Runs `joinCommand` if hosts are pending, and waits for it. Undefined if there is none. */
  async #join(
    found: Reachable | undefined,
    pending: boolean,
    dependsOn: pulumi.Resource[],
  ): Promise<WaitCommand<void> | undefined> {
    const { joinCommand: command, timeouts } = this.#spec;
    if (!command) return undefined;
    const { file, content } = this.#kubeconfig;
    const round = new DynamicResource(this.#scope, "join-round", JOIN_ROUND, { offered: pending, kept: 0 });
    const input = found && {
      command,
      hosts: found.hosts.filter(({ joined }) => !joined).map(({ name }) => name),
      inventoryFile: this.inventoryFile,
      sshConfigFile: this.sshConfigFile,
      kubeconfig: content ? { file, content } : undefined,
      timeoutMinutes: timeouts.joinMinutes,
    };
    const args = {
      probe: "rhel-workers/join-probe",
      input: pulumi.secret(orUnknown(input)) as pulumi.Output<JoinProbeInput>,
      triggers: [round.output("kept").apply(String)],
    };
    // Nobody can tell what the user's command prints.
    const opts = { dependsOn, additionalSecretOutputs: ["stdin", "stderr"] };
    const join = await waitCommand<JoinProbeInput, void>(this.#scope, "join", args, opts);
    await knownValue(join.result);
    return join;
  }

  #connections(found: Reachable, keys: HostKeys): Record<string, pulumi.Output<SshConnection>> {
    return Object.fromEntries(
      found.hosts.map((host) => [host.name, sshConnection(this.#target(host, found), keys)]),
    );
  }

  #target({ address, machine }: RhelHost, { bastion }: Reachable): SshTarget {
    const { user, identityFile } = this.#spec;
    // EC2 hands an address out again, but a Machine's name is never reused.
    return {
      host: address,
      port: 22,
      user,
      identityFile,
      keyAlias: machine,
      jump: bastion,
      knownHostsFile: this.#knownHostsFile,
    };
  }
}

function orUnknown<T>(value: T | undefined): pulumi.Input<T> {
  return value ?? (pulumi.output(pulumi.unknown) as unknown as pulumi.Output<T>);
}
