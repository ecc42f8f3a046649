import type { Json, JsonObject } from "../../platform/json.ts";
import type { Kind, ObjectName } from "../../platform/kube/objects.ts";
import { child } from "./model/tree.ts";

export const TEMPLATES: Kind = { apiVersion: "template.openshift.io/v1", plural: "templates" };
/** KubeVirt's own kind of Template, newest API version first. KubeVirt 1.8 has only the second. */
export const VM_TEMPLATES: Kind[] = ["v1beta1", "v1alpha1"].map((version) => ({
  apiVersion: `template.kubevirt.io/${version}`,
  plural: "virtualmachinetemplates",
}));
export const TEMPLATE_KINDS = { Template: [TEMPLATES], VirtualMachineTemplate: VM_TEMPLATES };
export const VMS: Kind = { apiVersion: "kubevirt.io/v1", plural: "virtualmachines" };
export const INSTANCES: Kind = { apiVersion: "kubevirt.io/v1", plural: "virtualmachineinstances" };
/** The aggregated API that holds `restart`. */
export const VM_ACTIONS: Kind = { apiVersion: "subresources.kubevirt.io/v1", plural: "virtualmachines" };
export const KUBEVIRTS: Kind = { apiVersion: "kubevirt.io/v1", plural: "kubevirts" };
export const NODES: Kind = { apiVersion: "v1", plural: "nodes" };
/** These hold each VM's copy of its instancetype and preference. */
export const REVISIONS: Kind = { apiVersion: "apps/v1", plural: "controllerrevisions" };

export const MIGRATIONS: Kind[] = [
  { apiVersion: "kubevirt.io/v1", plural: "virtualmachineinstancemigrations" },
];
/** Newest API version first. */
export const EXPORTS: Kind[] = ["v1", "v1beta1"].map((version) => ({
  apiVersion: `export.kubevirt.io/${version}`,
  plural: "virtualmachineexports",
}));

export function nameOf(template: string): string {
  return template.slice(template.indexOf("/") + 1);
}

export function namespaceOf(template: string): string {
  return template.slice(0, template.indexOf("/"));
}

/** The reverse of `keyOf`. */
export function parseKey(key: string): ObjectName {
  return { namespace: namespaceOf(key), name: nameOf(key) };
}

export function isVirtualMachine(object: Json): object is JsonObject {
  const version = child(object, "apiVersion");
  return (
    child(object, "kind") === "VirtualMachine" &&
    typeof version === "string" &&
    version.startsWith("kubevirt.io/")
  );
}
