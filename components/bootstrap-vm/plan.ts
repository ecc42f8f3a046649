// Looks at the hypervisor, the local files and the installation, and settles what this run does. It runs in
// preview too, and raises every fault before a child is registered, so before anything can be deleted.
import * as pulumi from "@pulumi/pulumi";
import { remember } from "../platform/pulumi/dynamic-resource.ts";
import { failOn, ShiftyardError } from "../platform/errors.ts";
import { digest } from "../platform/json.ts";
import { Scope } from "../platform/pulumi/scope.ts";
import { Virsh } from "../libvirt/virsh.ts";
import { checkBuilding, checkKeeping, type KeptVm } from "./checks.ts";
import { decide, type Decision, DISK_GONE, type Progress, type Sighting } from "./decision.ts";
import { type Facts, gatherFacts } from "./facts.ts";
import { collectError, type Finding } from "../platform/findings.ts";
import { guestTarget } from "./guest.ts";
import type { ImageSource } from "./image-stream.ts";
import { askCluster, askGuest, type Installation } from "./installation.ts";
import { driftOf, holds, neverRan } from "./live-vm.ts";
import { checkLocalFiles, readLocalFiles } from "./local-files.ts";
import { changedKeys, type Machine } from "./machine.ts";
import type { Identity } from "./runtime/memory.ts";
import { PLACE, type Spec } from "./config/resolve.ts";
import { type Host, readHost } from "./survey.ts";

export interface Plan extends Omit<Decision, "findings"> {
  machine: Machine;
  kept: KeptVm | undefined;
  /** Set if the hypervisor lacks the image. */
  upload: ImageSource | undefined;
  memories: pulumi.Resource[];
}

/** How long a VM that is about to be removed may take to answer. */
const BOOT_SECONDS = 90;

export async function makePlan(spec: Spec, scope: Scope): Promise<Plan> {
  const virsh = new Virsh(spec.libvirtUri);
  const host = await connect(virsh, spec);
  const identity = await rememberIdentity(spec, scope);
  const facts = await gatherFacts(spec, virsh, host, identity.kept);
  const { action, complete, findings, memory } = await decideOn(facts, scope);

  const { holdings, machine } = facts;
  const vm = action === "keep" ? holdings.vm : undefined;
  const kept = vm && { vm, drift: driftOf(holdings, machine, !complete) };
  const { upload, findings: checked } =
    action === "none"
      ? { upload: undefined, findings: [] }
      : await (kept ? checkKeeping(facts, kept) : checkBuilding(facts));

  if (spec.force) scope.warn("force is set, so nothing guards the VM. Unset it after this run.");
  report([...findings, ...checked], scope);
  return { action, complete, machine, kept, upload, memories: [identity.resource, memory] };
}

async function connect(virsh: Virsh, spec: Spec): Promise<Host> {
  const findings: Finding[] = [];
  const host = await collectError(findings, () => readHost(virsh));
  if (host) return host;
  const lines = [`${PLACE}.libvirtUri: ${findings[0]?.message}`];
  if (spec.retired) {
    lines.push(`If the VM was retired already, remove the ${PLACE} section instead.`);
  } else {
    const files = await readLocalFiles(spec, spec.architecture ?? "x86_64", undefined);
    const faults = faultsIn(await checkLocalFiles(spec, files));
    if (faults.length > 0) lines.push("If the VM is yet to be built, these are in the way too:", ...faults);
  }
  throw new ShiftyardError(lines.join("\n"));
}

function rememberIdentity(
  { libvirtUri }: Spec,
  scope: Scope,
): Promise<{ kept: Identity; resource: pulumi.Resource }> {
  const owner = digest([pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack(), scope.name]);
  const defaultName = `${pulumi.getStack()}-${scope.name}`.replace(/[^\w.-]/g, "-");
  const type = { name: "BootstrapMemory", module: "bootstrap-vm/runtime/memory" };
  return remember<Identity, Identity>(scope, type, { owner, defaultName, libvirtUri });
}

async function decideOn(facts: Facts, scope: Scope): Promise<Decision & { memory: pulumi.Resource }> {
  const { spec, holdings, machine, files } = facts;
  const stamp = holdings.vm?.stamp;
  const attemptOf = ({ ignition, generation } = machine.build) => ({ ignition, generation });
  const objections = objectionsTo(facts);
  const installation = await askInstallation(facts, scope, spec.retired || objections.length > 0);

  // Only the same Ignition file proves that a VM which no state knows is this stack's, and not a namesake's.
  const unproven =
    spec.retired ||
    (spec.ignitionFile && !files.ignition) ||
    (stamp && changedKeys(stamp.build, machine.build).length > 0);
  // A second memory, since what it is offered could only be looked up with the first one's owner.
  const { kept: progress, resource: memory } = await remember<Sighting, Progress>(
    new Scope(scope.parent, scope.childName("progress"), scope.secret, pulumi.output([])),
    { name: "ProgressMemory", module: "bootstrap-vm/runtime/progress-memory" },
    {
      hasVm: stamp !== undefined,
      completed: installation.phase === "complete" ? attemptOf(stamp?.build) : undefined,
      stranger: unproven ? stamp?.instance : undefined,
    },
  );
  const vm = stamp && { name: stamp.build.name, instance: stamp.instance, attempt: attemptOf(stamp.build) };
  const { retired, force } = spec;
  return {
    ...decide({ retired, force, wanted: attemptOf(), vm, objections, installation, progress }),
    memory,
  };
}

function objectionsTo({ holdings, machine, pool }: Facts): string[] {
  const { vm } = holdings;
  if (!vm) return [];
  const changed = changedKeys(vm.stamp.build, machine.build);
  if (changed.length > 0) return changed.map((key) => `${key} changed`);
  return pool?.active && !holds(holdings, machine.paths.disk) ? [DISK_GONE] : [];
}

async function askInstallation(
  { spec, holdings: { vm }, files: { ignition } }: Facts,
  scope: Scope,
  atStake: boolean,
): Promise<Installation> {
  if (vm ? neverRan(vm) : spec.retired) return { phase: "noMasters" };
  let answer: Installation = { phase: "unknown", why: `the VM is ${vm?.state ?? "gone"}` };
  if (vm?.state === "running") {
    const patience = atStake && !spec.force ? Math.min(BOOT_SECONDS, spec.readiness.sshTimeoutSeconds) : 0;
    // For the status line alone, since this can take a while.
    void pulumi.log.info("asking the guest how far the installation is", scope.parent, undefined, true);
    answer = await askGuest(guestTarget(spec, vm.stamp, scope.workFile("known_hosts")), patience);
  }
  // A new Ignition file is that of another cluster.
  const sameCluster = ignition && (!vm || vm.stamp.build.ignition === ignition.sha256);
  return (answer.phase === "unknown" && sameCluster && (await askCluster(ignition))) || answer;
}

function report(findings: readonly Finding[], scope: Scope): void {
  for (const { level, message } of findings) {
    if (level === "note") scope.info(message);
    if (level === "warning") scope.warn(message);
  }
  failOn(faultsIn(findings));
}

function faultsIn(findings: readonly Finding[]): string[] {
  return [...new Set(findings.filter(({ level }) => level === "error").map(({ message }) => message))];
}
