// The two things that the API server calls on KubeVirt for: admission, and the `restart` subresource.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeObject, ObjectName } from "../../components/platform/kube/objects.ts";
import { VM_ACTIONS } from "../../components/template-propagation/kinds.ts";
import { getAt, objectsIn } from "../../components/template-propagation/merge/model/tree.ts";
import type { Cluster } from "../cluster.ts";
import { type Site, until } from "../site.ts";
import { whyRefused, withDefaults } from "./admission.ts";

export interface Handlers {
  /** A further reason to refuse a VM. */
  refuse(vm: KubeObject): string | undefined;
  /** Gives the reason, if the VM cannot be restarted. */
  restart(name: ObjectName): Promise<string | undefined>;
}

const [GROUP = "", VERSION = ""] = VM_ACTIONS.apiVersion.split("/");

export async function serveKubeVirtApi(site: Site, cluster: Cluster, handlers: Handlers): Promise<void> {
  const server = createServer(cluster.tls, (request, response) => {
    answer(request, handlers).then(
      ([status, body]) =>
        response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body)),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close().closeAllConnections());
  await register(cluster, (server.address() as AddressInfo).port);
}

async function answer(request: IncomingMessage, handlers: Handlers): Promise<[number, object]> {
  const path = request.url?.split("?")[0] ?? "";
  if (path === "/admit") return [200, admit((await json(request)) as Review, handlers)];
  if (path === `/apis/${VM_ACTIONS.apiVersion}`) {
    const resources = [
      { name: "virtualmachines/restart", namespaced: true, kind: "", singularName: "", verbs: ["update"] },
    ];
    return [
      200,
      { kind: "APIResourceList", apiVersion: "v1", groupVersion: VM_ACTIONS.apiVersion, resources },
    ];
  }
  const [, namespace, name] = /namespaces\/([^/]+)\/virtualmachines\/([^/]+)\/restart$/.exec(path) ?? [];
  if (!name || request.method !== "PUT") return [404, { message: "not found" }];
  const message = await handlers.restart({ namespace, name });
  return message ? [409, { message }] : [202, {}];
}

interface Review {
  request: { uid: string; object: JsonObject; oldObject: JsonObject | null };
}

function admit({ request: { uid, object, oldObject } }: Review, handlers: Handlers): object {
  const message = whyRefused(object) ?? handlers.refuse(object as unknown as KubeObject);
  const patch = [{ op: "replace", path: "/spec", value: withDefaults(object, oldObject).spec }];
  const decision = message
    ? { allowed: false, status: { code: 422, message } }
    : { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, ...decision } };
}

async function register(cluster: Cluster, port: number): Promise<void> {
  const service = { namespace: "kubevirt", name: "virt-api" };
  const apiService = { name: `${VERSION}.${GROUP}` };
  const webhook = {
    name: "virtualmachines.sandbox.invalid",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    timeoutSeconds: 30,
    clientConfig: { url: `https://127.0.0.1:${port}/admit`, caBundle: cluster.tls.cert.toString("base64") },
    rules: [
      {
        apiGroups: ["kubevirt.io"],
        apiVersions: ["v1"],
        resources: ["virtualmachines"],
        operations: ["CREATE", "UPDATE"],
      },
    ],
  };
  const priorities = { groupPriorityMinimum: 1000, versionPriority: 15 };
  await cluster.apply(
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "MutatingWebhookConfiguration",
      metadata: { name: "kubevirt" },
      webhooks: [webhook],
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: service,
      spec: { type: "ExternalName", externalName: "localhost" },
    },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: apiService,
      spec: {
        group: GROUP,
        version: VERSION,
        service: { ...service, port },
        insecureSkipTLSVerify: true,
        ...priorities,
      },
    },
  );
  await until("the restart subresource to be served", async () => {
    const found = await cluster.api.get(
      { apiVersion: "apiregistration.k8s.io/v1", plural: "apiservices" },
      apiService,
    );
    return objectsIn(getAt(found?.status, ["conditions"])).some(({ status }) => status === "True");
  });
}
