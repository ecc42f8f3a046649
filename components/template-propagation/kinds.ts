import type { Kind } from "../platform/kube/objects.ts";

export const TEMPLATES: Kind = { apiVersion: "template.openshift.io/v1", plural: "templates" };
export const VMS: Kind = { apiVersion: "kubevirt.io/v1", plural: "virtualmachines" };
export const INSTANCES: Kind = { apiVersion: "kubevirt.io/v1", plural: "virtualmachineinstances" };
/** The aggregated API that holds `restart`. */
export const VM_ACTIONS: Kind = { apiVersion: "subresources.kubevirt.io/v1", plural: "virtualmachines" };
export const KUBEVIRTS: Kind = { apiVersion: "kubevirt.io/v1", plural: "kubevirts" };
/** These hold each VM's copy of its instancetype and preference. */
export const REVISIONS: Kind = { apiVersion: "apps/v1", plural: "controllerrevisions" };
