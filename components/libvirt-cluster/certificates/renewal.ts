// Brings back a node whose client certificate has ended.
//
// Its kubelet asks again as the node bootstrapper, whose token anyone who reaches port 22623 can have, and keeps the
// request's key in memory only. So nothing can show which machine made that request, and it is never approved. The
// node makes another over SSH in its place.
import { quote } from "shlex";
import { certificatesIn } from "../../libvirt/ignition/checks.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { type KubeObject, pathOf } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { CLIENT_SIGNER, type ExpectedNode, unprovenRequests, whyNoOwnRequest } from "../api/approval.ts";
import { type CertificateRequest, decide, parseRequest, REQUESTS } from "../api/certificate-request.ts";
import type { ClusterApi } from "../api/cluster-api.ts";
import { type NodeView, nodeWaitsFor } from "../api/status.ts";
import {
  askCertificates,
  type CertificatesAnswer,
  installClientCertificate,
  type KubeletCertificates,
  makeClientRequest,
} from "./kubelet-store.ts";
import { hasEnded, timeText } from "./lifetimes.ts";
import type { NodeShell } from "./node-shell.ts";

const ASK_AGAIN_MS = 10_000;
/** Before Kubernetes 1.27, the signer may insist on key encipherment. */
const USAGES = ["digital signature", "key encipherment", "client auth"];

/** The node's own word decides, so that a stranger's request cannot have a working kubelet restarted. */
export function needsClientCertificate(certificates: KubeletCertificates, hasAskedAgain: boolean): boolean {
  return certificates.client ? hasEnded(certificates, "client") : hasAskedAgain;
}

/** For a joined node that has asked again, and cannot be reached. A request's sender chooses its name freely. */
export function manualApprovalAdvice(label: string, request: CertificateRequest, why: string): string {
  return `${label} seems to have been off past the end of its client certificate, and Shiftyard cannot renew that over SSH: ${why}. If you know that ${label} made the request, run \`oc adm certificate approve ${quote(oneLine(request.name))}\`.`;
}

/** One joined node's way to valid certificates. Each call of `advance` takes the steps that need no waiting. */
export class Renewal {
  readonly #api: ClusterApi;
  readonly #node: ExpectedNode;
  readonly #shell: NodeShell;
  readonly #say: (news: string) => void;
  #answer: CertificatesAnswer | undefined;
  #askedAt = -Infinity;
  /** The approved request, until its certificate is on the node. */
  #request: KubeObject["metadata"] | undefined;
  #failure: string | undefined;
  #isRenewed = false;

  constructor(api: ClusterApi, node: ExpectedNode, shell: NodeShell, say: (news: string) => void) {
    this.#api = api;
    this.#node = node;
    this.#shell = shell;
    this.#say = say;
  }

  /** Gives what the node's certificates still wait for, or undefined if it has none that are known to have ended. */
  async advance(view: NodeView): Promise<string | undefined> {
    try {
      if (this.#request) await this.#finish(this.#request);
      else if (this.#shouldAsk(view)) await this.#begin(view);
    } catch (error) {
      if (!(error instanceof ShiftyardError)) throw error;
      this.#failure = `did not get a new client certificate: ${error.message.replace(/\.$/, "")}`;
      this.#say(`${this.#node.label} ${this.#failure}`);
    }
    return this.#waitsFor();
  }

  /** What a person can do for a node that has asked again and cannot be reached. */
  advice({ requests }: NodeView): string | undefined {
    const request = unprovenRequests(this.#node, requests).at(-1);
    const why = this.#answer?.why;
    return request && why && manualApprovalAdvice(this.#node.label, request, why);
  }

  #waitsFor(): string | undefined {
    if (this.#failure) return this.#failure;
    if (this.#request)
      return `waits for the cluster to sign ${this.#request.name}, its new client certificate`;
    const certificates = this.#answer?.certificates;
    if (!certificates) return undefined;
    const ended = (["client", "serving"] as const).find((kind) => hasEnded(certificates, kind));
    return ended && `has no ${ended} certificate that is valid by its clock (${timeText(certificates.now)})`;
  }

  #shouldAsk(view: NodeView): boolean {
    const isSettled =
      this.#answer?.certificates &&
      !this.#waitsFor() &&
      !nodeWaitsFor(this.#node, view, Date.now()) &&
      unprovenRequests(this.#node, view.requests).length === 0;
    return !isSettled && Date.now() - this.#askedAt >= ASK_AGAIN_MS;
  }

  async #begin({ requests }: NodeView): Promise<void> {
    const node = this.#node;
    const answer = await askCertificates(this.#shell);
    this.#askedAt = Date.now();
    // A failed login does not unsay that a certificate has ended.
    if (answer.certificates || !this.#answer?.certificates) this.#answer = answer;
    if (!answer.certificates) return;
    this.#failure = undefined;
    const hasAskedAgain = unprovenRequests(node, requests).length > 0;
    // Once only: by a clock that is far ahead, every new certificate has ended too.
    if (this.#isRenewed || !needsClientCertificate(answer.certificates, hasAskedAgain)) return;

    const pem = await makeClientRequest(this.#shell, node.hostname);
    const draft = {
      apiVersion: REQUESTS.apiVersion,
      kind: "CertificateSigningRequest",
      metadata: { name: "", generateName: `shiftyard-${node.label}-` },
      spec: { signerName: CLIENT_SIGNER, usages: USAGES, request: Buffer.from(pem).toString("base64") },
    };
    const why = whyNoOwnRequest(parseRequest(draft), node);
    if (why) throw new ShiftyardError(`the request that it made over SSH is refused, as ${why}`);
    const created = (await this.#api.send({
      method: "POST",
      path: pathOf(REQUESTS, {}),
      action: "create certificatesigningrequests",
      body: draft,
    })) as KubeObject;
    const message = "The VM made this request over SSH, because its client certificate had ended.";
    await decide(this.#api, created, "Approved", message);
    this.#request = created.metadata;
    this.#say(
      `${node.label}: its client certificate has ended, so approved ${created.metadata.name}, which it made over SSH`,
    );
  }

  async #finish({ name, uid }: KubeObject["metadata"]): Promise<void> {
    const object = (await this.#api.get(pathOf(REQUESTS, { name }))) as KubeObject | undefined;
    const request = object && object.metadata.uid === uid ? parseRequest(object) : undefined;
    this.#failure = undefined;
    if (request?.state === "approved") return;
    this.#request = undefined;
    this.#askedAt = Date.now();
    if (!request?.certificate) throw new ShiftyardError(`the cluster has not signed ${name}`);
    // Its Node must report again, since the old report may say Ready for as long as no controller runs.
    this.#node.startedAt = await installClientCertificate(this.#shell, certificatesIn(request.certificate));
    this.#isRenewed = true;
    this.#askedAt = -Infinity;
    this.#say(`${this.#node.label}: gave it its new client certificate, and restarted its kubelet`);
    await this.#denyUnproven();
  }

  /** No kubelet waits for these any more, and whoever approved one might let a stranger in. */
  async #denyUnproven(): Promise<void> {
    const message = "Nothing shows that the VM made this request, and it has a new certificate now.";
    for (const object of await this.#api.list(REQUESTS)) {
      const [request] = unprovenRequests(this.#node, [parseRequest(object)]);
      if (request && (await decide(this.#api, object, "Denied", message)))
        this.#say(`${this.#node.label}: denied ${oneLine(request.name)}, which it no longer needs`);
    }
  }
}
