// A stack's TemplatePropagations, read from its config and state. No program runs, and no lock is taken.
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { refuseNewerFormat } from "../../components/platform/format-version.ts";
import { isObject, type Json, parseJson } from "../../components/platform/json.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import { ownerName } from "../../components/platform/owner.ts";
import { STATE_FORMAT } from "../../components/platform/pulumi/define-provider.ts";
import { exportedValue } from "../../components/platform/pulumi/sdk-internals.ts";
import {
  type StoredStack,
  templatePropagationSchema,
} from "../../components/template-propagation/contract.ts";
import { configSection, type PulumiProject, type StackContent } from "../engine/project.ts";
import { nameInUrn } from "../engine/steps.ts";

/** What Shiftyard's own program calls the component. */
const DEFAULT_NAME = "templates";
const COMPONENT = "shiftyard:index:TemplatePropagation";
const MEMORY = "pulumi-nodejs:dynamic/shiftyard:TemplateMemory";

export class NoPropagationError extends ShiftyardError {}

/**
 * The section in the stack's file describes one component, as it is now. Any other has the args that its last `up`
 * stored. `login` takes the place of the stack's own.
 */
export async function readStoredStacks(
  project: PulumiProject,
  stack: string,
  login?: ClusterRef,
  content?: StackContent,
): Promise<StoredStack[]> {
  const { config, resources } = content ?? (await project.read(stack));
  const section = configSection(config, project.name, "templatePropagation");
  const cluster = parseConfig(clusterSchema, configSection(config, project.name, "cluster") ?? {}, "cluster");
  const memories = new Map(
    resources
      .filter(({ type }) => type === MEMORY)
      .map(({ urn, inputs }) => [nameInUrn(urn).replace(/-memory$/, ""), inputs]),
  );
  const components = storedArgs(resources);
  if (section !== undefined) components.set(describedBy(stack, [...memories.keys()]), { section });
  if (components.size === 0) {
    throw new NoPropagationError(
      `Stack ${stack} has no ${project.name}:templatePropagation, and has stored the args of no TemplatePropagation. Add that section or, in a program of your own, run \`pulumi up\` once.`,
    );
  }
  return [...components].map(([name, { section, cluster: own }]) => {
    const { files, history } = parseConfig(templatePropagationSchema, section, "templatePropagation");
    const inProject = (paths: string[]) => paths.map((path) => project.path(path));
    const memory = memories.get(name);
    const ledger = (type: string, role: string) => {
      const found = resources.find(
        (each) => each.type === `shiftyard:index:${type}` && nameInUrn(each.urn) === `${name}-${role}`,
      );
      return exportedValue(found?.outputs?.value) as string | undefined;
    };
    refuseNewerFormat("This stack's state", memory?.__format, STATE_FORMAT);
    return {
      stack,
      name,
      owner: ownerName({
        organization: "",
        project: project.name,
        stack: stack.replace(/^.*\//, ""),
        component: name,
      }),
      args: {
        ...(section as object),
        ...(files && { files: inProject(files) }),
        history: inProject(history),
        cluster: login ?? project.cluster({ ...own, ...cluster }),
      },
      kept: exportedValue(memory?.kept),
      rollouts: { record: ledger("RolloutRecord", "record"), key: ledger("RolloutKey", "key") },
    };
  });
}

/** By the component's name. */
function storedArgs(
  resources: StackContent["resources"],
): Map<string, { section: Json; cluster?: ClusterRef }> {
  return new Map(
    resources.flatMap(({ type, urn, outputs }) => {
      const text = type === COMPONENT && exportedValue(outputs?.args);
      const args = typeof text === "string" && parseJson(text);
      if (!isObject(args)) return [];
      const { cluster = {}, ...section } = args;
      return [
        [nameInUrn(urn), { section, cluster: parseConfig(clusterSchema, cluster, "cluster") }] as const,
      ];
    }),
  );
}

/** Which of the state's components the section in the stack's file describes. */
function describedBy(stack: string, names: string[]): string {
  if (names.length < 2 || names.includes(DEFAULT_NAME))
    return names.length === 1 ? String(names[0]) : DEFAULT_NAME;
  throw new ShiftyardError(
    `Stack ${stack} holds the TemplatePropagations ${names.join(" and ")}, and its config does not say which it describes. Use \`shiftyard plan\`.`,
  );
}
