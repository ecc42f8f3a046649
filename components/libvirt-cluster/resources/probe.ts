import {
  type ReadyInput,
  type ReadyResult,
  unresolvedWarning,
  waitForStage,
} from "../../bootstrap-vm/contract.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { defineProbe, type Report } from "../../platform/pulumi/define-probe.ts";
import type { HostKeys } from "../../platform/ssh/run-script.ts";
import { withClusterApi } from "../api/cluster-api.ts";
import { NO_REQUEST } from "../api/status.ts";
import { type Goal, waitForGoal } from "../api/wait.ts";
import { expectedNode, isNode, type Member, readMembers } from "../vms/members.ts";
import type { ClusterAccess } from "../vms/guard.ts";
import { recordOnMember } from "../vms/repairs.ts";

export type ProbeInput =
  /** `guest` is unset if the bootstrap VM has done its work. */
  | { goal: "stage"; guest?: ReadyInput | undefined }
  | { goal: Goal; access: ClusterAccess; timeoutSeconds: number };

export interface ProbeResult {
  /** A result is stored, and its warnings hold only for the run that got it. */
  finishedAt: number;
  warnings: string[];
  hostKeys?: HostKeys | undefined;
}

export default defineProbe(probe);

export async function probe(input: ProbeInput, report: Report): Promise<ProbeResult> {
  if (input.goal !== "stage") return { warnings: await followCluster(input, report), finishedAt: Date.now() };
  const result: Partial<ReadyResult> = input.guest ? await waitForStage(input.guest, report) : {};
  const warnings = result.internalApi?.resolves === false ? [unresolvedWarning(result.internalApi)] : [];
  return { warnings, hostKeys: result.hostKeys, finishedAt: Date.now() };
}

async function followCluster(
  { goal, access, timeoutSeconds }: Exclude<ProbeInput, { goal: "stage" }>,
  report: Report,
): Promise<string[]> {
  const virsh = new Virsh(access.libvirtUri);
  const members = await readMembers(virsh, access.cluster);
  const nodes = members.filter(isNode);
  const onJoined = ({ label }: { label: string }) =>
    recordOnMember(virsh, nodes.find(({ member }) => member.label === label) as Member, { joined: true });
  const options = { goal, timeoutSeconds, report, onJoined, nodes: nodes.map(expectedNode) };
  try {
    return await withClusterApi(access.api, (api) => waitForGoal(api, options));
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    const now = await readMembers(virsh, access.cluster).catch(() => []);
    throw new ShiftyardError([error.message, ...now.flatMap((vm) => hintFor(vm, error.message))].join("\n"));
  }
}

function hintFor({ state, member, metadata, xml }: Member, report: string): string[] {
  if (state !== "running") return [`${metadata.build.name} is ${state}. \`pulumi up\` starts it.`];
  return report.includes(` ${member.label} ${NO_REQUEST}`)
    ? [
        `The console of ${member.label} is in ${xml.text("devices/serial/log/@file")} on the hypervisor. It needs DHCP, and api-int in DNS.`,
      ]
    : [];
}
