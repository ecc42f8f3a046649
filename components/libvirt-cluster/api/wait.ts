// Follows the installation to one of its goals, and approves the nodes' certificates on the way.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { ShiftyardError } from "../../platform/errors.ts";
import type { Kind, KubeObject } from "../../platform/kube/objects.ts";
import type { Report } from "../../platform/pulumi/define-probe.ts";
import { count } from "../../platform/text.ts";
import { type NodeShell, PARALLEL_LOGINS } from "../certificates/node-shell.ts";
import { Renewal } from "../certificates/renewal.ts";
import { PLACE } from "../config/resolve.ts";
import { type ExpectedNode, judge, pendingMessage } from "./approval.ts";
import { decide, parseRequest, REQUESTS } from "./certificate-request.ts";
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
  shellOf(node: ExpectedNode): NodeShell;
  /** The label of the one node to wait for. The requests of the others are still approved. */
  only?: string;
  /** The labels of the nodes that ran while the API was silent. Their Nodes' reports may be from before a boot. */
  unheard?: string[] | undefined;
  /** What it throws ends the wait. */
  beforeRound?(): void;
}

interface Round {
  missing: string[];
  pending: string[];
  /** The labels of the nodes that are not ready. Unset if the API has not answered. */
  stuck?: string[];
}

export class WaitTimeout extends ShiftyardError {
  readonly stuck: Round["stuck"];

  constructor(message: string, stuck: Round["stuck"]) {
    super(message);
    this.stuck = stuck;
  }
}

const VERSION = "/apis/config.openshift.io/v1/clusterversions/version";
const OPERATORS: Kind = { apiVersion: "config.openshift.io/v1", plural: "clusteroperators" };
const APPROVAL = "The request is from a VM of this cluster's Pulumi stack.";
const IF_DEAD = `The changes to the VMs and their network have been made. If the API will not come back, set ${PLACE}.running: false, under which \`up\` shuts the nodes down and needs no API. To install anew, change ${PLACE}.generation and set deleteJoined: true. \`pulumi destroy\` needs no API either.`;
const POLL_MS = 2000;
const STATUS_MS = 60_000;

/** Gives a message for each request that is left pending. At the deadline, it fails with what is missing. */
export async function waitForGoal(api: ClusterApi, options: WaitOptions): Promise<string[]> {
  const { goal, timeoutSeconds, report, only, unheard = [] } = options;
  const { text, done } = only ? { text: `${only} to be Ready`, done: `${only} is Ready` } : GOALS[goal];
  const started = Date.now();
  for (const node of options.nodes.filter(({ label }) => unheard.includes(label))) node.startedAt = started;
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  const said = new Set<string>();
  const sayOnce = (news: string) =>
    void (said.has(news) || (said.add(news), report(`${news} (${elapsed()})`)));
  const renewals = new Map(
    options.nodes.map((node) => [node, new Renewal(api, node, options.shellOf(node), sayOnce)]),
  );
  let last: Round = { missing: [], pending: [] };
  report(`Waiting for ${text}`);

  for (let reported = started; ; await sleep(POLL_MS)) {
    options.beforeRound?.();
    try {
      last = await round(api, options, (node) => renewals.get(node) as Renewal, sayOnce);
    } catch (error) {
      if (!(error instanceof ShiftyardError)) throw error;
      // The API comes and goes during an installation.
      last = { missing: [error.message], pending: last.pending };
    }
    const { missing, pending } = last;
    if (missing.length === 0) break;
    if (Date.now() - started > timeoutSeconds * 1000) {
      throw new WaitTimeout(
        [
          `Waited ${elapsed()} for ${text}, but:`,
          ...missing.map((line) => `  ${line}`),
          ...pending,
          `${only ? "" : "The VMs are left as they are. `pulumi up` waits again; "}${PLACE}.readiness.${goal}TimeoutSeconds sets how long.`,
          ...(goal === "nodes" && !only && !last.stuck ? [IF_DEAD] : []),
        ].join("\n"),
        last.stuck,
      );
    }
    if (Date.now() - reported < STATUS_MS) continue;
    reported = Date.now();
    const more = missing.length > 1 ? `, and ${count(missing.length - 1, "other thing")}` : "";
    report(`Still waiting after ${elapsed()}: ${missing[0]}${more}`);
  }
  sayOnce(done);
  // The next wait names those that are still pending then. Many are for the cluster's own approvers.
  return goal === "bootstrap" ? [] : last.pending;
}

async function round(
  api: ClusterApi,
  { goal, nodes: expected, onJoined, only }: WaitOptions,
  renewalOf: (node: ExpectedNode) => Renewal,
  say: Report,
): Promise<Round> {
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
    else if (await decide(api, objects[index] as KubeObject, "Approved", APPROVAL))
      say(`${approval.node.label}: approved its ${approval.kind} certificate, ${request.name}`);
  }

  const awaited = expected.filter(({ label }) => label === (only ?? label));
  const waiting = await pLimit(PARALLEL_LOGINS).map(awaited, async (node) => {
    const renewal = goal === "nodes" && node.joined ? renewalOf(node) : undefined;
    const why = (await renewal?.advance(view)) ?? nodeWaitsFor(node, view, Date.now());
    const advice = why && renewal?.advice(view);
    if (advice) {
      say(advice);
      pending.push(advice);
    }
    return why ? [{ label: node.label, why }] : [];
  });
  const nodes = waiting.flat().map(({ label, why }) => `${label} ${why}`);
  const stuck = waiting.flat().map(({ label }) => label);
  if (goal === "nodes") return { missing: nodes, pending, stuck };
  if (goal === "install") {
    const missing = installWaitsFor(await api.get(VERSION), await api.list(OPERATORS), Date.now());
    return { missing, pending, stuck };
  }
  const installation = await readInstallation(api, view.nodes);
  const why = "why" in installation ? installation.why : "no master has joined";
  return { missing: installation.phase === "complete" ? [] : [...nodes, why], pending, stuck };
}
