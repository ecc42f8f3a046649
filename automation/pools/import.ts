// `import pools`: the config that adopts a cluster's hand-made MachineSets.
import { Document } from "yaml";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { KubeApi } from "../../components/platform/kube/api.ts";
import { findAdoptions } from "../../components/worker-pools/contract.ts";
import { loginOf } from "../fleet/reading.ts";
import { clusterSection } from "../fleet/suggestion.ts";
import type { LoginOptions } from "../options.ts";

/** Gives the text of a stack's file. */
export async function importPools(options: LoginOptions): Promise<string> {
  const cluster = loginOf(options) ?? {};
  const api = new KubeApi(cluster);
  const { pools, skipped } = await findAdoptions(api);
  const leftOut = skipped.map(({ name, reason }) => ` ${name} is left out: ${reason}.`);
  if (Object.keys(pools).length === 0)
    throw new ShiftyardError([`${api.server} has no MachineSet to adopt.`, ...leftOut].join("\n"));
  const config = { ...clusterSection(cluster), "shiftyard:workerPools": { pools } };
  // Pulumi reads YAML 1.1, in which a pool such as `no` needs quotes.
  const document = new Document({ config }, { version: "1.1", compat: "core" });
  document.commentBefore = leftOut.join("\n") || null;
  return document.toString({ directives: false });
}
