import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { readDocuments } from "../components/platform/yaml.ts";
import { CHECKOUT } from "../toolchain/cache.ts";
import { Cluster } from "./cluster.ts";
import { type Hypervisor, startHypervisor } from "./hypervisor/hypervisor.ts";
import { prepareBootstrap } from "./parts/bootstrap-vm.ts";
import { startClusterPart } from "./parts/libvirt-cluster.ts";
import { startWorkersPart } from "./parts/rhel-workers.ts";
import { startTemplatesPart } from "./parts/template-propagation.ts";
import { Project } from "./project.ts";
import { type Site, Unavailable } from "./site.ts";

export const PARTS = ["templatePropagation", "bootstrapVm", "rhelWorkers", "workerPools"] as const;
/** A whole cluster is too costly to be in the sandbox stack, and has a stack of its own. */
export type Part = (typeof PARTS)[number] | "libvirtCluster";

type Config = Record<string, object>;

const [STACK_FILE] = readDocuments(join(CHECKOUT, "stacks/Pulumi.sandbox.yaml"), "sandbox") as [
  { config: Config },
];

/** A cluster and a project, to which the parts that each component needs are added on demand. */
export class Sandbox {
  readonly site: Site;
  readonly cluster: Cluster;
  readonly project: Project;
  #hypervisor: Promise<Hypervisor> | undefined;
  #aws: Promise<unknown> | undefined;

  static async start(site: Site): Promise<Sandbox> {
    return new Sandbox(site, await site.starting(Cluster.start(site)));
  }

  private constructor(site: Site, cluster: Cluster) {
    this.site = site;
    this.cluster = cluster;
    this.project = new Project(site, cluster.env);
    copyFileSync(cluster.kubeconfig, join(this.project.dir, "sandbox.kubeconfig"));
  }

  /** Starts a part. Gives its keys of the sandbox stack, or why this machine cannot run it. */
  async add(part: Part): Promise<Config | Unavailable> {
    try {
      const settings = await this.site.starting(this.#start(part));
      const section = { ...STACK_FILE.config[`shiftyard:${part}`], ...settings };
      return { cluster: STACK_FILE.config["shiftyard:cluster"] ?? {}, [part]: section };
    } catch (error) {
      if (error instanceof Unavailable) return error;
      throw error;
    }
  }

  /** Gives the settings that are known only once the part runs. */
  async #start(part: Part): Promise<object> {
    if (part === "libvirtCluster" || part === "bootstrapVm") {
      const hypervisor = await (this.#hypervisor ??= startHypervisor(this.site));
      if (part === "libvirtCluster")
        return (await startClusterPart(this.site, this.project, hypervisor)).config;
      const { libvirtUri, jumpHost } = await prepareBootstrap(hypervisor, this.project);
      return { libvirtUri, jumpHost };
    }
    if (part === "templatePropagation") await startTemplatesPart(this.site, this.cluster);
    else await (this.#aws ??= startWorkersPart(this.site, this.cluster, this.project));
    return {};
  }
}
