// Where OpenShift's ingress operator puts the routers, by the manifests in bootstrap.ign.
import { z } from "zod";
import { type IgnitionFile, inlineFiles } from "../../libvirt/ignition/file.ts";
import { documentsIn, readManifest } from "../../libvirt/ignition/install-config.ts";

/** The nodes that may run a router. A stored format. */
export type RouterNodes = "masters" | "workers" | "all";

export interface Routers {
  nodes: RouterNodes;
  /** No two of them share a node. */
  replicas: number;
}

const scheduler = z.object({ spec: z.object({ mastersSchedulable: z.boolean() }) });
const ingress = z.object({ status: z.object({ defaultPlacement: z.string() }) });
const infrastructure = z.object({
  status: z.object({ controlPlaneTopology: z.string(), infrastructureTopology: z.string() }),
});
const defaultController = z.object({
  kind: z.literal("IngressController"),
  metadata: z.object({ name: z.literal("default") }),
  spec: z.object({ replicas: z.number().nullish(), nodePlacement: z.object({}).nullish() }),
});

/** Undefined if the file does not say. */
export function routersIn(file: IgnitionFile): Routers | undefined {
  const schedulable = readManifest(file, "cluster-scheduler-02-config.yml", scheduler)?.spec
    .mastersSchedulable;
  if (schedulable === undefined) return undefined;
  const placement = readManifest(file, "cluster-ingress-02-config.yml", ingress)?.status.defaultPlacement;
  const status = readManifest(file, "cluster-infrastructure-02-config.yml", infrastructure)?.status;
  const onMasters = placement === "ControlPlane";
  const topology = onMasters ? status?.controlPlaneTopology : status?.infrastructureTopology;
  const own = ownController(file);
  // A schedulable master has the worker role too, and a placement of the user's own may pick any node.
  const nodes = own?.nodePlacement ? "all" : onMasters ? "masters" : schedulable ? "all" : "workers";
  return { nodes, replicas: own?.replicas ?? (topology === "SingleReplica" ? 1 : 2) };
}

/** The default IngressController, if the user has added one to the manifests. */
function ownController(file: IgnitionFile): z.output<typeof defaultController>["spec"] | undefined {
  return inlineFiles(file, /^\/opt\/openshift\/(manifests|openshift)\//)
    .filter(({ text }) => text.includes("IngressController"))
    .flatMap(({ text }) => documentsIn(text))
    .flatMap((document) => defaultController.safeParse(document).data?.spec ?? [])[0];
}
