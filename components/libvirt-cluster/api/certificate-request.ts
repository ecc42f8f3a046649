import { CertificationRequest } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import { Extensions, id_ce_subjectAltName, SubjectAlternativeName } from "@peculiar/asn1-x509";
import { z } from "zod";
import { type Kind, type KubeObject, pathOf } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import type { ClusterApi } from "./cluster-api.ts";

export const REQUESTS: Kind = { apiVersion: "certificates.k8s.io/v1", plural: "certificatesigningrequests" };

const OIDS = { commonName: "2.5.4.3", organization: "2.5.4.10", extensionRequest: "1.2.840.113549.1.9.14" };

/** A CertificateSigningRequest. The API server vouches for `username` and `groups`, and for the signature. */
export interface CertificateRequest {
  name: string;
  createdAt: number;
  signer: string;
  username: string;
  groups: string[];
  usages: string[];
  state: "pending" | "approved" | "issued" | "denied";
  /** Unset if the PKCS #10 request cannot be read. */
  content: RequestContent | undefined;
  /** As PEM, once it is issued. */
  certificate: string | undefined;
}

export interface RequestContent {
  commonNames: string[];
  organizations: string[];
  /** As `DNS:a`, `IP:b`, or `other` for any other kind. */
  altNames: string[];
}

const words = z.array(z.string()).default([]);
const schema = z.object({
  spec: z.object({
    request: z.string(),
    signerName: z.string(),
    username: z.string().default(""),
    groups: words,
    usages: words,
  }),
  status: z
    .object({
      certificate: z.string().optional(),
      conditions: z.array(z.object({ type: z.string() })).default([]),
    })
    .prefault({}),
});

export function parseRequest(object: KubeObject): CertificateRequest {
  const { spec, status } = schema.parse(object);
  const has = (type: string) => status.conditions.some((condition) => condition.type === type);
  const approved = status.certificate ? "issued" : "approved";
  return {
    name: object.metadata.name,
    createdAt: Date.parse(object.metadata.creationTimestamp ?? ""),
    signer: spec.signerName,
    username: spec.username,
    groups: spec.groups,
    usages: spec.usages,
    state: has("Denied") || has("Failed") ? "denied" : has("Approved") ? approved : "pending",
    content: contentOf(Buffer.from(spec.request, "base64").toString()),
    certificate: status.certificate && Buffer.from(status.certificate, "base64").toString(),
  };
}

/** Approves or denies a request. False if it has changed meanwhile: the cluster has approvers of its own. */
export async function decide(
  api: ClusterApi,
  object: KubeObject,
  type: "Approved" | "Denied",
  message: string,
): Promise<boolean> {
  const reason = type === "Approved" ? "ShiftyardApprove" : "ShiftyardDeny";
  try {
    await api.send({
      method: "PUT",
      path: pathOf(REQUESTS, { name: object.metadata.name }, "approval"),
      action: "approve certificatesigningrequests",
      // With its UID and version, so that no other request of the same name is approved.
      body: {
        apiVersion: REQUESTS.apiVersion,
        kind: "CertificateSigningRequest",
        ...object,
        status: { conditions: [{ type, status: "True", reason, message }] },
      },
    });
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}

function contentOf(pem: string): RequestContent | undefined {
  // Anything beside one plain block could be read one way here, and another way by the signer.
  const body =
    /^-----BEGIN CERTIFICATE REQUEST-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE REQUEST-----\s*$/.exec(
      pem,
    )?.[1];
  if (!body) return undefined;
  try {
    const { subject, attributes } = AsnConvert.parse(
      Buffer.from(body, "base64"),
      CertificationRequest,
    ).certificationRequestInfo;
    const inSubject = (oid: string) =>
      [...subject].flatMap((names) =>
        [...names].filter(({ type }) => type === oid).map(({ value }) => value.toString()),
      );
    const altNames = [...(attributes ?? [])]
      .filter(({ type }) => type === OIDS.extensionRequest)
      .flatMap(({ values }) => values.flatMap((value) => [...AsnConvert.parse(value, Extensions)]))
      .filter(({ extnID }) => extnID === id_ce_subjectAltName)
      .flatMap(({ extnValue }) => [...AsnConvert.parse(extnValue, SubjectAlternativeName)])
      .map(({ dNSName, iPAddress }) =>
        dNSName ? `DNS:${dNSName}` : iPAddress ? `IP:${iPAddress}` : "other",
      );
    return { commonNames: inSubject(OIDS.commonName), organizations: inSubject(OIDS.organization), altNames };
  } catch {
    return undefined;
  }
}
