// The rules of OpenShift's cluster-machine-approver, with the stack's VMs in the place of Machines.
import { oneLine } from "../../platform/text.ts";
import type { CertificateRequest } from "./certificate-request.ts";

/** A VM of the stack that is to be a Node. Times are in milliseconds. */
export interface ExpectedNode {
  label: string;
  hostname: string;
  address: string;
  builtAt: number;
  /** When Shiftyard last started it or its kubelet. */
  startedAt: number;
  /** Whether it has ever had a Node. */
  joined: boolean;
}

export type Approval =
  | { approve: true; node: ExpectedNode; kind: "client" | "serving" }
  /** `node` is set if the request names one of the stack's. */
  | { approve: false; node: ExpectedNode | undefined; why: string };

export const SERVING_SIGNER = "kubernetes.io/kubelet-serving";
export const CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet";
export const NODE_USER = "system:node:";
/** How long after it was built a VM may ask to join. */
export const JOIN_WINDOW_MS = 2 * 3600_000;
export const CLOCK_SKEW_MS = 10_000;

const BOOTSTRAPPER = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
const BOOTSTRAPPER_GROUPS = [
  "system:serviceaccounts:openshift-machine-config-operator",
  "system:serviceaccounts",
  "system:authenticated",
];

export function judge(
  request: CertificateRequest,
  nodes: readonly ExpectedNode[],
  nodeNames: ReadonlySet<string>,
): Approval {
  const { signer, content } = request;
  const refuse = (why: string, node?: ExpectedNode): Approval => ({
    approve: false,
    node,
    why: oneLine(why),
  });
  if (signer !== CLIENT_SIGNER && signer !== SERVING_SIGNER)
    return refuse(`its signer ${signer} is not a kubelet's`);
  if (!content) return refuse("it cannot be read");
  const node = nodes.find((each) => isFor(request, each));
  if (!node) return refuse(`${content.commonNames.join(", ") || "its subject"} is not a host of this stack`);
  const kind = signer === CLIENT_SIGNER ? "client" : "serving";
  const whyNot = kind === "client" ? whyNoClient : whyNoServing;
  const why = whyNotAKubelets(request, kind) ?? whyNot(request, node, nodeNames.has(node.hostname));
  return why ? refuse(why, node) : { approve: true, node, kind };
}

/** For a client request that was read from the node itself, and so needs no further evidence of its origin. */
export function whyNoOwnRequest(request: CertificateRequest, node: ExpectedNode): string | undefined {
  return isFor(request, node) ? whyNotAKubelets(request, "client") : `it is not for ${node.hostname}`;
}

/** The pending client requests in a node's name that it has not sent with its own certificate. */
export function unprovenRequests(
  node: ExpectedNode,
  requests: readonly CertificateRequest[],
): CertificateRequest[] {
  return requests
    .filter((request) => request.state === "pending" && request.signer === CLIENT_SIGNER)
    .filter((request) => isFor(request, node) && !isFrom(request, node))
    .sort((a, b) => a.createdAt - b.createdAt);
}

function isFor({ content }: CertificateRequest, { hostname }: ExpectedNode): boolean {
  return isExactly(content?.commonNames ?? [], [NODE_USER + hostname]);
}

function isFrom({ username, groups }: CertificateRequest, { hostname }: ExpectedNode): boolean {
  const isInGroups = ["system:nodes", "system:authenticated"].every((group) => groups.includes(group));
  return username === NODE_USER + hostname && isInGroups;
}

function whyNotAKubelets(request: CertificateRequest, kind: "client" | "serving"): string | undefined {
  const { organizations = [], altNames = [] } = request.content ?? {};
  const usages = ["digital signature", kind === "client" ? "client auth" : "server auth"];
  if (!isExactly(organizations, ["system:nodes"])) return "its organization is not system:nodes alone";
  if (!isExactly(request.usages, usages) && !isExactly(request.usages, [...usages, "key encipherment"]))
    return `its usages are not those of a kubelet's ${kind} certificate`;
  return kind === "client" && altNames.length > 0
    ? "it has alternative names, which a client certificate may not"
    : undefined;
}

function whyNoClient(request: CertificateRequest, node: ExpectedNode, hasNode: boolean): string | undefined {
  const { username, groups, createdAt } = request;
  // A renewal in time, which the node has sent with the certificate that it has.
  if (hasNode && isFrom(request, node)) return undefined;
  if (username !== BOOTSTRAPPER || !isExactly(groups, BOOTSTRAPPER_GROUPS))
    return `it comes from ${username}, and not from the node bootstrapper`;
  if (hasNode || node.joined)
    return `${node.hostname} has joined already, and nothing shows that it made this request`;
  const isInTime = createdAt > node.builtAt - CLOCK_SKEW_MS && createdAt < node.builtAt + JOIN_WINDOW_MS;
  return isInTime ? undefined : `it was not made within two hours after ${node.label} was built`;
}

function whyNoServing(request: CertificateRequest, node: ExpectedNode, hasNode: boolean): string | undefined {
  const { username, content } = request;
  if (!isFrom(request, node)) return `it comes from ${username}, and not from that node`;
  const own = [`dns:${node.hostname}`, `ip:${node.address}`];
  const foreign = content?.altNames.find((name) => !own.includes(name.toLowerCase()));
  if (foreign) return `it asks for ${foreign}, which is not a name or address of ${node.label}`;
  return hasNode ? undefined : `there is no Node ${node.hostname} yet`;
}

function isExactly(found: readonly string[], wanted: readonly string[]): boolean {
  return found.length === wanted.length && wanted.every((value) => found.includes(value));
}

export function pendingMessage({ name }: CertificateRequest, why: string): string {
  return `The certificate request ${oneLine(name)} is left pending: ${why}.`;
}
