// How the Nodes and their certificates stand, and whether `up` has to wait for them. Pure, and it stops no run.
import { Finding } from "../../platform/findings.ts";
import { count, oneLine, someOf } from "../../platform/text.ts";
import { type ExpectedNode, judge, pendingMessage, unprovenRequests } from "../api/approval.ts";
import { nodeNamesIn } from "../api/read-cluster.ts";
import { isReady, type NodeView } from "../api/status.ts";
import {
  firstEnd,
  hasEnded,
  hasRotated,
  type NodeCertificates,
  timeText,
} from "../certificates/lifetimes.ts";
import { manualApprovalAdvice, needsClientCertificate } from "../certificates/renewal.ts";
import { expectedNode } from "../vms/members.ts";
import { mismatches } from "./check-files.ts";
import type { CurrentState } from "./current-state.ts";
import type { Plan } from "./plan.ts";

export interface NodesCheck {
  findings: Finding[];
  /** The host names of the joined nodes that run, and for which the API shows no Ready Node. */
  unready: string[];
  /** The labels of the nodes that run while the API is silent. They may be booting, with certificates that have ended. */
  unheard: string[];
  /** Whether there is a request to approve or a certificate to renew, or may be on a node that is unheard. */
  isRenewalDue: boolean;
}

const MAX_REQUESTS_SHOWN = 10;
const MAX_NODES_SHOWN = 8;
const NOTHING: NodesCheck = { findings: [], unready: [], unheard: [], isRenewalDue: false };

export function checkNodes(
  { cluster, certificates, files }: Pick<CurrentState, "cluster" | "certificates" | "files">,
  plan: Pick<Plan, "nodes" | "bootstrap" | "installation">,
): NodesCheck {
  // An installation's own waits say all this as they go.
  if (plan.bootstrap.action !== "none") return NOTHING;
  // A run that shuts the cluster down waits for no Node, so requests are left to the one that starts it.
  if (plan.nodes.some(({ shouldRun }) => !shouldRun))
    return { ...NOTHING, findings: lifetimeNotes(certificates).map(Finding.note) };
  const kept = plan.nodes.flatMap(({ kept }) => kept ?? []);
  const running = kept.filter(({ state }) => state === "running").map(expectedNode);
  const joined = running.filter((node) => node.joined);
  const { view, why } = cluster;
  // Another installation's kubeconfig never gets an answer, so a wait could only time out.
  const isSilent = cluster.isSilent && mismatches(files, plan).length === 0;
  const unheard = isSilent ? running : [];

  const expired = joined.filter((node) => {
    const found = certificates.get(node.label)?.certificates;
    return found && needsClientCertificate(found, unprovenRequests(node, view?.requests ?? []).length > 0);
  });
  const unready = joined.filter(
    ({ hostname }) => view && !view.nodes.some((node) => node.metadata.name === hostname && isReady(node)),
  );
  const { toApprove, left } = view ? sortRequests(view, running, expired) : { toApprove: [], left: [] };
  const advice = unready.flatMap((node) => {
    const request = unprovenRequests(node, view?.requests ?? []).at(-1);
    const unread = certificates.get(node.label)?.why;
    return request && unread ? manualApprovalAdvice(node.label, request, unread) : [];
  });
  const more = left.length - MAX_REQUESTS_SHOWN;
  const warnings = [
    running.length > 0 &&
      !view &&
      `The Nodes were not checked: ${why}.${isSilent ? " `up` waits for them, and renews the certificates that have ended." : ""}`,
    expired.length > 0 &&
      `The client certificate has ended on ${labels(expired)}. \`up\` renews it over SSH, and restarts the kubelet there.`,
    unready.length > 0 && `Running, but not a Ready Node: ${labels(unready)}.`,
    ...left.slice(0, MAX_REQUESTS_SHOWN),
    more > 0 && `And ${count(more, "more request")}, which \`oc get csr\` lists.`,
    ...advice,
    ...servingWarning(joined, expired, certificates),
  ];
  const notes = [
    toApprove.length > 0 && `Pending requests that \`up\` approves: ${someOf(toApprove, MAX_NODES_SHOWN)}.`,
    plan.nodes.some(
      ({ kept, repairs }) => kept?.member.joined && repairs.some(({ kind }) => kind === "start"),
    ) &&
      "If a node's client certificate has ended while it was off, `up` renews it over SSH, and restarts the kubelet there.",
    ...lifetimeNotes(certificates),
  ];
  return {
    findings: [
      ...warnings.filter((text) => typeof text === "string").map(Finding.warning),
      ...notes.filter((text) => typeof text === "string").map(Finding.note),
    ],
    unready: (isSilent ? joined : unready).map(({ hostname }) => hostname),
    unheard: unheard.map(({ label }) => label),
    isRenewalDue: expired.length + toApprove.length + unheard.length > 0,
  };
}

function sortRequests(
  view: NodeView,
  running: readonly ExpectedNode[],
  expired: readonly ExpectedNode[],
): { toApprove: string[]; left: string[] } {
  const nodeNames = nodeNamesIn(view);
  const replaced = new Set(expired.flatMap((node) => unprovenRequests(node, view.requests)));
  const toApprove: string[] = [];
  const left: string[] = [];
  for (const request of view.requests.filter(({ state }) => state === "pending")) {
    const approval = judge(request, running, nodeNames);
    const name = oneLine(request.name);
    if (approval.approve) toApprove.push(`${name} (${approval.node.label}, ${approval.kind})`);
    else if (!replaced.has(request)) left.push(pendingMessage(request, approval.why));
    else
      left.push(
        `The certificate request ${name} is pending. \`up\` denies it, and has ${approval.node?.label} make another.`,
      );
  }
  return { toApprove, left };
}

function servingWarning(
  joined: readonly ExpectedNode[],
  expired: readonly ExpectedNode[],
  certificates: NodeCertificates,
): string[] {
  const ended = joined.filter((node) => {
    const found = certificates.get(node.label)?.certificates;
    return found && hasEnded(found, "serving") && !expired.includes(node);
  });
  return ended.length > 0
    ? [`The serving certificate has ended on ${labels(ended)}, so \`oc logs\` and \`oc exec\` fail there.`]
    : [];
}

function lifetimeNotes(certificates: NodeCertificates): string[] {
  const end = firstEnd(certificates);
  const first = hasRotated(certificates) === false ? " The first rotation has not happened yet." : "";
  const unread = [...certificates].flatMap(([label, { why }]) => (why ? { label, why } : []));
  return [
    ...(end ? [`The nodes' certificates are valid until ${timeText(end)}.${first}`] : []),
    ...(unread[0] ? [`The certificates of ${labels(unread)} were not read over SSH: ${unread[0].why}.`] : []),
  ];
}

function labels(nodes: readonly { label: string }[]): string {
  return someOf(
    nodes.map(({ label }) => label),
    MAX_NODES_SHOWN,
  );
}
