// A wait on the cluster's real VMs: it records what it learns on them, and quotes their consoles if it fails.
import { consoleExcerpt } from "../../libvirt/domains/log-excerpt.ts";
import { readSerialLog } from "../../libvirt/domains/serial-log.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { Report } from "../../platform/pulumi/define-probe.ts";
import { nodeShell } from "../certificates/node-shell.ts";
import { trustRouterCa } from "../certificates/router-ca.ts";
import type { ClusterAccess } from "../vms/guard.ts";
import { expectedNode, isNode, type Member, readMembers } from "../vms/members.ts";
import { recordOnMember } from "../vms/repairs.ts";
import type { ExpectedNode } from "./approval.ts";
import { withClusterApi } from "./cluster-api.ts";
import { type Goal, waitForGoal, type WaitOptions, WaitTimeout } from "./wait.ts";

export interface FollowInput extends Pick<WaitOptions, "unheard"> {
  goal: Goal;
  access: ClusterAccess;
  timeoutSeconds: number;
}

/** Nodes tend to be stuck for one reason, so a few consoles tell it. */
const MAX_CONSOLES = 3;

/**
 * Waits for a goal, and approves the nodes' requests meanwhile. The goal `nodes` also renews the client certificates
 * that have ended. Gives warnings.
 */
export async function followCluster(
  { goal, access, timeoutSeconds, unheard }: FollowInput,
  report: Report,
  options: Pick<WaitOptions, "only" | "beforeRound"> = {},
): Promise<string[]> {
  const virsh = new Virsh(access.libvirtUri);
  const vms = (await readMembers(virsh, access.cluster)).filter(isNode);
  const vmOf = ({ label }: ExpectedNode) => vms.find(({ member }) => member.label === label) as Member;
  const record = async (node: ExpectedNode, facts: Parameters<typeof recordOnMember>[2]) => {
    await recordOnMember(virsh, vmOf(node), facts);
    // The next record is written over this one.
    Object.assign(vmOf(node).member, facts);
  };
  try {
    return await withClusterApi(access.api, async (api) => {
      const warnings = await waitForGoal(api, {
        ...options,
        goal,
        timeoutSeconds,
        unheard,
        report,
        nodes: vms.map(expectedNode),
        onJoined: (node) => record(node, { joined: true }),
        shellOf: (node) => nodeShell(access.api, vmOf(node).metadata, (hostKey) => record(node, { hostKey })),
      });
      const ofKubeconfig = goal === "install" ? await trustRouterCa(api, access.api.kubeconfigFile) : [];
      return [...warnings, ...ofKubeconfig];
    });
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    const now = await readMembers(virsh, access.cluster).catch(() => []);
    const stopped = now
      .filter(({ state }) => state !== "running")
      .map(({ metadata, state }) => `${metadata.build.name} is ${state}. \`pulumi up\` starts it.`);
    const consoles = error instanceof WaitTimeout ? await quoteConsoles(virsh, now, error) : [];
    throw new ShiftyardError([error.message, ...stopped, ...consoles].join("\n"));
  }
}

async function quoteConsoles(
  virsh: Virsh,
  vms: readonly Member[],
  { stuck }: WaitTimeout,
): Promise<string[]> {
  // If the API has not answered, the masters are the ones to look at.
  const suspects = vms.filter(({ member }) => stuck?.includes(member.label) ?? member.role === "master");
  const lines: string[] = [];
  for (const { member, xml } of suspects.slice(0, MAX_CONSOLES)) {
    const path = xml.text("devices/serial/log/@file");
    if (!path) continue;
    const text = await readSerialLog(virsh, path).catch(() => undefined);
    lines.push(...consoleExcerpt(`The console log of ${member.label}`, { path, text }));
  }
  const needs = "A new node needs DHCP, and api-int in DNS, to fetch its config.";
  return suspects.some(({ member }) => !member.joined) ? [...lines, needs] : lines;
}
