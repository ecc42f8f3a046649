// Says what the plan does, and finds what would make it fail, for the whole cluster and before anything changes.
import { posix } from "node:path";
import { checkHypervisor } from "../../libvirt/check-hypervisor.ts";
import { type ImageSizes, inspectImage, verifyFile } from "../../libvirt/image/read.ts";
import { imagesToKeep } from "../../libvirt/disks/remove.ts";
import { checkHeldDisks } from "../../libvirt/lifecycle/checks.ts";
import { isImageVolume, isOwnVolume } from "../../libvirt/names.ts";
import type { Network } from "../../libvirt/networks.ts";
import { type HostInventory, readHostInventory } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { collectError, Finding } from "../../platform/findings.ts";
import { someOf } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { needsRestart } from "../network/network-xml.ts";
import { subnetLayout } from "../network/subnet.ts";
import { checkDisks, checkMinimumSizes, checkTotalMemory } from "./check-capacity.ts";
import { checkFiles } from "./check-files.ts";
import { checkMaintenance } from "./check-maintenance.ts";
import { checkFirewall, checkNewNetwork, checkOwnDns, checkWildcard } from "./check-network.ts";
import { checkNodes } from "./check-nodes.ts";
import type { CurrentState } from "./current-state.ts";
import type { PlannedVm } from "./decisions.ts";
import { type Plan, vmsOf } from "./plan.ts";

const MAX_HOSTNAME = 63;

export async function checkPlan(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  const image = await checkImage(spec, current, plan);
  const findings = [
    ...describePlan(spec, current, plan),
    ...plan.findings,
    ...(await checkMaintenance(spec, current, plan)),
    ...(await checkHeldDisks(spec.libvirtUri, {
      built: vmsOf(plan).flatMap(({ action, desired }) => (action === "build" ? desired.owner : [])),
      removed: plan.remove.map(({ metadata }) => metadata.owner),
    })),
    ...(await checkFiles(spec, current, plan)),
    ...image.findings,
    ...(await checkHost(spec, current, plan)),
    ...checkDisks(spec, current, plan, image.sizes),
    ...checkMinimumSizes(plan),
    ...checkWildcard(current, plan),
    ...checkNodes(current, plan).findings,
  ];
  // Most of what is wrong with the hypervisor is found once for each VM.
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

function describePlan({ deleteJoined }: Spec, { network }: CurrentState, plan: Plan): Finding[] {
  const labels = (vms: readonly PlannedVm[]) =>
    someOf(
      vms.map(({ host }) => host.label),
      8,
    );
  const built = plan.nodes.filter(({ action }) => action === "build");
  const [masters = [], workers = []] = ["master", "worker"].map((role) =>
    built.filter(({ host }) => host.role === role),
  );
  const { action, desired } = plan.bootstrap;
  const steps = [
    plan.network && !network && `create the network ${plan.network.settings.name}`,
    action === "build" && `boot ${desired.build.name}`,
    masters.length > 0 && `boot ${labels(masters)}`,
    action !== "none" && `wait until the masters have taken over, and remove ${desired.build.name}`,
    workers.length > 0 && `boot ${labels(workers)}`,
    (built.length > 0 || action !== "none") &&
      "approve the nodes' certificates, and wait until they are Ready",
    action !== "none" && "wait until the cluster is installed",
  ].filter((step) => typeof step === "string");
  const outdated = Map.groupBy(
    vmsOf(plan).filter((vm) => vm.outdated.length > 0),
    (vm) => vm.outdated.join(", "),
  );
  const notes = [
    steps.length > 0 &&
      [
        `Steps for ${plan.installation.domain}:`,
        ...steps.map((step, index) => `  ${index + 1}. ${step}`),
      ].join("\n"),
    network &&
      plan.network?.changes.length &&
      `To do on the network ${plan.network.settings.name}: ${plan.network.changes.join("; ")}.`,
    ...vmsOf(plan).map(
      ({ kept, repairs }) =>
        repairs.length > 0 &&
        `To do on ${kept?.metadata.build.name}: ${repairs.map(({ text }) => text).join("; ")}.`,
    ),
    ...[...outdated].map(
      ([keys, vms]) =>
        `Kept as built, since the cluster is in use: ${labels(vms)}. Only new VMs get the change of ${keys}.`,
    ),
  ];
  return [
    ...notes.filter((note) => typeof note === "string").map(Finding.note),
    ...(deleteJoined
      ? [Finding.warning("deleteJoined is set, so nothing guards the nodes. Unset it when you are done.")]
      : []),
  ];
}

async function checkImage(
  { libvirtUri }: Spec,
  { image, volumes, identity }: CurrentState,
  plan: Plan,
): Promise<{ findings: Finding[]; sizes?: ImageSizes | undefined }> {
  const old = volumes.filter(
    ({ name, path }) => isImageVolume(identity.owner, name) && path !== plan.bootstrap.desired.paths.image,
  );
  const leaving = volumes.filter(({ name }) =>
    plan.remove.some(({ metadata }) => isOwnVolume(metadata.owner, name)),
  );
  const { upload } = plan.image;
  // Said only when the image changes: joined nodes keep their old one for good.
  const kept = upload
    ? await imagesToKeep(
        new Virsh(libvirtUri),
        old,
        leaving.map(({ path }) => path),
      )
    : [];
  const findings = kept.map(Finding.note);
  const { uploadedBytes } = image;
  if (uploadedBytes !== undefined)
    return { findings: image.isAbsent ? [] : image.errors, sizes: { virtualBytes: uploadedBytes } };
  if (!upload) return { findings: image.errors };
  const sizes = await collectError(findings, () => inspectImage(upload, `${PLACE}.image`));
  if (sizes) await collectError(findings, () => verifyFile(upload, `${PLACE}.image`));
  return { findings, sizes };
}

async function checkHost(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  const built = vmsOf(plan).filter(({ action }) => action === "build");
  const hasWork =
    built.length > 0 || plan.network?.changes.length || vmsOf(plan).some(({ repairs }) => repairs.length > 0);
  if (!hasWork) return [];
  const { owner, build } = plan.bootstrap.desired;
  const all = await readHostInventory(new Virsh(spec.libvirtUri), owner, build.network);
  const own = new Set(current.members.map(({ xml }) => xml.text("name")));
  const inventory = { ...all, otherDomains: all.otherDomains?.filter(({ name }) => !own.has(name)) };
  const network = networkAfterRemovals(current, plan, inventory);
  const hypervisor = {
    ...inventory,
    network,
    host: current.host,
    pool: current.pool,
    ownReservation: undefined,
  };
  const isRemote = Boolean(URL.parse(spec.libvirtUri)?.hostname);
  return [
    ...built.flatMap(({ desired, host }) => [
      ...checkHypervisor(desired, hypervisor, PLACE, host.place),
      ...((desired.build.hostname ?? "").length > MAX_HOSTNAME
        ? [
            Finding.error(
              `${host.place}: ${desired.build.hostname} is longer than the ${MAX_HOSTNAME} characters that a Node's host name may have. Use a shorter one.`,
            ),
          ]
        : []),
    ]),
    ...checkTotalMemory(spec, current, plan, inventory.otherDomains),
    ...(plan.network ? await checkNewNetwork(spec, current, plan.network.settings, inventory) : []),
    ...(plan.bootstrap.action === "build" || plan.network?.changes.length
      ? checkFirewall(spec, network)
      : []),
    ...(!plan.network && built.length > 0
      ? await checkOwnDns(spec, plan.topology, posix.dirname(current.api.knownHostsFile))
      : []),
    ...(plan.network && isRemote && !spec.jumpHost && built.length > 0
      ? [
          Finding.warning(
            `${PLACE}.jumpHost: is not set, and ${spec.network.create} lies behind the hypervisor's NAT. Unless this machine has a route there, set jumpHost to the hypervisor.`,
          ),
        ]
      : []),
  ];
}

/** The network as the new VMs will find it. */
function networkAfterRemovals(
  { network: live }: CurrentState,
  plan: Plan,
  { network }: HostInventory,
): Network | undefined {
  const leaving = plan.remove.map(({ metadata }) => metadata.reservation?.mac);
  const reservations = network?.reservations.filter(({ mac }) => !leaving.includes(mac)) ?? [];
  if (!plan.network) return network && { ...network, reservations };
  const { gateway, prefixLength } = subnetLayout(plan.network.settings.subnet);
  const stays = live && !needsRestart(live, plan.network.settings);
  return {
    active: true,
    persistent: true,
    subnets: [{ address: gateway, prefixLength, hasDhcp: true }],
    reservations: stays ? reservations : [],
    leases: (stays && network?.leases) || [],
  };
}
