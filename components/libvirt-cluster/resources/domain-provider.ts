import type { dynamic } from "@pulumi/pulumi";
import { domainLifecycle } from "../../libvirt/lifecycle/domain.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { MEMBER } from "../vms/vm-kind.ts";

export default defineDomain();

/** One provider serves one run of the engine. */
export function defineDomain(): dynamic.ResourceProvider {
  return defineProvider(domainLifecycle(MEMBER, () => ({})));
}
