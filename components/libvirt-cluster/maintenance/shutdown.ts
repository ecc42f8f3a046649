// Shuts guests down as their power button does, so that they stop their pods and unmount their disks.
import { startVm } from "../../libvirt/domains/vm-actions.ts";
import { domainUuid } from "../../libvirt/names.ts";
import type { Virsh } from "../../libvirt/virsh.ts";
import { linesOf } from "../../libvirt/volumes.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { failIfCancelled } from "../../platform/pulumi/stopping.ts";
import { someOf } from "../../platform/text.ts";
import { PLACE } from "../config/resolve.ts";
import type { Member } from "../vms/members.ts";
import { pollUntilDone, timedOut } from "./poll.ts";

/** The workers go first, since their pods need the API to end in good order. */
export async function shutDownCluster(
  virsh: Virsh,
  vms: readonly Member[],
  timeoutSeconds: number,
): Promise<void> {
  for (const role of ["worker", "master"]) {
    const group = vms.filter(({ member, state }) => member.role === role && state !== "shut off");
    if (group.length > 0) await shutDown(virsh, group, timeoutSeconds);
  }
}

/** A guest that does not follow is left running, since pulling its plug could lose data. */
export async function shutDown(virsh: Virsh, vms: readonly Member[], timeoutSeconds: number): Promise<void> {
  const names = someOf(
    vms.map(({ metadata }) => metadata.build.name),
    8,
  );
  failIfCancelled(`Not shut down: ${names}.`);
  progress(`Shutting down ${names}`);
  const left = await askToStop(virsh, vms, timeoutSeconds);
  if (left.length === 0) return;
  failIfCancelled("Run `pulumi up` again, since the guests that were asked to shut down may still do so.");
  throw timedOut(
    `Waited ${timeoutSeconds} s for guests to shut down, but:`,
    left,
    `Look at their consoles, or switch them off with \`virsh destroy\`, and run \`pulumi up\` again. ${PLACE}.readiness.shutdownTimeoutSeconds sets how long it waits.`,
  );
}

/** Gives a line for each guest that still runs when the time is up. */
export async function askToStop(
  virsh: Virsh,
  vms: readonly Member[],
  timeoutSeconds: number,
): Promise<string[]> {
  const uuidOf = ({ metadata }: Member) => domainUuid(metadata.owner);
  for (const vm of vms) {
    if (vm.state === "crashed") await virsh.run(["destroy", uuidOf(vm)]);
    else if (["paused", "pmsuspended"].includes(vm.state)) await startVm(virsh, uuidOf(vm), vm.state);
  }
  return pollUntilDone(timeoutSeconds, async () => {
    const active = linesOf(await virsh.run(["list", "--uuid"]));
    const left = vms.filter((vm) => active.includes(uuidOf(vm)));
    // Each time, since a guest that is still booting misses the button.
    await virsh.tryEach(left.map((vm) => ["shutdown", uuidOf(vm), "--mode", "acpi"]));
    return left.map(({ metadata }) => `${metadata.build.name} still runs`);
  });
}
