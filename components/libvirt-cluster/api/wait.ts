// Follows the installation to one of its goals, and approves the nodes' certificates on the way.
import { setTimeout as sleep } from "node:timers/promises";
import { ShiftyardError } from "../../platform/errors.ts";
import { type Kind, type KubeObject, pathOf } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import type { Report } from "../../platform/pulumi/define-probe.ts";
import { count } from "../../platform/text.ts";
import { PLACE } from "../config/resolve.ts";
import { type ExpectedNode, judge, pendingMessage } from "./approval.ts";
import { type CertificateRequest, parseRequest, REQUESTS } from "./certificate-request.ts";
import { type ClusterApi, NODES } from "./cluster-api.ts";
import { nodeNamesIn, readInstallation } from "./read-cluster.ts";
import { installWaitsFor, type NodeView, nodeWaitsFor } from "./status.ts";

export const GOALS = {
  bootstrap: { text: "the masters to take over from the bootstrap VM", done: "Bootstrap is complete" },
  nodes: { text: "every Node to be Ready", done: "Every Node is Ready" },
  install: { text: "the cluster's operators", done: "The cluster is installed" },
};

export type Goal = keyof typeof GOALS;

export interface WaitOptions {
  goal: Goal;
  timeoutSeconds: number;
  nodes: ExpectedNode[];
  report: Report;
  /** Called once for each VM whose Node is seen for the first time. */
  onJoined(node: ExpectedNode): Promise<void>;
}

const VERSION = "/apis/config.openshift.io/v1/clusterversions/version";
const OPERATORS: Kind = { apiVersion: "config.openshift.io/v1", plural: "clusteroperators" };
const POLL_MS = 2000;
const STATUS_MS = 60_000;

/** Gives a message for each request that is left pending. At the deadline, it fails with what is missing. */
export async function waitForGoal(api: ClusterApi, options: WaitOptions): Promise<string[]> {
  const { goal, timeoutSeconds, report } = options;
  const started = Date.now();
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  const said = new Set<string>();
  const sayOnce = (news: string) =>
    void (said.has(news) || (said.add(news), report(`${news} (${elapsed()})`)));
  let last = { missing: [] as string[], pending: [] as string[] };
  report(`Waiting for ${GOALS[goal].text}`);

  for (let reported = started; ; await sleep(POLL_MS)) {
    try {
      last = await round(api, options, sayOnce);
    } catch (error) {
      if (!(error instanceof ShiftyardError)) throw error;
      // The API comes and goes during an installation.
      last = { ...last, missing: [error.message] };
    }
    const { missing, pending } = last;
    if (missing.length === 0) break;
    if (Date.now() - started > timeoutSeconds * 1000) {
      throw new ShiftyardError(
        [
          `Waited ${elapsed()} for ${GOALS[goal].text}, but:`,
          ...missing.map((line) => `  ${line}`),
          ...pending,
          `The VMs are left as they are. \`pulumi up\` waits again; ${PLACE}.readiness.${goal}TimeoutSeconds sets how long.`,
        ].join("\n"),
      );
    }
    if (Date.now() - reported < STATUS_MS) continue;
    reported = Date.now();
    const more = missing.length > 1 ? `, and ${count(missing.length - 1, "other thing")}` : "";
    report(`Still waiting after ${elapsed()}: ${missing[0]}${more}`);
  }
  sayOnce(GOALS[goal].done);
  // The next wait names those that are still pending then. Many are for the cluster's own approvers.
  return goal === "bootstrap" ? [] : last.pending;
}

async function round(api: ClusterApi, { goal, nodes: expected, onJoined }: WaitOptions, say: Report) {
  // Requests are read first, so that no request is judged by an older list of Nodes.
  const objects = await api.list(REQUESTS);
  const view: NodeView = { requests: objects.map(parseRequest), nodes: await api.list(NODES) };
  const names = nodeNamesIn(view);
  for (const node of expected.filter(({ joined, hostname }) => !joined && names.has(hostname))) {
    await onJoined(node);
    node.joined = true;
    say(`${node.label} has joined`);
  }

  const pending: string[] = [];
  for (const [index, request] of view.requests.entries()) {
    if (request.state !== "pending") continue;
    const approval = judge(request, expected, names);
    if (!approval.approve) pending.push(pendingMessage(request, approval.why));
    else if (await approve(api, objects[index] as KubeObject, request))
      say(`${approval.node.label}: approved its ${approval.kind} certificate, ${request.name}`);
  }

  const nodes = expected.flatMap((node) => {
    const why = nodeWaitsFor(node, view, Date.now());
    return why ? `${node.label} ${why}` : [];
  });
  if (goal === "nodes") return { missing: nodes, pending };
  if (goal === "install")
    return {
      missing: installWaitsFor(await api.get(VERSION), await api.list(OPERATORS), Date.now()),
      pending,
    };
  const installation = await readInstallation(api, view.nodes);
  const why = "why" in installation ? installation.why : "no master has joined";
  return { missing: installation.phase === "complete" ? [] : [...nodes, why], pending };
}

/** False if the request has changed meanwhile: the bootstrap VM approves requests too. */
async function approve(api: ClusterApi, object: KubeObject, { name }: CertificateRequest): Promise<boolean> {
  const message = "The request is from a VM of this cluster's Pulumi stack.";
  const conditions = [{ type: "Approved", status: "True", reason: "ShiftyardApprove", message }];
  try {
    await api.send({
      method: "PUT",
      path: pathOf(REQUESTS, { name }, "approval"),
      action: "approve certificatesigningrequests",
      // With its UID and version, so that no other request of the same name is approved.
      body: {
        apiVersion: REQUESTS.apiVersion,
        kind: "CertificateSigningRequest",
        ...object,
        status: { conditions },
      },
    });
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}
