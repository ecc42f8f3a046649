// What a watcher follows, and the stacks that it refuses: nobody reviews its runs.
import { resolve } from "node:path";
import { z } from "zod";
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { type ClusterRef, isKubeconfigContent } from "../../components/platform/kube/kubeconfig.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { someOf } from "../../components/platform/text.ts";
import { parseDocuments } from "../../components/platform/yaml.ts";
import { type Spec, templatePropagationSchema } from "../../components/template-propagation/contract.ts";
import type { PulumiProject } from "../engine/project.ts";
import { nameIn } from "../engine/steps.ts";

export interface Subject {
  spec: Spec;
  cluster: ClusterRef;
}

/** The watcher must not run this stack, so trying again is pointless. */
export class Refusal extends ShiftyardError {}

const OTHER_COMPONENTS = ["bootstrapVm", "rhelWorkers", "templateWatcher"];
const OWN_TYPES =
  /^(pulumi:pulumi:Stack|pulumi:providers:pulumi-nodejs|shiftyard:index:TemplatePropagation|pulumi-nodejs:dynamic\/shiftyard:Template(Memory|Rollout))$/;
const FIX = "Give the watcher a stack of its own, with only templatePropagation and no files.";

const stateSchema = z.object({ resources: z.array(z.object({ urn: z.string() })).nullish() }).nullish();

/** Reads the stack's config and state. Either may have gained another component since the last run. */
export async function readSubject(project: PulumiProject, name: string): Promise<Subject> {
  const stack = await project.stack(name);
  const [config, state] = await Promise.all([stack.getAllConfig(), stack.exportStack()]);
  const { spec, cluster } = subjectOf(name, project.name, config);
  refuseOthers(name, stateSchema.parse(state.deployment)?.resources?.map(({ urn }) => urn) ?? []);
  const { kubeconfig: path } = cluster;
  const isRelative = path && !isKubeconfigContent(path) && !path.startsWith("~");
  return { spec, cluster: isRelative ? { ...cluster, kubeconfig: resolve(project.dir, path) } : cluster };
}

export function subjectOf(
  stack: string,
  project: string,
  config: Record<string, { value?: string }>,
): Subject {
  const has = (key: string) => `${project}:${key}` in config;
  const section = (key: string) => parseDocuments(config[`${project}:${key}`]?.value ?? "", key)[0] ?? {};
  const others = OTHER_COMPONENTS.filter(has);
  if (others.length > 0) throw new Refusal(`Stack ${stack} also enables ${others.join(" and ")}. ${FIX}`);
  if (!has("templatePropagation")) {
    throw new Refusal(
      `Stack ${stack} has no ${project}:templatePropagation, from which the watcher learns what to follow. Add it.`,
    );
  }
  const spec = parseConfig(templatePropagationSchema, section("templatePropagation"), "templatePropagation");
  if (spec.files.length > 0) throw new Refusal(`Stack ${stack} sets templatePropagation.files. ${FIX}`);
  if (spec.namespaces?.length === 0)
    throw new Refusal("templatePropagation.namespaces is empty, so there is nothing to watch. Name one.");
  return { spec, cluster: parseConfig(clusterSchema, section("cluster"), "cluster") };
}

/** A run would create, change or delete these too. */
export function refuseOthers(stack: string, urns: readonly string[]): void {
  const others = urns.filter((urn) => !OWN_TYPES.test(urn.split("::")[2]?.split("$").at(-1) ?? ""));
  if (others.length > 0)
    throw new Refusal(`Stack ${stack} also holds ${someOf([...new Set(others.map(nameIn))])}. ${FIX}`);
}
