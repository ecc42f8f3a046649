// The two things that the API server calls on KubeVirt for: admission, and subresources such as `restart`.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { KubeObject, ObjectName } from "../../components/platform/kube/objects.ts";
import { VM_ACTIONS, VMS } from "../../components/template-propagation/vm/kinds.ts";
import { getAt, objectsIn } from "../../components/template-propagation/vm/model/tree.ts";
import type { Cluster } from "../cluster.ts";
import { type Site, until } from "../site.ts";
import type { Vm } from "./rules/objects.ts";
import { droppedFromTemplate } from "./rules/openshift.ts";

/** Each gives a text where it refuses. */
export interface Handlers {
  admit(vm: Vm, old: Vm | undefined): Promise<Vm | string>;
  restart(name: ObjectName): Promise<string | undefined>;
  /** Fills in the VM's instancetype and preference. */
  expand(vm: Vm): Promise<Vm | string>;
}

const RESOURCES = Object.entries({
  "virtualmachines/restart": "update",
  "virtualmachines/expand-spec": "get",
  "expand-vm-spec": "update",
}).map(([name, verb]) => ({ name, namespaced: true, kind: "", singularName: "", verbs: [verb] }));

const [GROUP = "", VERSION = ""] = VM_ACTIONS.apiVersion.split("/");

export async function serveKubeVirtApi(site: Site, cluster: Cluster, handlers: Handlers): Promise<void> {
  const server = createServer(cluster.tls, (request, response) => {
    answer(request, cluster, handlers).then(
      ([status, body]) =>
        response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body)),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close().closeAllConnections());
  await register(cluster, (server.address() as AddressInfo).port);
}

async function answer(
  request: IncomingMessage,
  cluster: Cluster,
  handlers: Handlers,
): Promise<[number, object]> {
  const path = request.url?.split("?")[0] ?? "";
  if (path === "/admit") return [200, await admit((await json(request)) as Review, handlers)];
  if (path === "/store-template") return [200, storeTemplate((await json(request)) as Review<KubeObject>)];
  if (path === `/apis/${VM_ACTIONS.apiVersion}`) {
    const groupVersion = VM_ACTIONS.apiVersion;
    return [200, { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources: RESOURCES }];
  }
  const [, namespace, name = "", action] =
    /namespaces\/([^/]+)\/(?:virtualmachines\/([^/]+)\/)?([^/]+)$/.exec(path) ?? [];
  const route = `${request.method} ${action}`;
  if (route === "PUT restart") {
    const message = await handlers.restart({ namespace, name });
    return message ? [409, { message }] : [202, {}];
  }
  const vm = (
    route === "PUT expand-vm-spec"
      ? await json(request)
      : route === "GET expand-spec" && (await cluster.api.get(VMS, { namespace, name }))
  ) as Vm | false | undefined;
  if (!vm) return [404, { message: "not found" }];
  const expanded = await handlers.expand({ ...vm, metadata: { ...vm.metadata, namespace } });
  return typeof expanded === "string" ? [400, { message: expanded }] : [200, expanded];
}

interface Review<T = Vm> {
  request: { uid: string; object: T; oldObject: T | null };
}

function storeTemplate({ request: { uid, object } }: Review<KubeObject>): object {
  return reviewed(uid, allowedWith(droppedFromTemplate(object)));
}

function allowedWith(patch: object[]): object {
  return {
    allowed: true,
    patchType: "JSONPatch",
    patch: Buffer.from(JSON.stringify(patch)).toString("base64"),
  };
}

function reviewed(uid: string, decision: object): object {
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, ...decision } };
}

async function admit({ request: { uid, object, oldObject } }: Review, handlers: Handlers): Promise<object> {
  const result = getAt(object.spec, ["template", "spec", "domain", "devices"])
    ? await handlers.admit(object, oldObject ?? undefined)
    : "spec.template.spec.domain.devices in body is required";
  const decision =
    typeof result === "string"
      ? { allowed: false, status: { code: 422, message: result } }
      : allowedWith([{ op: "replace", path: "/spec", value: result.spec }]);
  return reviewed(uid, decision);
}

async function register(cluster: Cluster, port: number): Promise<void> {
  const service = { namespace: "kubevirt", name: "virt-api" };
  const apiService = { name: `${VERSION}.${GROUP}` };
  const webhook = (group: string, resource: string, path: string) => ({
    name: `${resource}.sandbox.invalid`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    timeoutSeconds: 30,
    clientConfig: { url: `https://127.0.0.1:${port}${path}`, caBundle: cluster.tls.cert.toString("base64") },
    rules: [
      {
        apiGroups: [group],
        apiVersions: ["v1"],
        resources: [resource],
        operations: ["CREATE", "UPDATE"],
      },
    ],
  });
  const priorities = { groupPriorityMinimum: 1000, versionPriority: 15 };
  await cluster.apply(
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "MutatingWebhookConfiguration",
      metadata: { name: "kubevirt" },
      webhooks: [
        webhook("kubevirt.io", "virtualmachines", "/admit"),
        webhook("template.openshift.io", "templates", "/store-template"),
      ],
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
