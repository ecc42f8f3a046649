// Reads what a watcher follows from its stack. Nobody reviews a watcher's runs, so it refuses a stack that holds
// anything but template propagation.
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { someOf } from "../../components/platform/text.ts";
import { COMPONENT_KEYS } from "../../components/stack-config.ts";
import {
  type Spec,
  templatePropagationSchema,
  watchedNamespaces,
} from "../../components/template-propagation/contract.ts";
import { configSection, type PulumiProject } from "../engine/project.ts";
import { nameInUrn } from "../engine/steps.ts";

export interface WatchedConfig {
  spec: Spec;
  cluster: ClusterRef;
}

/** The watcher must not run this stack, so trying again is pointless. */
export class UnwatchableStackError extends ShiftyardError {}

const OTHER_COMPONENTS = COMPONENT_KEYS.filter((key) => key !== "templatePropagation");
const OWN_TYPES =
  /^(pulumi:pulumi:Stack|pulumi:providers:pulumi(-nodejs)?|shiftyard:index:(TemplatePropagation|Rollout(Key|Record))|pulumi-nodejs:dynamic\/shiftyard:Template(Memory|Rollout))$/;
const FIX = "Give the watcher a stack of its own, with only templatePropagation and no files.";

/** Reads the stack's config and state. Either may have gained another component since the last run. */
export async function readWatchedConfig(project: PulumiProject, name: string): Promise<WatchedConfig> {
  const { config, resources } = await project.read(name);
  const { spec, cluster } = parseWatchedConfig(name, project.name, config);
  refuseOtherResources(
    name,
    resources.map(({ urn }) => urn),
  );
  return { spec, cluster: project.cluster(cluster) };
}

export function parseWatchedConfig(
  stack: string,
  project: string,
  config: Record<string, { value?: string }>,
): WatchedConfig {
  const has = (key: string) => `${project}:${key}` in config;
  const section = (key: string) => configSection(config, project, key) ?? {};
  const others = OTHER_COMPONENTS.filter(has);
  if (others.length > 0)
    throw new UnwatchableStackError(`Stack ${stack} also enables ${others.join(" and ")}. ${FIX}`);
  if (!has("templatePropagation")) {
    throw new UnwatchableStackError(
      `Stack ${stack} has no ${project}:templatePropagation, from which the watcher learns what to follow. Add it.`,
    );
  }
  const spec = parseConfig(templatePropagationSchema, section("templatePropagation"), "templatePropagation");
  if (spec.files?.length)
    throw new UnwatchableStackError(`Stack ${stack} sets templatePropagation.files. ${FIX}`);
  if (watchedNamespaces(spec).length === 0 && !spec.instancetypes && spec.rules.length === 0)
    throw new UnwatchableStackError(
      `templatePropagation.${spec.kinds?.length === 0 ? "kinds" : "namespaces"} is empty, so there is nothing to watch. Name one.`,
    );
  return { spec, cluster: parseConfig(clusterSchema, section("cluster"), "cluster") };
}

/** Refuses resources besides those of template propagation, since a run would create, change or delete them. */
export function refuseOtherResources(stack: string, urns: readonly string[]): void {
  const others = urns.filter((urn) => !OWN_TYPES.test(urn.split("::")[2]?.split("$").at(-1) ?? ""));
  if (others.length > 0)
    throw new UnwatchableStackError(
      `Stack ${stack} also holds ${someOf([...new Set(others.map(nameInUrn))])}. ${FIX}`,
    );
}
