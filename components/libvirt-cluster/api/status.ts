// What the cluster is still waiting for, in words. Pure: wait.ts does the asking.
import { z } from "zod";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { CLOCK_SKEW_MS, type ExpectedNode, judge, NODE_USER, SERVING_SIGNER } from "./approval.ts";
import type { CertificateRequest } from "./certificate-request.ts";

export interface NodeView {
  nodes: readonly KubeObject[];
  requests: readonly CertificateRequest[];
}

/** The cluster deletes a request this long after it has issued the certificate. */
const REQUEST_LIFE_MS = 3600_000;
/** How long `openshift-install` wants each operator to have stopped progressing. */
const STABLE_MS = 30_000;

const text = z.string().nullish();
const condition = z.object({
  type: z.string(),
  status: z.string(),
  message: text,
  lastHeartbeatTime: text,
  lastTransitionTime: text,
});
const withConditions = z.object({ status: z.object({ conditions: z.array(condition) }) });

/** What keeps a VM from being a Ready Node with its serving certificate, or undefined if nothing does. */
export function nodeWaitsFor(
  expected: ExpectedNode,
  { nodes, requests }: NodeView,
  now: number,
): string | undefined {
  const user = NODE_USER + expected.hostname;
  const own = requests.filter(
    ({ content, createdAt }) =>
      content?.commonNames.includes(user) && createdAt > expected.builtAt - CLOCK_SKEW_MS,
  );
  const node = nodes.find(({ metadata }) => metadata.name === expected.hostname);
  if (!node) {
    if (expected.joined)
      return "has joined before, but has no Node now. Restart it, so that it registers again";
    return own.length === 0
      ? "has not asked to join"
      : (certificateState("client", own, expected, nodes) ?? "has its client certificate, but no Node yet");
  }
  const ready = conditionOf(node, "Ready");
  if (ready?.status !== "True") return `is not Ready${quoted(ready?.message)}`;
  // A Node stays Ready for a while after its VM stops, and for good while no master runs.
  if (Date.parse(ready.lastHeartbeatTime ?? "") < expected.startedAt - 1000)
    return "has not reported since it was started";
  if (now - Date.parse(node.metadata.creationTimestamp ?? "") >= REQUEST_LIFE_MS) return undefined;
  const serving = own.filter(({ signer }) => signer === SERVING_SIGNER);
  return serving.length > 0
    ? certificateState("serving", serving, expected, nodes)
    : "has not asked for its serving certificate";
}

function certificateState(
  kind: string,
  requests: readonly CertificateRequest[],
  expected: ExpectedNode,
  nodes: readonly KubeObject[],
): string | undefined {
  const inState = (state: CertificateRequest["state"]) =>
    requests.findLast((request) => request.state === state);
  if (inState("issued")) return undefined;
  if (inState("approved")) return `waits for the cluster to sign its ${kind} certificate`;
  const pending = inState("pending");
  if (!pending) return `was denied its ${kind} certificate`;
  const approval = judge(pending, [expected], new Set(nodes.map(({ metadata }) => metadata.name)));
  return `waits for the approval of ${oneLine(pending.name)}${approval.approve ? "" : `, which is left pending: ${approval.why}`}`;
}

/** The criteria of `openshift-install wait-for install-complete`. Empty when they are met. */
export function installWaitsFor(version: unknown, operators: readonly KubeObject[], now: number): string[] {
  const is = (object: unknown, type: string, status: string) => conditionOf(object, type)?.status === status;
  const isInitialized =
    is(version, "Available", "True") &&
    is(version, "Failing", "False") &&
    is(version, "Progressing", "False");
  const { message } = conditionOf(version, is(version, "Failing", "True") ? "Failing" : "Progressing") ?? {};
  const unsettled = operators.flatMap((operator) => {
    const name = `the operator ${oneLine(operator.metadata.name)}`;
    const about = (type: string) => quoted(conditionOf(operator, type)?.message);
    // The installer leaves these two to the ClusterVersion. Here they say what that is waiting for.
    if (!isInitialized && !is(operator, "Available", "True"))
      return `${name} is not available${about("Available")}`;
    if (!isInitialized && is(operator, "Degraded", "True")) return `${name} is degraded${about("Degraded")}`;
    if (!is(operator, "Progressing", "False")) return `${name} is progressing${about("Progressing")}`;
    const since = Date.parse(conditionOf(operator, "Progressing")?.lastTransitionTime ?? "");
    return now - since < STABLE_MS ? `${name} has not been stable for ${STABLE_MS / 1000} s` : [];
  });
  return [...(isInitialized ? [] : [`the ClusterVersion is not complete${quoted(message)}`]), ...unsettled];
}

export function isReady(node: KubeObject): boolean {
  return conditionOf(node, "Ready")?.status === "True";
}

export function conditionOf(object: unknown, type: string): z.output<typeof condition> | undefined {
  return withConditions.safeParse(object).data?.status.conditions.find((found) => found.type === type);
}

function quoted(message: string | null | undefined): string {
  return message ? ` (${oneLine(message, 200)})` : "";
}
