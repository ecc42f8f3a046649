// Says what the plan does to nodes that are in use, and finds what stands in its way.
import { quote } from "shlex";
import { whyNotReplugged } from "../../libvirt/domains/replug.ts";
import { readNetwork } from "../../libvirt/networks.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { Finding } from "../../platform/findings.ts";
import { someOf } from "../../platform/text.ts";
import { firstEnd, hasRotated, timeText } from "../certificates/lifetimes.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { isLoneMaster, whyNotNow } from "../maintenance/restart.ts";
import { attachErrors, diskSteps, type LostDisk, lostDisks } from "../vms/disks.ts";
import { memberErrors } from "../vms/etcd-members.ts";
import type { Member } from "../vms/members.ts";
import type { CurrentState } from "./current-state.ts";
import type { PendingNode } from "./maintenance.ts";
import type { Plan } from "./plan.ts";

const MAX_NODES_SHOWN = 8;

export async function checkMaintenance(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  const { cordoned, orphans } = plan.maintenance;
  const toDelete = `Nodes to delete, as an interrupted run has removed their VMs: ${someOf(orphans, MAX_NODES_SHOWN)}.`;
  const uncordon = `To uncordon, as an interrupted run has left them cordoned: ${someOf(cordoned, MAX_NODES_SHOWN)}.`;
  return [
    ...(spec.running ? checkRestarts(current, plan) : checkShutdown(current, plan)),
    ...(cordoned.length > 0 ? [Finding.note(uncordon)] : []),
    ...(orphans.length > 0 ? [Finding.note(toDelete)] : []),
    ...checkNewMasters(current, plan),
    ...plan.nodes.flatMap(({ kept: vm }) =>
      vm ? lostDisks(vm, current.volumes).map((disk) => describeLostDisk(spec, vm, disk)) : [],
    ),
    ...(await checkRepairs(spec, current, plan)),
  ];
}

function checkShutdown({ certificates }: CurrentState, { bootstrap, nodes, maintenance }: Plan): Finding[] {
  const built = nodes.filter(({ action }) => action === "build").map(({ host }) => host.label);
  const unfinished =
    bootstrap.action !== "none"
      ? "the cluster is not installed yet"
      : built.length > 0 &&
        `${someOf(built, MAX_NODES_SHOWN)} must be built, and can join only a running cluster`;
  if (unfinished)
    return [
      Finding.error(`${PLACE}.running: is false, but ${unfinished}. Run \`pulumi up\` with it true first.`),
    ];
  if (maintenance.shutDown.length === 0) return [];
  const order = ["worker", "master"]
    .map((role) => maintenance.shutDown.filter(({ member }) => member.role === role))
    .filter((vms) => vms.length > 0)
    .map(labels);
  const rotated = hasRotated(certificates);
  const end = firstEnd(certificates);
  const rotation =
    rotated === false
      ? "The cluster's first certificate rotation has not happened yet."
      : "Whether the cluster's first certificate rotation has happened could not be read over SSH.";
  return [
    Finding.warning(`To shut down: ${order.join(", and then ")}.`),
    ...(rotated
      ? []
      : [
          Finding.warning(
            `${rotation} Until that rotation its certificates last one day${end ? `, and end on ${timeText(end)}` : ""}. A cluster that is off at their end must renew them when it starts, which takes longer and needs SSH to each node. If you can, leave it running for 24 hours after its installation.`,
          ),
        ]),
  ];
}

function checkRestarts({ members, cluster }: CurrentState, { maintenance, remove }: Plan): Finding[] {
  const { restart, pending } = maintenance;
  const staying = members.filter((vm) => !remove.includes(vm));
  const lines = restart.map(({ vm, changes }, index) => {
    const lone = isLoneMaster(vm, staying)
      ? ". It is the only master: it is not drained, and the API is down meanwhile"
      : "";
    return `  ${index + 1}. ${vm.member.label}: ${changes.join(", ")}${lone}`;
  });
  const firstMaster = restart.find(({ vm }) => vm.member.role === "master");
  const waits = [...new Set([restart[0], firstMaster])].flatMap((node) => {
    const reasons = node ? whyNotNow(node.vm, staying, cluster) : [];
    return reasons.length > 0
      ? `As things stand, the restart of ${node?.vm.member.label} has to wait, and fails if they stay so: ${someOf(reasons)}.`
      : [];
  });
  const describe = ({ changes, heldBecause }: PendingNode) =>
    `${changes.join(", ")}. ${heldBecause ? `It is not restarted in this run, since ${heldBecause}` : `Set ${PLACE}.restart: ifRequired, or shut the VM down and run \`pulumi up\`; a reboot in the guest is not enough`}.`;
  return [
    ...(restart.length > 0 ? [["To drain and restart, one at a time:", ...lines].join("\n"), ...waits] : []),
    ...[...Map.groupBy(pending, describe)].map(
      ([text, nodes]) => `Waiting for a restart of ${labels(nodes.map(({ vm }) => vm))}: ${text}`,
    ),
  ].map(Finding.warning);
}

/** A master that leaves in this run has been checked with its removal. */
function checkNewMasters({ cluster }: CurrentState, { bootstrap, nodes, remove }: Plan): Finding[] {
  if (bootstrap.action !== "none" || remove.some(({ member }) => member.role === "master" && member.joined))
    return [];
  const masters = (wanted: string) =>
    nodes
      .filter(({ host, action }) => host.role === "master" && action === wanted)
      .map(({ desired }) => desired.build);
  const change = { leaving: [], built: masters("build"), staying: masters("keep") };
  return memberErrors(change, cluster).map(Finding.error);
}

function describeLostDisk(
  { running }: Spec,
  vm: Member,
  { serial, path, target, isOpen }: LostDisk,
): Finding {
  const name = quote(vm.metadata.build.name);
  const gone = `The file of the disk ${serial} of ${vm.metadata.build.name}, ${path}, is gone`;
  const blank = `To give the node a blank disk instead, run \`virsh detach-disk ${name} ${target} --config\` while it is shut off, and then \`pulumi up\`.`;
  const text = isOpen
    ? `${gone}. The guest still has its data, and loses that when it stops. Save it now: \`virsh blockcopy ${name} ${target} ${quote(path.replace(/\.qcow2$/, "-saved.qcow2"))} --transient-job --wait --pivot\`.`
    : `${gone}, so the VM cannot start. Restore the file. ${blank}`;
  // It stops a run only if that would shut the guest down or start it.
  const isInTheWay = isOpen ? !running : running && !vm.activeXml;
  return isInTheWay ? Finding.error(text) : Finding.warning(text);
}

async function checkRepairs({ libvirtUri }: Spec, { volumes }: CurrentState, plan: Plan): Promise<Finding[]> {
  const virsh = new Virsh(libvirtUri);
  const errors: string[] = [];
  for (const { kept: vm, desired } of plan.nodes) {
    if (!vm) continue;
    const { build } = vm.metadata;
    errors.push(
      ...(await attachErrors(virsh, vm, diskSteps(vm, desired.build, volumes), { inPreview: true })),
    );
    // This run starts the stack's own network.
    if (vm.unplugged && !plan.network && !(await readNetwork(virsh, build.network.name ?? ""))?.active)
      errors.push(whyNotReplugged(build));
  }
  return errors.map(Finding.error);
}

function labels(vms: readonly Member[]): string {
  return someOf(
    vms.map(({ member }) => member.label),
    MAX_NODES_SHOWN,
  );
}
