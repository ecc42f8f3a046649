import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { DOMAIN } from "../../components/template-propagation/vm/model/model.ts";
import { getAt, setAt } from "../../components/template-propagation/vm/model/tree.ts";
import type { Cluster } from "../cluster.ts";
import { installKubeVirtCrds } from "../kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../kubevirt/samples.ts";
import { KubeVirt } from "../kubevirt/simulator.ts";
import type { Site } from "../site.ts";

/** A Template with five VMs. Three of them run, and the owner of the two databases has given them 8Gi. */
export async function startTemplatesPart(site: Site, cluster: Cluster): Promise<void> {
  await installKubeVirtCrds(cluster);
  const kubevirt = await KubeVirt.start(site, cluster);
  // The guests were installed under a BIOS.
  kubevirt.isAlive = ({ spec }) => !getAt(spec as JsonObject, ["domain", "firmware", "bootloader", "efi"]);
  const template = sampleTemplate();
  const vm = (name: string, runStrategy: string, memory = "2Gi") => {
    kubevirt.agents.add(name);
    const started = setAt(
      vmFrom(template, name) as unknown as JsonObject,
      ["spec", "runStrategy"],
      runStrategy,
    );
    return setAt(started, [...DOMAIN, "memory", "guest"], memory) as unknown as KubeObject;
  };
  await cluster.apply(
    template,
    vm("team-a/web-1", "Always"),
    vm("team-a/web-2", "Always"),
    vm("team-a/web-3", "Halted"),
    vm("team-b/db-1", "Always", "8Gi"),
    vm("team-b/db-2", "Halted", "8Gi"),
  );
}
