import * as pulumi from "@pulumi/pulumi";
import { identify } from "../platform/kube/cluster-identity.ts";
import { Component } from "../platform/pulumi/component.ts";
import { remember } from "../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../platform/errors.ts";
import { KubeApi } from "../platform/kube/api.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import type { SshConnection } from "../platform/ssh/connection.ts";
import type { RhelWorkersArgs } from "./config/args.ts";
import type { RhelHost, RhelWorkersOutputs } from "./outputs.ts";
import { chooseImage, keyPairName } from "./aws.ts";
import { HandOver } from "./hand-over.ts";
import { progressOf } from "./hosts.ts";
import { isPresent, readPublicKey } from "./keys.ts";
import { declareClones } from "./machine-sets.ts";
import { type Kept, MEMORY, type Offered } from "./memory.ts";
import { joinedFault } from "./node-loss.ts";
import { type Plan, planClones } from "./plan.ts";
import { awaitsJoin, type Findings, preflight } from "./preflight.ts";
import { describeHosts, describePlan, outdated } from "./report.ts";
import { parseSpec, type Spec } from "./config/resolve.ts";
import { readFleet, type Survey, surveyCluster } from "./survey.ts";
import { type Reachable, reachable, waitForHosts } from "./wait.ts";

/** Clones AWS MachineSets onto a RHEL AMI, waits for their hosts, and hands them over to Ansible. */
export class RhelWorkers extends Component implements RhelWorkersOutputs {
  readonly ami: pulumi.Output<string>;
  readonly machineSets: pulumi.Output<string[]>;
  readonly hosts: pulumi.Output<RhelHost[]>;
  readonly outdatedHosts: pulumi.Output<string[]>;
  readonly connections: pulumi.Output<Record<string, SshConnection>>;
  readonly inventoryFile: pulumi.Output<string>;
  readonly sshConfigFile: pulumi.Output<string>;
  /** All of the above, to export from a stack. */
  readonly outputs: RhelWorkersOutputs;

  constructor(name: string, args: RhelWorkersArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:RhelWorkers", name, {}, opts);
    const result = this.fromArgs(name, args, (plain, scope) => build(scope, parseSpec(plain)));
    this.outputs = {
      ami: (this.ami = result.ami),
      machineSets: (this.machineSets = result.machineSets),
      hosts: (this.hosts = result.hosts),
      outdatedHosts: (this.outdatedHosts = result.outdatedHosts),
      connections: (this.connections = pulumi.secret(result.connections)),
      inventoryFile: (this.inventoryFile = result.inventoryFile),
      sshConfigFile: (this.sshConfigFile = result.sshConfigFile),
    };
    this.registerOutputs();
  }
}

async function build(scope: Scope, spec: Spec) {
  const api = new KubeApi(spec.cluster);
  const { kept, resource: memory } = await recall(scope, spec, api);
  const survey = await surveyCluster(api, spec);
  const plan = planClones(survey, spec, kept.stack);
  const names = plan.clones.map(({ name }) => name);
  const joinPending = plan.clones.some((clone) => awaitsJoin(clone, survey.machines));
  const handOver = new HandOver(scope, spec, api.server);
  scope.info(describePlan(plan, api.server, kept.stack));
  report(scope, [plan, preflight(plan, survey, spec), ...(await handOver.preflight(joinPending))]);

  const image = await chooseImage(scope, spec, plan.clones);
  if ("name" in image) scope.info(`New Machines get ${image.id} (${image.name}).`);
  const keyName = await keyPairName(scope, spec, kept.publicKey, plan.clones);
  const common = { stack: kept.stack, identity: kept.cluster, image, keyName, memory };
  const { guard, applied } = await declareClones(scope, spec, plan, common);

  const progress = (line: string) => void pulumi.log.info(line, scope.parent, undefined, true);
  const wait = async () =>
    applied ? waitForHosts(api, spec, { names, bastion: survey.bastion }, progress) : undefined;
  const found = (await wait()) ?? unchangedHosts(plan, survey);
  const handed = await handOver.run(found, { joinPending, after: guard, lookAgain: wait });
  if (handed.hosts) scope.info(describeHosts(handed.hosts, image, handOver.inventoryFile));
  if (applied) await recheckRetired(api, spec, plan);

  return handed.ready.apply(({ hosts, connections }) => ({
    ami: image.id,
    machineSets: names,
    hosts,
    outdatedHosts: outdated(hosts, image),
    connections,
    inventoryFile: handOver.inventoryFile,
    sshConfigFile: handOver.sshConfigFile,
  }));
}

async function recall(scope: Scope, { cluster, publicKeyFile }: Spec, api: KubeApi) {
  const keepPublicKey = publicKeyFile !== undefined && !isPresent(publicKeyFile);
  const memory = await remember<Offered, Kept>(scope, MEMORY, {
    cluster: await identify(api),
    moveTo: cluster.moveTo,
    stack: [pulumi.getProject(), pulumi.getStack(), scope.name].join("/"),
    publicKey: publicKeyFile && !keepPublicKey ? readPublicKey(publicKeyFile) : undefined,
    keepPublicKey,
  });
  if (keepPublicKey) {
    // With no key to fall back on, this fails in the usual words for a missing file.
    if (!memory.kept.publicKey) readPublicKey(publicKeyFile);
    scope.info(
      `rhelWorkers.publicKeyFile: ${publicKeyFile} does not exist, and is not checked: the key pair stays.`,
    );
  }
  return memory;
}

function report(scope: Scope, findings: Partial<Findings>[]): void {
  for (const note of findings.flatMap(({ notes = [] }) => notes)) scope.info(note);
  for (const warning of findings.flatMap(({ warnings = [] }) => warnings)) scope.warn(warning);
  failOn(findings.flatMap(({ faults = [] }) => faults));
}

/** What a preview can say: the hosts as they are, if `up` would leave them so. */
function unchangedHosts({ clones }: Plan, survey: Survey): Reachable | undefined {
  if (clones.some(({ live, replicas }) => live?.spec.replicas !== replicas)) return undefined;
  return reachable(
    clones.map(({ name }) => progressOf(name, survey)),
    survey.bastion,
  );
}

/** The engine deletes retired clones last, and someone may have joined their hosts since preflight. */
async function recheckRetired(api: KubeApi, { deleteJoined }: Spec, { retired }: Plan): Promise<void> {
  if (deleteJoined || retired.length === 0) return;
  const { machines } = await readFleet(api);
  failOn(retired.flatMap((set) => joinedFault(set, machines)));
}
