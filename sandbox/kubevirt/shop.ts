import type { Cluster } from "../cluster.ts";
import { installOptionalCrds } from "./crds.ts";
import { importedVm } from "./samples.ts";

/** Three VMs that MTV has imported into the namespace `shop`, and their VLANs. The manual's guides work on them. */
export async function addShop(cluster: Cluster): Promise<void> {
  await installOptionalCrds(cluster, ["networks"]);
  await cluster.apply(
    ...["vlan10", "vlan11", "vlan20"].map((name) => ({
      apiVersion: "k8s.cni.cncf.io/v1",
      kind: "NetworkAttachmentDefinition",
      metadata: { namespace: "shop", name },
    })),
    importedVm("shop/billing", { networks: ["vlan10", "vlan11"] }),
    importedVm("shop/orders", { runStrategy: "Always" }),
    importedVm("shop/wiki", { networks: ["vlan11"] }),
  );
}
